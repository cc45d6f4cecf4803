"""Cutting a large scan into parts of the size that a network knows."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

_WHOLE = 1.4
"""A scan up to this many tiles wide is not cut."""
_MARGIN = 0.17
"""The share of a tile, on each side, that is only context."""
_FEWEST_POINTS = 100


class Tile(NamedTuple):
    points: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The tile answers for the objects whose centres lie between `low` and `high`."""


def tiles(points: np.ndarray, side: float) -> Iterator[Tile]:
    """Overlapping squares of level points, without those that hold only strays."""
    low, high = np.array([[points[:, k].min(), points[:, k].max()] for k in (0, 1)]).T
    if not side or (high - low).max() <= _WHOLE * side:
        yield Tile(points, np.full(2, -np.inf), np.full(2, np.inf))
        return
    core, margin = side * (1 - 2 * _MARGIN), side * _MARGIN
    cells = np.floor(points[:, :2] / core + 0.5).astype(np.int64)
    order = np.lexsort(cells.T)
    parts = np.split(order, np.flatnonzero(np.diff(cells[order], axis=0).any(axis=1)) + 1)
    members = {tuple(cells[part[0]]): part for part in parts}
    for (x, y), part in members.items():
        if len(part) < _FEWEST_POINTS:
            continue
        around = [members[cell] for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1)) if cell in members]
        near, middle = points[np.concatenate(around)], core * np.array([x, y])
        # Tiles disagree a little about a centre, so both take one near their border; merging keeps one.
        reach = core / 2 + margin / 8
        yield Tile(
            near[(np.abs(near[:, :2] - middle) < core / 2 + margin).all(axis=1)],
            middle - reach,
            middle + reach,
        )
