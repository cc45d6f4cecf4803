"""Hashing of an unbounded grid, so that memory follows the number of points and not their extent."""

import numpy as np
from numba import njit

Whole = int | np.int64


@njit(nogil=True, cache=True)
def cell_of(position: float) -> int:
    """The cell of a coordinate given in cell widths, clamped where an integer would overflow."""
    return int(np.floor(min(max(position, -4e18), 4e18)))


@njit(nogil=True, cache=True)
def slot_of(x: Whole, y: Whole, z: Whole, mask: int) -> np.uint64:
    """The place of a cell in a table of `mask` + 1 slots, a power of two."""
    mixed = x * 0x1E3779B97F4A7C15 + y * 0x42B2AE3D27D4EB4F + z * 0x165667B19E3779F9
    return np.uint64((mixed >> 30) & mask)


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 1).bit_length()
