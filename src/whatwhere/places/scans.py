"""LiDAR scans: thinning and levelling one, and finding the motion between two."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
from numba import njit
from scipy import ndimage

from whatwhere.geometry import voxel_downsample
from whatwhere.geometry.poses import invert, rigid, transform
from whatwhere.places.overhead import CELLS_PER_REACH, Overhead, reach
from whatwhere.places.patches import unit
from whatwhere.places.registration import Fit, Surface, find_up, hold, measure_fit, register

FEWEST_POINTS = 60
_VOXELS_PER_REACH = 48
_MOST_POINTS = 4000
_SPARSE_POINTS = 1000
_FARTHEST = 4
_YAWS_TRIED = 24
_BEAMS = (120, 60)
_UPRIGHT = 180
_HEIGHTS, _SLOPES = 12, 3
_DIRECTIONS = np.array([(np.cos(a), np.sin(a)) for a in np.radians(range(0, 180, 2))], np.float32)


class Scan:
    """A thinned cloud, (N, 3) float32 metres in the sensor's frame. All its lengths follow from its reach."""

    def __init__(
        self, points: np.ndarray, up: np.ndarray | None = None, slopes: np.ndarray | None = None
    ) -> None:
        self.points = points
        self.up = find_up(self.surface.normals) if up is None else up
        self.slopes = (
            (np.abs(self.surface.normals @ self.up) * 255).astype(np.uint8) if slopes is None else slopes
        )
        """(N,): from 0 on a wall to 255 on the ground."""
        x, y, z = self.up
        cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
        self.level_from_sensor = rigid(np.eye(3) + cross + cross @ cross / (1 + z))
        self.levelled = points @ self.level_from_sensor[:3, :3].T.astype(np.float32)
        self._overheads: dict[float, Overhead] = {}
        self._sections: dict[float, np.ndarray] = {}

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.points)

    @cached_property
    def sparse(self) -> Surface:
        """Fewer points, which register as well and sooner."""
        if len(self.points) < 1.3 * _SPARSE_POINTS:
            return self.surface
        return Surface(_thinned(self.points, self.reach / CELLS_PER_REACH, 1.3 * _SPARSE_POINTS))

    @cached_property
    def reach(self) -> float:
        return max(reach(self.levelled), 1e-3)

    def reliability(self) -> float:
        """Low if there are few points, or no upright surfaces that face several ways."""
        normals = self.surface.normals @ self._horizontal
        return min(len(self.points) / 500, 1) * min(hold(normals, np.ones(len(normals), bool)) / 0.7, 1) ** 2

    def overhead(self, cell: float) -> Overhead:
        if cell not in self._overheads:
            self._overheads[cell] = Overhead(self.levelled, cell)
        return self._overheads[cell]

    def profile(self, cell: float) -> np.ndarray:
        """A unit vector: how much surface there is at each range, height and slope."""
        return self._histogram(np.hypot(*self.levelled.T[:2]) / cell / 48, 16, cell).ravel()

    def resemblances(self, places: Sequence[Scan]) -> np.ndarray:
        """How well each place's cross-section continues this one's, from −1 to 1.

        A street keeps its cross-section for longer than two scans overlap, most of all where their ends meet.
        """
        sections = np.array([scan._cross_sections(self._cell) for scan in (self, *places)])
        sections -= (sections + sections[:, ::-1, ::-1]).mean(axis=0) / 2
        theirs, best = unit(sections[1:].reshape(len(places), 3, -1)), []
        for mine in (sections[0], sections[0, ::-1, ::-1]):
            ahead, whole, behind = np.einsum("pij,ij->ip", theirs, unit(mine[::-1].reshape(3, -1)))
            best.append(0.75 * np.maximum(ahead, behind) + 0.25 * whole)
        return np.maximum(*best)

    def guesses(self, places: Mapping[int, Scan]) -> Iterator[tuple[int, float, np.ndarray]]:
        """The likeliest motions: a place's key, the correlation from above, and `place_from_sensor`."""
        if not places:
            return
        keys, mine = list(places), self.overhead(self._cell)
        theirs = [place.overhead(self._cell) for place in places.values()]
        _, degrees, numbers = zip(*sorted(mine.yaws(theirs, 2), reverse=True)[:_YAWS_TRIED], strict=True)
        correlations, motions = mine.motions([theirs[number] for number in numbers], degrees)
        for number, pair, moves in zip(
            numbers, correlations.tolist(), motions @ self.level_from_sensor, strict=True
        ):
            for correlation, motion in zip(
                pair, places[keys[number]].level_from_sensor.T @ moves, strict=True
            ):
                yield keys[number], correlation, motion

    def refine(self, place: Scan, guess: np.ndarray) -> tuple[np.ndarray, Fit]:
        """`place_from_sensor` in all six degrees of freedom."""
        cell = self.reach / CELLS_PER_REACH
        motion = register(place.surface, self.sparse, guess, (4 * cell, 1.2 * cell))
        return motion, measure_fit(place.surface, self.sparse, motion, cell / 2, self._horizontal)

    def conflict(self, place: Scan, place_from_sensor: np.ndarray) -> float:
        """Of the upright surfaces that both should see, the share that the other scan sees through."""
        return (
            place._seen_through(self, place_from_sensor)
            + self._seen_through(place, invert(place_from_sensor))
        ) / 2

    def _seen_through(self, other: Scan, self_from_other: np.ndarray) -> float:
        beams, ranges = _beams(transform(self_from_other, other.points.compress(other.slopes < _UPRIGHT, 0)))
        beyond = self._clearance[beams] - ranges
        beyond = beyond[np.isfinite(beyond)]
        return float((beyond > self.reach / 20).sum() / max((beyond > -self.reach / 10).sum(), 1))

    @cached_property
    def _clearance(self) -> np.ndarray:
        """The nearest return in and around each direction, so that edges do not count."""
        ranges = np.full(math.prod(_BEAMS), np.inf, np.float32)
        np.minimum.at(ranges, *_beams(self.points))
        return ndimage.minimum_filter(ranges.reshape(_BEAMS), 3, mode="wrap").ravel()

    @cached_property
    def _cell(self) -> float:
        """It comes in steps, so that what is computed of a place serves the next query too."""
        return float(2 ** (np.round(3 * np.log2(self.reach / CELLS_PER_REACH)) / 3))

    def _cross_sections(self, cell: float) -> np.ndarray:
        """Its rear quarter, all of it and its front quarter, along the emptiest lane through the sensor."""
        if cell not in self._sections:
            flat = self.levelled[:, :2] / np.float32(cell)
            aside = _DIRECTIONS / 8 @ flat[:: len(flat) // 1000 + 1].T
            crowding = np.exp(-np.minimum(aside * aside, 30)).sum(axis=1)  # Tiny results are slow to compute.
            x, y = _DIRECTIONS[crowding.argmin()]
            across, along = flat @ (x, y) / 80 + 0.5, flat @ (-y, x)
            low, high = np.sort(along)[[(len(along) - 1) // 4, -1 - (len(along) - 1) // 4]]
            parts = (np.where(along <= low, across, -1), across, np.where(along >= high, across, -1))
            self._sections[cell] = np.array([self._histogram(part, 40, cell) for part in parts], np.float32)
        return self._sections[cell]

    def _histogram(self, first: np.ndarray, count: int, cell: float) -> np.ndarray:
        """Roots of the shares of points by a coordinate from 0 to 1, by height and by slope."""
        counts = np.zeros((count, _HEIGHTS, _SLOPES))
        _count(first, (self.levelled[:, 2] / cell + 6) / 32, self.slopes, counts)
        smooth = _blur(_HEIGHTS, 0.5) @ (_blur(count, 0.6) @ counts.reshape(count, -1)).reshape(counts.shape)
        return np.sqrt(smooth / max(counts.sum(), 1))

    @property
    def _horizontal(self) -> np.ndarray:
        return self.level_from_sensor[:2, :3].T


def thin_scan(cloud: np.ndarray) -> Scan | None:
    """None if the (N, 3) cloud is all but empty."""
    # Many drivers write a missing return as the origin, and some as the largest float.
    squares = np.einsum("ij,ij->i", cloud, cloud)
    cloud = cloud[(squares > 0) & (squares < 1e18)]
    if len(cloud) < FEWEST_POINTS:
        return None
    # Measured again after thinning, since a raw scan crowds its points around the sensor.
    rough = max(reach(cloud), 1e-3)
    scale = max(reach(voxel_downsample(cloud[:: len(cloud) // 20_000 + 1], rough / 48)), 1e-3)
    cloud = cloud[np.abs(cloud).max(axis=1) < _FARTHEST * scale]
    points = _thinned(cloud, scale / _VOXELS_PER_REACH, _MOST_POINTS)
    return Scan(points.astype(np.float32)) if len(points) >= FEWEST_POINTS else None


@njit(nogil=True, cache=True)
def _count(first: np.ndarray, heights: np.ndarray, slopes: np.ndarray, counts: np.ndarray) -> None:
    for point in range(len(first)):
        one, two = np.float64(first[point]), np.float64(heights[point])
        if 0 <= one < 1 and 0 <= two < 1:
            counts[int(one * len(counts)), int(two * _HEIGHTS), slopes[point] * _SLOPES // 256] += 1


@cache
def _blur(count: int, width: float) -> np.ndarray:
    """A Gaussian filter as a matrix."""
    return ndimage.gaussian_filter1d(np.eye(count), width, axis=0)


def _beams(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's beam, numbered by azimuth and then elevation, and its range."""
    x, y, z = points.T.astype(np.float32, order="C")
    flat, step = np.sqrt(x * x + y * y), 2 * np.pi / _BEAMS[0]
    azimuths, elevations = (np.arctan2(y, x) + np.pi) / step, np.arctan2(flat, z) / step
    beams = azimuths.astype(np.int32) % _BEAMS[0] * _BEAMS[1] + elevations.astype(np.int32) % _BEAMS[1]
    return beams, np.sqrt(flat * flat + z * z)


def _thinned(cloud: np.ndarray, voxel: float, most: float) -> np.ndarray:
    while len(points := voxel_downsample(cloud, voxel)) > most:
        voxel *= 1.05 * (len(points) / most) ** 0.55
    return points
