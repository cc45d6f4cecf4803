"""The k-d tree behind farthest-point sampling and nearest neighbours.

Loops over a node's points count with unsigned integers: Numba's check for negative indices would
otherwise keep them from being vectorised.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

START, END, CHILD = 0, 1, 2


class Tree(NamedTuple):
    """A node's children are neighbours, and come after it. Node 0 is the root."""

    xyz: np.ndarray
    """(3, N) float32 coordinates, ordered so that each node's points are one run."""
    order: np.ndarray
    """(N,) int32 index of each of those in the input."""
    nodes: np.ndarray
    """(nodes, 3) uint32: START and END of the run, and the first CHILD, which is 0 for a leaf."""
    bounds: np.ndarray
    """(nodes, 6) float32: the least x, y and z of the node's points, then the greatest."""


def build_tree(cloud: np.ndarray, leaf_size: int) -> Tree:
    """Halve the longest side of an (N, 3) float32 cloud's bounds until at most `leaf_size` points remain.

    Cutting in the middle rather than at the median takes one pass, and sets strays apart at once.
    """
    xyz, order = cloud.T.copy(), np.arange(len(cloud), dtype=np.int32)
    # Room for the worst case costs nothing: pages that are never written are never allocated.
    nodes, bounds = np.empty((2 * len(cloud), 3), np.uint32), np.empty((2 * len(cloud), 6), np.float32)
    total = _split(xyz, order, nodes, bounds, np.empty((2, len(cloud) + 1), np.uint32), leaf_size)
    return Tree(xyz, order, nodes[:total], bounds[:total])


@njit(nogil=True, cache=True)
def squared_bits(dx: np.float32, dy: np.float32, dz: np.float32) -> np.int32:
    """A squared length as the bits of its float32, which order alike and whose extremes vectorise."""
    return np.float32(dx * dx + dy * dy + dz * dz).view(np.int32)


@njit(nogil=True, cache=True)
def squared_gap(bounds: np.ndarray, node: np.uint64, x: float, y: float, z: float) -> np.int32:
    """`squared_bits` of the way to a node's bounds. It rounds as a point's does, so never exceeds one."""
    zero = np.float32(0)
    dx = max(bounds[node, 0] - x, x - bounds[node, 3], zero)
    dy = max(bounds[node, 1] - y, y - bounds[node, 4], zero)
    dz = max(bounds[node, 2] - z, z - bounds[node, 5], zero)
    return squared_bits(dx, dy, dz)


@njit(nogil=True, cache=True, fastmath={"nnan", "nsz"})
def _split(
    xyz: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    bounds: np.ndarray,
    astray: np.ndarray,
    leaf_size: int,
) -> int:
    nodes[0, START], nodes[0, END] = 0, len(order)
    node, total = 0, 1
    while node < total:
        start, end = np.uint64(nodes[node, START]), np.uint64(nodes[node, END])
        longest, length = 0, np.float32(0)
        for axis in range(3):
            low = high = xyz[axis, start]
            for i in range(start, end):
                low, high = min(low, xyz[axis, i]), max(high, xyz[axis, i])
            bounds[node, axis], bounds[node, axis + 3] = low, high
            if high - low > length:
                longest, length = axis, high - low
        nodes[node, CHILD] = 0
        if end - start > leaf_size:
            half = np.float32(0.5)
            cut = half * bounds[node, longest] + half * bounds[node, longest + 3]
            below = 0
            for i in range(start, end):
                below += xyz[longest, i] < cut
            border = start + np.uint64(below)
            # Listing the points on the wrong sides first leaves no branch to mispredict.
            wrong = np.uint64(0)
            for i in range(start, border):
                astray[0, wrong] = i
                wrong += np.uint64(xyz[longest, i] >= cut)
            wrong = np.uint64(0)
            for i in range(border, end):
                astray[1, wrong] = i
                wrong += np.uint64(xyz[longest, i] < cut)
            for pair in range(wrong):
                a, b = astray[0, pair], astray[1, pair]
                order[a], order[b] = order[b], order[a]
                for axis in range(3):
                    xyz[axis, a], xyz[axis, b] = xyz[axis, b], xyz[axis, a]
            if not start < border < end:
                # The points coincide, or nearly: any halves will do.
                border = (start + end) >> np.uint64(1)
            nodes[node, CHILD] = total
            nodes[total, START], nodes[total, END] = start, border
            nodes[total + 1, START], nodes[total + 1, END] = border, end
            total += 2
        node += 1
    return total
