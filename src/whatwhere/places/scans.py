"""LiDAR scans: thinning and levelling one, and finding the motion between two."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy import ndimage

from whatwhere.geometry import voxel_downsample
from whatwhere.geometry.poses import invert, rigid
from whatwhere.places.overhead import CELLS_PER_REACH, Overhead, reach
from whatwhere.places.registration import Fit, Surface, find_up, hold, measure_fit, register

FEWEST_POINTS = 60
_VOXELS_PER_REACH = 48
_MOST_POINTS = 12_000
_SPARSE_POINTS = 1200
_FARTHEST = 4
_YAWS_TRIED = 24
PROFILE_BINS = (16, 12, 3)


class Scan:
    """A thinned cloud, (N, 3) float32 metres in the sensor's frame. All its lengths follow from its reach."""

    def __init__(self, points: np.ndarray, up: np.ndarray | None = None) -> None:
        self.points = points
        self.up = find_up(self.surface.normals) if up is None else up
        x, y, z = self.up
        cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
        self.level_from_sensor = rigid(np.eye(3) + cross + cross @ cross / (1 + z))
        self.levelled = points @ self.level_from_sensor[:3, :3].T.astype(np.float32)
        self._overheads: dict[float, Overhead] = {}

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.points)

    @cached_property
    def sparse(self) -> Surface:
        """Fewer points, which register as well and sooner."""
        voxel = self.reach / _VOXELS_PER_REACH * np.sqrt(len(self.points) / _SPARSE_POINTS)
        if len(self.points) < 1.3 * _SPARSE_POINTS:
            return self.surface
        return Surface(voxel_downsample(self.points, voxel))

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
        x, y, z = self.levelled.T / cell
        shares = np.stack([np.hypot(x, y) / 48, (z + 6) / 32, np.abs(self.surface.normals @ self.up) * 0.999])
        bins = shares[:, ((shares >= 0) & (shares < 1)).all(axis=0)] * np.array(PROFILE_BINS)[:, None]
        flat = np.ravel_multi_index(tuple(bins.astype(int)), PROFILE_BINS)
        counts = np.bincount(flat, minlength=np.prod(PROFILE_BINS)).reshape(PROFILE_BINS)
        return np.sqrt(ndimage.gaussian_filter(counts / max(len(flat), 1), (0.5, 0.5, 0))).ravel()

    def guesses(self, places: Mapping[int, Scan]) -> Iterator[tuple[int, float, np.ndarray]]:
        """The likeliest motions: a place's key, the correlation from above, and `place_from_sensor`."""
        # Cells come in steps, so that the places' images serve the next query too.
        cell = float(2 ** (np.round(3 * np.log2(self.reach / CELLS_PER_REACH)) / 3))
        mine = self.overhead(cell)
        turns = [(*yaw, key) for key, place in places.items() for yaw in mine.yaws(place.overhead(cell), 2)]
        for _, degrees, key in sorted(turns, reverse=True)[:_YAWS_TRIED]:
            sensor_from_level = invert(places[key].level_from_sensor)
            for correlation, motion in mine.motions(places[key].overhead(cell), degrees):
                yield key, correlation, sensor_from_level @ motion @ self.level_from_sensor

    def refine(self, place: Scan, guess: np.ndarray) -> tuple[np.ndarray, Fit]:
        """`place_from_sensor` in all six degrees of freedom."""
        cell = self.reach / CELLS_PER_REACH
        motion = register(place.surface, self.sparse, guess, (4 * cell, 1.2 * cell))
        return motion, measure_fit(place.surface, self.sparse, motion, cell / 2, self._horizontal)

    @property
    def _horizontal(self) -> np.ndarray:
        return self.level_from_sensor[:2, :3].T


def thin_scan(cloud: np.ndarray) -> Scan | None:
    """None if the (N, 3) cloud is all but empty."""
    # Many drivers write a missing return as the origin.
    cloud = cloud[np.einsum("ij,ij->i", cloud, cloud) > 0]
    if len(cloud) < FEWEST_POINTS:
        return None
    # Measured again after thinning, since a raw scan crowds its points around the sensor.
    rough = max(reach(cloud), 1e-3)
    scale = max(reach(voxel_downsample(cloud[:: len(cloud) // 20_000 + 1], rough / 48)), 1e-3)
    cloud, voxel = cloud[np.abs(cloud).max(axis=1) < _FARTHEST * scale], scale / _VOXELS_PER_REACH
    while len(points := voxel_downsample(cloud, voxel)) > _MOST_POINTS:
        voxel *= 1.2
    return Scan(points.astype(np.float32)) if len(points) >= FEWEST_POINTS else None
