"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps with grouped thousands."""

import math
import re
from collections.abc import Iterable

from whatwhere.errors import InputError

_SPELLINGS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2019": " ", "'": " "})
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity)", re.IGNORECASE)
_PATTERNS = {
    mark: re.compile(
        rf"[-+]?([1-9]\d{{0,2}}([ {group}]\d{{3}})+|\d+|(?=[{mark}]\d))([{mark}]\d*)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    return bool(_possible_marks(cell) or _NOT_FINITE.fullmatch(cell))


def parse_number(cell: str, decimal: str) -> float:
    """The value of a cell whose decimal mark is `decimal`; NaN if it is empty. Raises ValueError."""
    text = cell if cell.isascii() and "'" not in cell else cell.translate(_SPELLINGS)
    if _PATTERNS[decimal].fullmatch(text):
        group = "," if decimal == "." else "."
        return float(text.replace(group, "").replace(" ", "").replace(",", "."))
    if text.lower() in _MISSING or _NOT_FINITE.fullmatch(text):
        return math.nan
    raise ValueError(cell)


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str:
    """Decide from a table's cells whether 1,234 is about one or about a thousand."""
    marks = {cell: _possible_marks(cell) for cell in cells if "," in cell or "." in cell}
    certain = {possible: cell for cell, possible in marks.items() if len(possible) == 1}
    if len(certain) == 2:
        raise InputError(f"it mixes decimal marks, as in {certain['.']} and {certain[',']}; use one of them")
    if certain:
        return next(iter(certain))
    comma = next((cell for cell, possible in marks.items() if possible and "," in cell), None)
    if comma is None:
        return "."
    # Spreadsheets separate by semicolons exactly where the comma is the decimal mark.
    if delimiter == ";" and not any(possible and "." in cell for cell, possible in marks.items()):
        return ","
    raise InputError(
        f"the comma in {comma} may mark decimals or thousands; save it with decimal points and no grouping"
    )


def _possible_marks(cell: str) -> str:
    text = cell.translate(_SPELLINGS)
    if text.endswith(","):  # That comma separates cells.
        return ""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text))
