"""A small, evenly spaced sketch of a scan's surfaces, made without knowing its units or which way is up."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from whatwhere.geometry.cells import slot_of
from whatwhere.geometry.checks import frozen
from whatwhere.geometry.neighbours import nearest
from whatwhere.geometry.normals import fit_planes
from whatwhere.geometry.voxels import voxel_means

_FEWEST_POINTS = 100
PARALLEL = math.cos(math.radians(15))
_PERPENDICULAR = math.sin(math.radians(15))
END = 0.12
"""The share of an extent, at each end, that counts as its floor, ceiling or wall."""

_GRID = 10
_SAMPLE_SIZE = 16_000
_SKETCH_SIZE = 3_000
_NEIGHBOURS = 9
_ROUGH = 0.04
_CLOSER = 0.25
# Squares of coordinates must fit float32.
_FARTHEST = 1e15


@dataclass(frozen=True)
class Surfaces:
    """Each point stands for about the same area."""

    points: np.ndarray
    """(M, 3) float64 in the scan's units, relative to `centre`."""
    normals: np.ndarray
    """(M, 3) unit vectors of either sign, or zero where the surface is not flat."""
    centre: np.ndarray
    spacing: float
    sample: np.ndarray
    """(K, 3) float32: the scan's points that the sketch was made from, relative to `centre`."""
    whole: Surfaces | None = None
    """The coarser sketch of all of a large scan, if this is only its middle."""


@dataclass(frozen=True)
class Layout:
    """Surfaces measured along three axes."""

    low: np.ndarray
    extents: np.ndarray
    """(3,) from `low` on, in the scan's units, leaving out the last percent at each end."""
    where: np.ndarray
    """(3, M) positions, with those extents from 0 to 1."""
    facing: np.ndarray
    """(3, M) whether each normal is along each axis."""
    slanted: np.ndarray
    """(3, M) whether each normal is neither along nor across each axis."""
    inner: np.ndarray
    """(3, M) whether each point is clear of both ends of each axis."""
    columns: np.ndarray
    """(3, M) cell of each point in a coarse grid across each axis."""

    def cover(self, axis: int, mask: np.ndarray) -> float:
        """The share of the scan's outline, seen along `axis`, that the masked points fill."""
        columns = self.columns[axis]
        return np.count_nonzero(np.bincount(columns[mask])) / np.count_nonzero(np.bincount(columns))

    def end_covers(self, axis: int) -> tuple[float, float]:
        """The cover of the surfaces that close the low end of an axis, and the high end."""
        where, facing = self.where[axis], self.facing[axis]
        return self.cover(axis, facing & (where < END)), self.cover(axis, facing & (where > 1 - END))


def sketch(cloud: np.ndarray) -> Surfaces | None:
    """The surfaces of a validated cloud, or of a few rooms of a building. None if it has too few points."""
    if not len(cloud):
        return None
    inside = float(len(cloud))
    surfaces = sketch_sample(_draw(cloud, np.zeros(3), math.inf, _SAMPLE_SIZE / inside))
    while surfaces is not None and inside > _SAMPLE_SIZE and _too_coarse(surfaces):
        centre = surfaces.points[np.linalg.norm(surfaces.points, axis=1).argmin()]
        radius = float(np.quantile(np.linalg.norm(surfaces.points - centre, axis=1), _CLOSER))
        inside *= _CLOSER
        closer = sketch_sample(_draw(cloud, surfaces.centre + centre, radius, _SAMPLE_SIZE / inside))
        if closer is None:
            break
        surfaces = replace(closer, whole=surfaces.whole or surfaces)
    return surfaces


def main_axes(surfaces: Surfaces) -> np.ndarray:
    """(3, 3) rows: the commonest normal, the commonest across it, and the third. One of them is vertical."""
    normals = surfaces.normals[surfaces.normals.any(axis=1)]
    if not len(normals):
        return np.eye(3)
    first = _commonest(normals)
    across = normals[np.abs(normals @ first) < _PERPENDICULAR]
    second = _commonest(across) if len(across) else np.eye(3)[np.abs(first).argmin()]
    second = unit(second - (second @ first) * first)
    return np.array([_refine(normals, axis) for axis in (first, second, np.cross(first, second))])


def _refine(normals: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """The direction near `axis` that the normals are most nearly along or across."""
    for tolerance in (0.35, 0.3, 0.2, 0.15):
        along = (normals @ axis) ** 2
        weights = np.exp(-along / tolerance**2) - np.exp((along - 1) / tolerance**2)
        # The second term holds the axis still in any direction that the normals leave free.
        cost = (normals.T * weights) @ normals - np.outer(axis, axis)
        better = np.linalg.eigh(cost)[1][:, 0]
        axis = better if better @ axis > 0 else -better
    return axis


def lay_out(surfaces: Surfaces, axes: np.ndarray) -> Layout:
    coordinates = axes @ surfaces.points.T
    spare = coordinates.shape[1] // 100
    low, high = np.sort(coordinates)[:, [spare, -1 - spare]].T
    extents = np.maximum(high - low, surfaces.spacing)
    where = (coordinates - low[:, None]) / extents[:, None]
    cells = (where.clip(0, 0.999) * _GRID).astype(np.intp)
    cosines = np.abs(axes @ surfaces.normals.T)
    facing = cosines > PARALLEL
    slanted, inner = (cosines > _PERPENDICULAR) & ~facing, np.abs(where - 0.5) < 0.5 - END
    return Layout(low, extents, where, facing, slanted, inner, cells[[1, 2, 0]] * _GRID + cells[[2, 0, 1]])


def frame_with_up(up: np.ndarray) -> np.ndarray:
    """(3, 3) rotation whose last row is `up`, and whose first stays as close to the scan's x as it can."""
    ahead = np.eye(3)[0 if abs(up[0]) < math.sqrt(0.5) else 1]
    ahead = unit(ahead - (ahead @ up) * up)
    # Adding zero clears negative zeros, which would show in results.
    return np.array([ahead, np.cross(up, ahead), up]) + 0.0


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def _too_coarse(surfaces: Surfaces) -> bool:
    """Across a whole building, the spacing cannot tell a table from the floor."""
    variance = np.linalg.eigvalsh(np.cov(surfaces.points.T))[0]
    return variance < (1.8 * surfaces.spacing) ** 2 or surfaces.normals.any(axis=1).mean() < 0.3


def _commonest(normals: np.ndarray) -> np.ndarray:
    trials = normals[:: len(normals) // 64 + 1]
    agreement = trials @ normals.T
    agrees = np.abs(agreement) > PARALLEL
    best = agrees.sum(axis=1).argmax()
    return unit((agreement[best] * agrees[best]) @ normals)


def _draw(cloud: np.ndarray, centre: np.ndarray, radius: float, share: float) -> np.ndarray:
    """About `share` of the points within `radius`, chosen and ordered by their coordinates alone."""
    parts, ranks = [], []
    for start in range(0, len(cloud), 1 << 18):
        part = frozen(cloud[start : start + (1 << 18)].astype(np.float64, copy=False))
        rank = np.empty(len(part))
        _rank(part, centre, radius, rank)
        drawn = np.flatnonzero(rank < min(share, 1))
        parts.append(part.take(drawn, axis=0))
        ranks.append(rank[drawn])
    return np.concatenate(parts).take(np.concatenate(ranks).argsort(), axis=0)


def sketch_sample(sample: np.ndarray) -> Surfaces | None:
    """The surfaces of (K, 3) points that are in random order."""
    if len(sample) < _FEWEST_POINTS:
        return None
    centre = np.median(sample[:1000], axis=0)
    local = frozen((sample - centre).clip(-_FARTHEST, _FARTHEST).astype(np.float32))
    reach = float(np.quantile(np.linalg.norm(local[:1000], axis=1), 0.8))
    if not 1 / _FARTHEST < reach < _FARTHEST:
        return None
    spacing = reach / 14
    found = len(voxel_means(local, spacing)[0])
    spacing *= math.sqrt(found / min(_SKETCH_SIZE, max(len(sample) / 2, _FEWEST_POINTS)))
    points = voxel_means(local, spacing)[0]
    if len(points) < _FEWEST_POINTS / 2:
        return None
    distances, neighbours = nearest(points, points, _NEIGHBOURS)
    normals, roughness = fit_planes(points, neighbours)
    normals[roughness >= _ROUGH] = 0
    kept = distances[:, -1] < 2 * np.median(distances[:, -1])
    return Surfaces(points[kept], normals[kept], centre.astype(np.float64), spacing, local)


@njit(nogil=True, cache=True)
def _rank(cloud: np.ndarray, centre: np.ndarray, radius: float, rank: np.ndarray) -> None:
    """A hash of each point in [0, 1), or 1 for those beyond `radius`."""
    for i in range(len(cloud)):
        x, y, z = np.float64(cloud[i, 0]), np.float64(cloud[i, 1]), np.float64(cloud[i, 2])
        a, b, c = x.view(np.int64), y.view(np.int64), z.view(np.int64)
        mixed = slot_of(a ^ (a >> 32), b ^ (b >> 32), c ^ (c >> 32), 2**32 - 1)
        near = (x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2 <= radius * radius
        rank[i] = mixed / 2**32 if near else 1.0
