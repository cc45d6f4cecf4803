"""Averaging a cloud into voxels."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.cells import cell_of, power_of_two, slot_of
from whatwhere.geometry.checks import as_length, as_points


def voxel_indices(points: ArrayLike, size: float) -> np.ndarray:
    """(N,) int32: for each of the (N, 3) points, its row in `voxel_downsample(points, size)`."""
    return _voxels(as_points(points), as_length(size, "size"))[0]


def voxel_downsample(points: ArrayLike, size: float) -> np.ndarray:
    """(M, 3) means of the points in each cube `floor(point / size)`, in order of first appearance."""
    cloud = as_points(points)
    return voxel_means(cloud, as_length(size, "size"))[0].astype(cloud.dtype, copy=False)


def voxel_means(cloud: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The (M, 3) float64 means and the (M,) numbers of points of a validated cloud's voxels."""
    ids, total = _voxels(cloud, size)
    means, counts = np.zeros((total, 3)), np.zeros(total, np.int32)
    _average(cloud, ids, means, counts)
    return means, counts


def _voxels(cloud: np.ndarray, size: float) -> tuple[np.ndarray, int]:
    ids = np.empty(len(cloud), np.int32)
    # The table grows with the voxels found: a dense scan has far fewer of them than points.
    cells = np.empty((min(len(cloud), 1 << 17), 3), np.int64)
    done = total = 0
    while True:
        table = np.full(power_of_two(2 * len(cells)), -1, np.int32)
        done, total = _assign(cloud, size, table, cells, ids, done, total)
        if done == len(cloud):
            return ids, total
        known, cells = cells, np.empty((min(len(cloud), 4 * total), 3), np.int64)
        cells[:total] = known
        del known, table


@njit(nogil=True, cache=True)
def _assign(
    cloud: np.ndarray,
    size: float,
    table: np.ndarray,
    cells: np.ndarray,
    ids: np.ndarray,
    done: int,
    total: int,
) -> tuple[int, int]:
    """Number the voxels from point `done` on, until `cells` is full. Negative steps refill the table."""
    mask = len(table) - 1
    for step in range(-total, len(cloud) - done):
        if step < 0:
            x, y, z = cells[-1 - step, 0], cells[-1 - step, 1], cells[-1 - step, 2]
        else:
            x = cell_of(cloud[done + step, 0] / size)
            y = cell_of(cloud[done + step, 1] / size)
            z = cell_of(cloud[done + step, 2] / size)
        slot = np.int64(slot_of(x, y, z, mask))
        voxel = table[slot]
        while voxel >= 0 and (cells[voxel, 0] != x or cells[voxel, 1] != y or cells[voxel, 2] != z):
            slot = (slot + 1) & mask
            voxel = table[slot]
        if step < 0:
            table[slot] = -1 - step
            continue
        if voxel < 0:
            if total == len(cells):
                return done + step, total
            cells[total, 0], cells[total, 1], cells[total, 2] = x, y, z
            table[slot] = voxel = total
            total += 1
        ids[done + step] = voxel
    return len(cloud), total


@njit(nogil=True, cache=True, error_model="numpy")
def _average(cloud: np.ndarray, ids: np.ndarray, means: np.ndarray, counts: np.ndarray) -> None:
    for point in range(len(cloud)):
        voxel = ids[point]
        counts[voxel] += 1
        for axis in range(3):
            means[voxel, axis] += cloud[point, axis]
    for voxel in range(len(means)):
        for axis in range(3):
            means[voxel, axis] /= counts[voxel]
