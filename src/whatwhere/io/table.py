"""Tables of numbers as tools and spreadsheets save them: any usual delimiter, titles, decimal commas.

Call these inside `reading`, which puts the file's name in front of their errors.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import GET_AGAIN
from whatwhere.io.numbers import decimal_mark, is_number, parse_number

Line = tuple[int, str]
"""A line's number in the file, and its text."""

_DELIMITERS = (";", "\t", ",", "|", None)  # None stands for any run of blanks.
_COMMENT = ("#", "//", "%")
_UNIT = re.compile(r" *(\(\w{1,12}\)|\[\w{1,12}\])")
_SAMPLE_LINES = 500
_CHUNK_LINES = 50_000


@dataclass(frozen=True)
class Table:
    """The layout of a text table. Its rows stay in the file until they are asked for."""

    path: Path
    names: tuple[str, ...]
    """The header's cells in lower case and without units; empty if there is no header."""
    numeric: tuple[int, ...]
    """The columns that hold numbers in the first rows."""
    first_line: int
    width: int
    delimiter: str | None
    decimal: str
    ignore: Callable[[str], bool] | None

    def chunks(self, columns: Sequence[int]) -> Iterator[np.ndarray]:
        """(n, len(columns)) float64 arrays that together cover the rows. An empty cell is NaN."""
        lines = self._body()
        while chunk := list(islice(lines, _CHUNK_LINES)):
            plain = self._parse_plain(chunk)
            yield self._parse_cells(chunk, columns) if plain is None else plain[:, columns]

    def numbers(self, *names: str) -> np.ndarray:
        """(N, len(names)) float64."""
        return np.concatenate(list(self.chunks([self.names.index(name) for name in names])))

    def texts(self, name: str) -> list[str]:
        """A column as it was typed, so that 0012 stays 0012. Its rows match those of `numbers`."""
        column, lines = self.names.index(name), list(self._body())
        if broken := [number for number, text in lines if text.count('"') % 2]:
            raise InputError(f"line {broken[0]} has a lone quote or a line break inside a cell; remove it")
        texts = [cells[column] for _, cells in self._rows(lines, column)]
        if any("\ufffd" in text for text in texts):
            raise InputError(f"its column {name!r} is not UTF-8 text; save the file as UTF-8")
        return texts

    def _body(self) -> Iterator[Line]:
        titles = set()
        for number, text in _lines(self.path, self.ignore):
            if number < self.first_line:
                titles.add(text)
            elif not text.startswith(_COMMENT) and text not in titles:  # Joined files repeat their header.
                yield number, text

    def _parse_plain(self, chunk: list[Line]) -> np.ndarray | None:
        """The quick way, for rows with nothing but bare numbers. None if they need a closer look."""
        texts = [text for _, text in chunk]
        if self.decimal == ",":
            if self.delimiter == "," or any("." in text for text in texts):
                return None
            texts = [text.replace(",", ".") for text in texts]
        with suppress(ValueError):
            rows = np.loadtxt(texts, delimiter=self.delimiter, comments=None, ndmin=2)
            if rows.shape[1] == self.width:
                return rows
        return None

    def _parse_cells(self, chunk: list[Line], columns: Sequence[int]) -> np.ndarray:
        values = []
        for number, cells in self._rows(chunk, max(columns)):
            for column in columns:
                try:
                    values.append(parse_number(cells[column], self.decimal))
                except ValueError:
                    raise InputError(
                        f"line {number}: {cells[column][:40]!r} is not a number like 1{self.decimal}5; "
                        "correct it or delete the line"
                    ) from None
        return np.reshape(values, (-1, len(columns)))

    def _rows(self, lines: Iterable[Line], last_column: int) -> Iterator[tuple[int, list[str]]]:
        for number, text in lines:
            cells = _split(text, self.delimiter)
            if len(cells) <= last_column or any(cells[self.width :]):
                raise InputError(
                    f"line {number} has {len(cells)} values where {self.width} are expected; "
                    f"correct it or, if the file is cut off, {GET_AGAIN}"
                )
            yield number, cells


def open_table(
    path: Path,
    required: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    ignore: Callable[[str], bool] | None = None,
) -> Table:
    """Find the layout of a table with three or more numbers in a row.

    A header is optional, but must have the `required` names, or names that `aliases` maps to them.
    Lines for which `ignore` is true are treated as blank.
    """
    sample = list(islice(_lines(path, ignore), _SAMPLE_LINES))
    if any("\0" in text for _, text in sample):
        raise InputError("this is not UTF-8 text; check its suffix, or save it as UTF-8")
    delimiter = max(_DELIMITERS, key=lambda mark: sum(_count_numbers(text, mark) for _, text in sample[-50:]))
    rows = [(number, _split(text, delimiter)) for number, text in sample if _is_row(text, delimiter)]
    if not any(sum(map(is_number, cells)) >= 3 for _, cells in rows):
        raise InputError(f"it has no rows of three or more numbers; save columns {', '.join(required)}")

    titles = [(number, text) for number, text in sample if number < rows[0][0]]
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    names = _find_header(titles, delimiter, width, required, aliases or {})
    width = len(names) or width
    counts = Counter(i for _, cells in rows for i, cell in enumerate(cells[:width]) if is_number(cell))
    numeric = tuple(sorted(column for column, count in counts.items() if 2 * count > len(rows)))
    decimal = decimal_mark([cell for _, cells in rows for cell in cells], delimiter)
    return Table(path, names, numeric, rows[0][0], width, delimiter, decimal, ignore)


def _lines(path: Path, ignore: Callable[[str], bool] | None) -> Iterator[Line]:
    # Bytes that are not UTF-8 do no harm in a title; in a cell that is used, they are refused.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            if text.strip(' \t\n,;|"\xa0\x1a') and not (ignore and ignore(text)):
                yield number, text


def _split(text: str, delimiter: str | None) -> list[str]:
    if '"' not in text:
        return [cell.strip() for cell in text.split(delimiter)]
    line = text if delimiter else text.strip()
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    ]


def _count_numbers(text: str, delimiter: str | None) -> int:
    return sum(map(is_number, _split(text, delimiter)))


def _is_row(text: str, delimiter: str | None) -> bool:
    """Tell data from titles. A first row with a bad cell is data, so it is reported and not skipped."""
    cells = [cell for cell in _split(text, delimiter) if cell]
    numbers = sum(map(is_number, cells))
    if text.startswith(_COMMENT) or numbers < 2:
        return False
    return is_number(cells[0]) or (numbers >= 3 and (delimiter is not None or numbers >= len(cells) - 1))


def _find_header(
    titles: list[Line], delimiter: str | None, width: int, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, ...]:
    unknown = None
    for number, text in titles:
        text = _UNIT.sub("", text.lstrip("#/%").lower())
        names = tuple(aliases.get(name, name) for name in _split(text, delimiter))
        if set(required) <= set(names):
            if any(names.count(name) > 1 for name in required):
                raise InputError(
                    f"line {number} names a column twice; keep one each of {', '.join(required)}"
                )
            return names
        # Among blanks, any title of a few words would pass for a header.
        if len(names) == width and (all(names[1:3]) if delimiter else set(required) & set(names)):
            unknown = number, names
    if unknown:
        raise InputError(
            f"line {unknown[0]} names the columns {str(list(unknown[1]))[:100]}; "
            f"name {', '.join(required)} among them"
        )
    return ()
