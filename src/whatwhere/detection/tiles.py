"""Cutting a large scan into parts of the size that a network knows: squares of single storeys."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from whatwhere.detection.settings import Settings
from whatwhere.geometry import voxel_indices
from whatwhere.geometry.rooms import upper_floors
from whatwhere.geometry.voxels import voxel_means

_WIDEST = 1.4
"""A tile's largest side, relative to the crops that the network learnt from."""
_MARGIN = 0.17
"""In the same unit: the border of a tile that is only context."""
_FEWEST_POINTS = 100
_UNDER_FLOOR = 0.1


class Tile(NamedTuple):
    points: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """The tile answers for the objects whose centres lie between `low` and `high` in the plan."""


def tiles(points: np.ndarray, settings: Settings) -> Iterator[Tile]:
    """From (N, 3 + C) level points in the network's units. Strays that lie far from the rest are left out."""
    side = settings.tile
    if not side:
        yield Tile(points, np.full(2, -np.inf), np.full(2, np.inf))
        return
    for island in _islands(points, side):
        for square in _squares(island, side):
            floors = upper_floors(square.points[:, :3]) if settings.indoors else []
            heights = square.points[:, 2] + _UNDER_FLOOR
            for bottom, top in pairwise([-np.inf, *floors, np.inf]):
                yield (
                    square._replace(points=square.points[(heights >= bottom) & (heights < top)])
                    if floors
                    else square
                )


def _bounds(points: np.ndarray) -> np.ndarray:
    return np.array([[column.min(), column.max()] for column in points.T[:3]], float).T


def _islands(points: np.ndarray, side: float) -> Iterator[np.ndarray]:
    """The parts that have over a third of a tile's side between them."""
    low, high = _bounds(points)
    if (high - low).max() <= _WIDEST * side:
        yield points
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    size = side / 3
    cells, counts = voxel_means(np.ascontiguousarray(points[:, :3]), size)
    pairs = KDTree(np.floor(cells / size)).query_pairs(1.5, np.inf, output_type="ndarray")
    count, islands = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(cells),) * 2))
    if count == 1:
        yield points
        return
    members = islands[voxel_indices(points[:, :3], size)]
    for island in np.flatnonzero(np.bincount(islands, counts) >= _FEWEST_POINTS):
        yield points[members == island]


def _squares(points: np.ndarray, side: float) -> Iterator[Tile]:
    (low, high), margin = _bounds(points)[:, :2], side * _MARGIN
    spans = np.where(high - low > _WIDEST * side, np.ceil((high - low) / (_WIDEST * side - 2 * margin)), 1)
    core, (columns, rows) = np.maximum(high - low, margin) / spans, spans.astype(int)
    if columns * rows == 1:
        yield Tile(points, np.full(2, -np.inf), np.full(2, np.inf))
        return
    x, y = (
        ((points[:, k] - float(low[k])) / float(core[k])).astype(np.int32).clip(0, int(spans[k]) - 1)
        for k in (0, 1)
    )
    cells = (x * rows + y).astype(np.min_scalar_type(columns * rows))  # Narrow keys get a radix sort.
    del x, y
    members = np.split(
        np.argsort(cells, kind="stable"), np.bincount(cells, minlength=columns * rows).cumsum()
    )
    for cell in product(range(columns), range(rows)):
        if len(members[cell[0] * rows + cell[1]]) < _FEWEST_POINTS:
            continue
        around = product(
            *(range(max(k - 1, 0), min(k + 2, n)) for k, n in zip(cell, (columns, rows), strict=True))
        )
        start, end, parts = low + core * cell, low + core * np.add(cell, 1), []
        (left, front), (right, back) = (start - margin).tolist(), (end + margin).tolist()
        for column, row in around:
            part = points.take(members[column * rows + row], axis=0)
            parts.append(
                part[(part[:, 0] > left) & (part[:, 0] < right) & (part[:, 1] > front) & (part[:, 1] < back)]
            )
        # Tiles disagree a little about a centre, so both take one near their border; one is dropped later.
        yield Tile(np.concatenate(parts), start - margin / 8, end + margin / 8)
