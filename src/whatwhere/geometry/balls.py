"""Ball query: the grouping step of PointNet++."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.cells import cell_of, power_of_two, slot_of
from whatwhere.geometry.checks import as_count, as_length, as_points, single_precision

_CELL_IN_RADII = 1.5


def ball_query(points: ArrayLike, centres: ArrayLike, radius: float, count: int) -> np.ndarray:
    """(M, count) int64: for each of (M, 3) centres, the first `count` of (N, 3) points with d² < radius².

    A short row repeats its first hit; a row with no hit is all −1.
    """
    cloud, targets = as_points(points), as_points(centres, "centres")
    radius, count = as_length(radius, "radius"), as_count(count)
    if not len(cloud) or not len(targets):
        return np.full((len(targets), count), -1, np.int64)
    cloud, targets = single_precision(cloud, targets)
    # Each ball is listed in every cell it touches, and the points then pass by in order. No row needs
    # sorting, and a full ball leaves the lists, so dense clouds cost no more than their output.
    runs = np.zeros((power_of_two(8 * len(targets)), 2), np.int64)
    listed = np.empty(27 * len(targets), np.uint32)
    _list_balls(targets, radius, np.empty_like(listed), runs, listed)
    groups = np.empty((len(targets), count), np.int64)
    sizes, hits = np.zeros(len(targets), np.uint32), np.empty(len(listed) + 1, np.uint64)
    _fill_balls(cloud, targets, radius, runs, listed, hits, sizes, groups)
    return groups


@njit(nogil=True, cache=True)
def _list_balls(
    centres: np.ndarray, radius: float, slots: np.ndarray, runs: np.ndarray, listed: np.ndarray
) -> None:
    """Counting sort: `listed[runs[slot, 0]:runs[slot, 1]]` become the balls that touch a slot's cells."""
    scale, mask = 1 / (_CELL_IN_RADII * radius), len(runs) - 1
    # The margin covers the rounding of float32 distances.
    reach = 1.0001 / _CELL_IN_RADII
    total, first_of_ball = 0, 1 << 31
    for ball in range(len(centres)):
        x, y, z = centres[ball, 0] * scale, centres[ball, 1] * scale, centres[ball, 2] * scale
        mark = first_of_ball
        for i in range(cell_of(x - reach), cell_of(x + reach) + 1):
            for j in range(cell_of(y - reach), cell_of(y + reach) + 1):
                for k in range(cell_of(z - reach), cell_of(z + reach) + 1):
                    slot = slot_of(i, j, k, mask)
                    # Two of a ball's cells may share a slot, and must not report a point twice.
                    if runs[slot, 0] != ball + 1:
                        runs[slot, 0] = ball + 1
                        runs[slot, 1] += 1
                        slots[total] = np.int64(slot) | mark
                        total, mark = total + 1, 0
    start = 0
    for i in range(len(runs)):
        length = runs[i, 1]
        runs[i, 0] = runs[i, 1] = start
        start += length
    ball = -1
    for entry in range(total):
        ball += slots[entry] >> 31
        slot = np.uint64(slots[entry] & mask)
        listed[runs[slot, 1]] = ball
        runs[slot, 1] += 1


@njit(nogil=True, cache=True)
def _fill_balls(
    cloud: np.ndarray,
    centres: np.ndarray,
    radius: float,
    runs: np.ndarray,
    listed: np.ndarray,
    hits: np.ndarray,
    sizes: np.ndarray,
    groups: np.ndarray,
) -> None:
    scale, mask = 1 / (_CELL_IN_RADII * radius), len(runs) - 1
    limit, count, one = np.float32(radius * radius), np.uint64(groups.shape[1]), np.uint64(1)
    for point in range(len(cloud)):
        x, y, z = cloud[point, 0], cloud[point, 1], cloud[point, 2]
        slot = slot_of(cell_of(x * scale), cell_of(y * scale), cell_of(z * scale), mask)
        end, found = np.uint64(runs[slot, 1]), np.uint64(0)
        for entry in range(np.uint64(runs[slot, 0]), end):
            ball = listed[entry]
            dx, dy, dz = centres[ball, 0] - x, centres[ball, 1] - y, centres[ball, 2] - z
            hits[found] = entry
            found += np.uint64(dx * dx + dy * dy + dz * dz < limit)
        # Backwards, so that the entry moved into a full ball's place has already been handled.
        while found:
            found -= one
            ball = listed[hits[found]]
            if sizes[ball] < count:
                groups[ball, sizes[ball]] = point
                sizes[ball] += 1
            else:
                end -= one
                listed[hits[found]] = listed[end]
        runs[slot, 1] = end
    for row in range(len(groups)):
        padding = groups[row, 0] if sizes[row] else -1
        for rank in range(np.uint64(sizes[row]), count):
            groups[row, rank] = padding
