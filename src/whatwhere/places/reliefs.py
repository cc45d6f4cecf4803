"""Depth images as coarse grids of points: describing one, and finding the motion between two."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import ndimage

from whatwhere.geometry import voxel_downsample
from whatwhere.geometry.poses import fit_rigid, invert, transform
from whatwhere.io.images import unproject
from whatwhere.places.patches import Pairs
from whatwhere.places.registration import Fit, Surface, hold, measure_fit, register
from whatwhere.places.scans import FEWEST_POINTS

_PIXELS = 80 * 60
_LAYOUT = (9, 12)
_TRIALS = 200
_PAIR_TOLERANCE = 0.04
"""As a share of the depth: about the width of a patch."""


class Relief:
    """(h, w) float32 metres, 0 where invalid, with the (3, 3) camera matrix of that coarse grid."""

    def __init__(self, depth: np.ndarray, intrinsics: np.ndarray) -> None:
        self.depth, self.intrinsics = depth, intrinsics
        self.grid = unproject(depth, intrinsics)
        self.points = self.grid[depth > 0]

    @cached_property
    def reach(self) -> float:
        return float(np.median(self.points[:, 2]))

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.points)

    @cached_property
    def sparse(self) -> Surface:
        points = voxel_downsample(self.points, self.reach / 24)
        return Surface(points) if len(points) >= FEWEST_POINTS else self.surface

    def reliability(self) -> float:
        """Low if most of it is invalid, or if it shows no more than a wall and a floor."""
        normals = self.sparse.normals
        shape = min(hold(normals, np.ones(len(normals), bool)) / 0.6, 1)
        return min(len(self.points) / self.depth.size / 0.2, 1) * shape

    def layout(self) -> np.ndarray:
        """The mean normal and log depth in each part of the view."""
        values = np.zeros((*self.depth.shape, 5))
        columns = [self.surface.normals, 2 * np.log(self.points[:, 2]), np.ones(len(self.points))]
        values[self.depth > 0] = np.column_stack(columns)
        steps = np.divide(self.depth.shape, _LAYOUT)
        rows, across = (
            ((np.arange(n) + 0.5) * step).astype(int) for n, step in zip(_LAYOUT, steps, strict=True)
        )
        sums = ndimage.gaussian_filter(values, (*0.7 * steps, 0))[rows][:, across]
        return (sums[..., :4] / (sums[..., 4:] + 0.01)).ravel()

    def align(self, place: Relief, pairs: Pairs | None) -> tuple[np.ndarray, Fit, float]:
        """`place_from_sensor`, its fit, and the share of the patch pairs that bear it out."""
        guess, distances = np.eye(4), [self.reach / 4, self.reach / 10, self.reach / 30]
        mine = theirs = np.empty((0, 3))
        if pairs is not None:
            mine, theirs = self._under(pairs.mine), place._under(pairs.theirs)
            both = (mine[:, 2] > 0) & (theirs[:, 2] > 0)
            mine, theirs = mine[both], theirs[both]
        if len(mine) >= 12:
            guess, distances = _consensus(theirs, mine), distances[1:]
        motion = register(place.surface, self.sparse, guess, distances)
        agreeing = _agree(theirs, mine, motion).sum()
        # On a flat wall the surfaces slide, and only its texture holds the pose.
        if self.reliability() < 0.5 and (held := _agree(theirs, mine, guess).sum()) > agreeing:
            motion, agreeing = guess, held
        return motion, self._fit(place, motion), agreeing / max(len(mine), 40)

    def refine(self, place: Relief, guess: np.ndarray) -> tuple[np.ndarray, Fit]:
        """`place_from_sensor` from a guess that is nearly right."""
        motion = register(place.surface, self.sparse, guess, [self.reach / 30])
        return motion, self._fit(place, motion)

    def conflict(self, place: Relief, place_from_sensor: np.ndarray) -> float:
        """Of what both cameras should see, the share that one of them sees through."""
        return max(
            place._seen_through(self, place_from_sensor), self._seen_through(place, invert(place_from_sensor))
        )

    def _fit(self, place: Relief, motion: np.ndarray) -> Fit:
        return measure_fit(place.surface, self.sparse, motion, self.reach / 80, np.eye(3))

    def _seen_through(self, other: Relief, self_from_other: np.ndarray) -> float:
        points = transform(self_from_other, other.points)
        points = points[points[:, 2] > 1e-3]
        pixels = np.round(points @ self.intrinsics[:2].T / points[:, 2:])[:, ::-1]
        inside = ((pixels >= 0) & (pixels < self.depth.shape)).all(axis=1)
        # The nearest depth around a pixel, so that edges do not count.
        nearest = ndimage.minimum_filter(np.where(self.depth > 0, self.depth, np.inf), 3)
        seen, expected = nearest[tuple(pixels[inside].astype(int).T)], points[inside, 2]
        valid = np.isfinite(seen)
        return float((seen[valid] > 1.05 * expected[valid]).mean()) if valid.any() else 1.0

    def _under(self, shares: np.ndarray) -> np.ndarray:
        return self.grid[tuple((shares * self.depth.shape).astype(int).T)].astype(np.float64)


def thin_depth(depth: np.ndarray, intrinsics: np.ndarray) -> Relief | None:
    """None if the depth image is all but empty."""
    step = max(round(np.sqrt(depth.size / _PIXELS)), 1)
    coarse = depth[step // 2 :: step, step // 2 :: step]
    shrink = np.array([[1, 0, -(step // 2)], [0, 1, -(step // 2)], [0, 0, step]]) / step
    relief = Relief(np.where(coarse < 1000, coarse, 0), shrink @ intrinsics)
    return relief if len(relief.points) >= FEWEST_POINTS else None


def _agree(targets: np.ndarray, sources: np.ndarray, motions: np.ndarray) -> np.ndarray:
    moved = sources @ motions[..., :3, :3].swapaxes(-1, -2) + motions[..., None, :3, 3]
    return np.linalg.norm(moved - targets, axis=-1) < _PAIR_TOLERANCE * sources[:, 2]


def _consensus(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """The motion that most pairs of points agree on (RANSAC)."""
    triples = np.random.default_rng(0).integers(len(sources), size=(_TRIALS, 3))
    motions = fit_rigid(targets[triples], sources[triples])
    motion = motions[_agree(targets, sources, motions).sum(axis=1).argmax()]
    for _ in range(2):
        if (agreeing := _agree(targets, sources, motion)).sum() >= 3:
            motion = fit_rigid(targets[agreeing], sources[agreeing])
    return motion
