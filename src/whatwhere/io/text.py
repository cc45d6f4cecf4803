"""Clouds saved as text: XYZ, TXT, CSV and PTS."""

from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import COLOR_FIELDS, Cloud, cloud_from_chunks, guess_color_columns
from whatwhere.io.files import require_count
from whatwhere.io.table import Table, open_table

_ALIASES = {"easting": "x", "northing": "y", "elevation": "z"} | {
    form.format(axis=axis, index=index): axis
    for index, axis in enumerate("xyz")
    for form in ("pos_{axis}", "position_{axis}", "{axis}_m", "points:{index}", "points_{index}")
}


def read_text_cloud(path: Path) -> Cloud:
    table = open_table(path, ("x", "y", "z"), _ALIASES)
    return _read(table, _columns(table))[0]


def read_pts(path: Path) -> Cloud:
    """Leica's PTS: for each scan a line with its count, then rows of x y z, intensity and perhaps r g b."""
    table = open_table(path, ("x", "y", "z"), _ALIASES, ignore=_is_count)
    is_standard = not table.names and table.numeric == tuple(range(7))
    cloud, rows = _read(table, [0, 1, 2, 4, 5, 6] if is_standard else _columns(table))
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        require_count(sum(int(line) for line in file if _is_count(line)), rows)
    return cloud


def _is_count(line: str) -> bool:
    return line.strip().isdecimal()


def _read(table: Table, columns: list[int]) -> tuple[Cloud, int]:
    """The cloud, and the number of rows including those that are not finite."""
    sizes = []

    def split(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        sizes.append(len(rows))
        return rows[:, :3], rows[:, 3:] if len(columns) > 3 else None

    return cloud_from_chunks(map(split, table.chunks(columns))), sum(sizes)


def _columns(table: Table) -> list[int]:
    """Those of x, y and z, then those of red, green and blue if there are any."""
    if table.names:
        colors = next((names for names in COLOR_FIELDS if set(names) <= set(table.names)), ())
        return [table.names.index(name) for name in (*"xyz", *colors)]
    if len(table.numeric) < 3:
        raise InputError("most of its rows have fewer than three numbers; save columns x, y, z")
    sample = next(table.chunks(table.numeric))
    counts_rows = len(sample) > 3 and (np.diff(sample[:, 0]) == 1).all()
    if counts_rows and len(table.numeric) not in (3, 6):
        raise InputError(
            "its first column may be x or a point number; add a header line that names x, y and z"
        )
    return [table.numeric[column] for column in (0, 1, 2, *guess_color_columns(sample))]
