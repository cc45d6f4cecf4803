"""The layout that PLY and PCD share: a text header, then one record for each point, as bytes or as text."""

import os
import warnings
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import GET_AGAIN, require_count

_LONGEST_HEADER = 1 << 20


def header_lines(file: BinaryIO, kind: str) -> Iterator[list[str]]:
    """The words of each line that has any. The caller stops at the header's last line."""
    while file.tell() < _LONGEST_HEADER and (line := file.readline(_LONGEST_HEADER)):
        if words := line.decode("utf-8-sig", errors="replace").split():
            yield words
    raise InputError(f"it has no complete {kind} header; check its suffix, or {GET_AGAIN}")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_binary_records(file: BinaryIO, record: np.dtype, count: int) -> np.ndarray:
    require_count(count, bytes_left(file) // record.itemsize)
    return np.fromfile(file, record, count)


def read_text_records(file: BinaryIO, record: np.dtype, count: int, columns: list[int]) -> np.ndarray:
    """Read `count` lines, taking the fields of `record` from the given columns."""
    # NumPy allocates for max_rows at once, so bound it by the shortest that a row can be.
    rows = min(max(count, 0), bytes_left(file) // len(columns))
    with warnings.catch_warnings(action="ignore"):  # It warns of blank lines and of no lines.
        records = np.loadtxt(file, record, usecols=columns, max_rows=rows, ndmin=1, encoding="latin-1")
    require_count(count, len(records))
    return records
