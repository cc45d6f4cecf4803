"""Exact farthest-point sampling."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.checks import as_count, as_points, single_precision
from whatwhere.geometry.tree import CHILD, END, START, build_tree, squared_bits, squared_gap

_LEAF_SIZE = 256
_LAST = 2**31 - 1


def farthest_points(points: ArrayLike, count: int) -> np.ndarray:
    """(count,) int64 distinct indices into (N, 3) points: 0, then always the farthest from those before.

    Ties go to the lowest index, so a smaller `count` gives a prefix of a larger one's result.
    """
    count = as_count(count, at_least=0)
    cloud = as_points(points, at_least=count)
    chosen = np.zeros(count, np.int64)
    if count > 1:
        (cloud,) = single_precision(cloud)
        tree = build_tree(cloud, _LEAF_SIZE)
        distances = np.full(len(cloud), _LAST, np.int32)
        best = np.full(len(tree.nodes), _LAST << 32, np.int64)
        _sample(cloud, *tree, distances, best, np.empty(len(tree.nodes) + 1, np.uint32), chosen)
    return chosen


@njit(nogil=True, cache=True)
def _sample(
    cloud: np.ndarray,
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    distances: np.ndarray,
    best: np.ndarray,
    visits: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Update only the nodes that lie closer to the new sample than their farthest point does to the old.

    A node's `best` has its greatest distance in the high half and that point in the low half.
    """
    one = np.uint64(1)
    for step in range(1, len(chosen)):
        latest = np.int32(chosen[step - 1])
        x, y, z = cloud[latest, 0], cloud[latest, 1], cloud[latest, 2]
        visits[0] = 0
        visited, queued = np.uint64(0), one
        while visited < queued:
            node = np.uint64(visits[visited])
            visited += one
            child = np.uint64(nodes[node, CHILD])
            if child:
                for side in (child, child + one):
                    visits[queued] = side
                    gap = squared_gap(bounds, side, x, y, z)
                    queued += np.uint64(gap <= best[side] >> 32)
                continue
            start, end = np.uint64(nodes[node, START]), np.uint64(nodes[node, END])
            farthest, first = np.int32(-1), np.int32(_LAST)
            for i in range(start, end):
                dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                distance = min(distances[i], squared_bits(dx, dy, dz))
                # A sample ranks below its own duplicates, so it is never chosen twice.
                distance = np.int32(-1) if order[i] == latest else distance
                distances[i] = distance
                farthest = max(farthest, distance)
            for i in range(start, end):
                index = order[i]
                first = min(first, index if distances[i] == farthest else np.int32(_LAST))
            best[node] = (np.int64(farthest) << 32) | (_LAST - first)
        while visited:
            visited -= one
            node = np.uint64(visits[visited])
            child = np.uint64(nodes[node, CHILD])
            if child:
                best[node] = max(best[child], best[child + one])
        chosen[step] = _LAST - (best[0] & _LAST)
