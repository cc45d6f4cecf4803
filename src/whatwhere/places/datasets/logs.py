"""Oxford's tables of timestamped rows."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import GET_AGAIN, reading
from whatwhere.io.table import open_table


def read_log(path: Path, *columns: str) -> tuple[np.ndarray, np.ndarray]:
    """(N,) int64 microseconds, which float64 holds exactly, and the (N, len(columns)) values."""
    with reading(path, "table") as file:
        names = ("timestamp", *columns)
        table = open_table(file, names)
        if not table.names:
            raise InputError(f"it has no header with {', '.join(names)}; {GET_AGAIN}")
        rows = table.numbers(*names)
        if not np.isfinite(rows).all():
            raise InputError(
                f"its row {np.isfinite(rows).all(axis=1).argmin() + 1} lacks a value; {GET_AGAIN}"
            )
        if len(rows) > 1 and not (rows[:, 0] % 1e4).any():
            raise InputError(f"its timestamps have been rounded, as spreadsheets do; {GET_AGAIN}")
    return rows[:, 0].astype(np.int64), rows[:, 1:]
