"""Exact nearest neighbours."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.checks import as_count, as_points, frozen, single_precision
from whatwhere.geometry.tree import CHILD, END, START, build_tree, squared_bits, squared_gap

_LEAF_SIZE = 32


def nearest(points: ArrayLike, queries: ArrayLike, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The `count` of (N, 3) points closest to each of (M, 3) queries, closest first.

    Returns (M, count) distances of the points' dtype and (M, count) int64 indices. Ties go to the lowest
    index.
    """
    count = as_count(count)
    cloud = as_points(points, at_least=count)
    local, targets = single_precision(cloud, as_points(queries, "queries"))
    squares, indices = Neighbours(local).search(targets, count)
    return np.sqrt(squares, dtype=cloud.dtype), indices


class Neighbours:
    """A validated (N, 3) float32 cloud, ready to be searched many times."""

    def __init__(self, cloud: np.ndarray) -> None:
        self._tree = build_tree(cloud, _LEAF_SIZE)

    def search(
        self, targets: np.ndarray, count: int, within: float = math.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `nearest`, but with squared distances. Where too few lie `within` reach, the index is −1."""
        squares, indices = (
            np.empty((len(targets), count), np.int32),
            np.empty((len(targets), count), np.int64),
        )
        pending = np.empty((len(self._tree.nodes), 2), np.int32)
        keys, best = np.empty(_LEAF_SIZE + 1, np.int64), np.empty(count + 3, np.int64)
        nobody = int(np.float32(within * within).view(np.int32)) << 32 | (2**32 - 1)
        _search(*self._tree, frozen(targets), nobody, pending, keys, best, squares, indices)
        return squares.view(np.float32), indices


@njit(nogil=True, cache=True)
def _search(
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    queries: np.ndarray,
    nobody: int,
    pending: np.ndarray,
    keys: np.ndarray,
    best: np.ndarray,
    squared: np.ndarray,
    found: np.ndarray,
) -> None:
    """A candidate is one integer: the bits of its squared distance above its index, which sorts as both."""
    zero, one, two, three, four = np.uint64(0), np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    last = np.uint64(found.shape[1] - 1)
    for query in range(np.uint64(len(queries))):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        worst = nobody
        for rank in range(last + four):
            best[rank] = worst
        pending[0, 0] = pending[0, 1] = 0
        depth = one
        while depth:
            depth -= one
            if pending[depth, 1] > worst >> 32:
                continue
            node = np.uint64(pending[depth, 0])
            child, gap = np.uint64(nodes[node, CHILD]), np.int32(0)
            while child and gap <= worst >> 32:
                left, right = squared_gap(bounds, child, x, y, z), squared_gap(bounds, child + one, x, y, z)
                pending[depth, 0], pending[depth, 1] = child + np.uint64(left <= right), max(left, right)
                depth += one
                node, gap = child + np.uint64(left > right), min(left, right)
                child = np.uint64(nodes[node, CHILD])
            if gap > worst >> 32:
                continue
            passed = zero
            for i in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, END])):
                key = (np.int64(squared_bits(xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z)) << 32) | order[i]
                keys[passed] = key
                passed += np.uint64(key < worst)
            # Insertion by minima and maxima alone, since its length would be a mispredicted branch. Four
            # ranks at a time stay in registers while all candidates pass through them.
            for rank in range(zero, last + one, four):
                a, b, c, d = best[rank], best[rank + one], best[rank + two], best[rank + three]
                for i in range(passed):
                    key = keys[i]
                    a, key = min(a, key), max(a, key)
                    b, key = min(b, key), max(b, key)
                    c, key = min(c, key), max(c, key)
                    d, keys[i] = min(d, key), max(d, key)
                best[rank], best[rank + one], best[rank + two], best[rank + three] = a, b, c, d
            worst = best[last]
        for rank in range(last + one):
            squared[query, rank], found[query, rank] = best[rank] >> 32, np.int32(best[rank])
