"""Exact nearest neighbours."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.checks import as_count, as_points, single_precision
from whatwhere.geometry.tree import CHILD, END, START, build_tree, squared_gap

_LEAF_SIZE = 48


def nearest(points: ArrayLike, queries: ArrayLike, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The `count` of (N, 3) points closest to each of (M, 3) queries, closest first.

    Returns (M, count) distances of the points' dtype and (M, count) int64 indices. Ties go to the lowest
    index.
    """
    count = as_count(count)
    cloud = as_points(points, at_least=count)
    local, targets = single_precision(cloud, as_points(queries, "queries"))
    tree = build_tree(local, _LEAF_SIZE)
    squared, indices = np.empty((len(targets), count), np.int32), np.empty((len(targets), count), np.int64)
    pending = np.empty((len(tree.nodes), 2), np.int32)
    _search(*tree, targets, pending, np.empty(_LEAF_SIZE + 1, np.int64), squared, indices)
    return np.sqrt(squared.view(np.float32), dtype=cloud.dtype), indices


@njit(nogil=True, cache=True)
def _search(
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    queries: np.ndarray,
    pending: np.ndarray,
    keys: np.ndarray,
    squared: np.ndarray,
    found: np.ndarray,
) -> None:
    """A candidate is one integer: the bits of its squared distance above its index, which sorts as both."""
    zero, one = np.uint64(0), np.uint64(1)
    last = np.uint64(found.shape[1] - 1)
    for query in range(np.uint64(len(queries))):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        worst = 2**63 - 1
        for rank in range(last + one):
            found[query, rank] = worst
        pending[0, 0] = pending[0, 1] = 0
        depth = one
        while depth:
            depth -= one
            if pending[depth, 1] > worst >> 32:
                continue
            node = np.uint64(pending[depth, 0])
            child = np.uint64(nodes[node, CHILD])
            if child:
                left = np.float32(squared_gap(bounds, child, x, y, z)).view(np.int32)
                right = np.float32(squared_gap(bounds, child + one, x, y, z)).view(np.int32)
                pending[depth, 0], pending[depth, 1] = child + np.uint64(left <= right), max(left, right)
                depth += one
                pending[depth, 0], pending[depth, 1] = child + np.uint64(left > right), min(left, right)
                depth += one
                continue
            passed = zero
            for i in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, END])):
                dx, dy, dz = xyz[0, i] - x, xyz[1, i] - y, xyz[2, i] - z
                key = (np.int64(np.float32(dx * dx + dy * dy + dz * dz).view(np.int32)) << 32) | order[i]
                keys[passed] = key
                passed += np.uint64(key < worst)
            for i in range(passed):
                key = keys[i]
                # Insertion by minima and maxima alone: its length would be a mispredicted branch.
                for rank in range(last + one):
                    held = found[query, rank]
                    found[query, rank] = min(held, key)
                    key = max(held, key)
            worst = found[query, last]
        for rank in range(last + one):
            squared[query, rank] = found[query, rank] >> 32
            found[query, rank] &= 2**32 - 1
