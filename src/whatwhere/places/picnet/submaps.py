"""From a scan to the fixed number of points that the cloud branch takes."""

from __future__ import annotations

import numpy as np

from whatwhere.geometry import voxel_downsample
from whatwhere.places.picnet.settings import Preparation

FEWEST_POINTS = 30
_PLANES, _PLANE_SAMPLE = 96, 600
_LEVEL = np.cos(np.radians(20))


def prepare_cloud(cloud: np.ndarray, preparation: Preparation, prepared: bool = False) -> np.ndarray | None:
    """(points, 3) float32 from −1 to 1, or None if all but nothing is left of the (N, 3) cloud.

    The result does not depend on the order of the points. A `prepared` cloud is only resampled.
    """
    cloud, rng = np.asarray(cloud, np.float64), np.random.default_rng(0)
    cloud = cloud[np.argsort(cloud @ (1, np.pi, np.e))]
    if not prepared:
        ranges = np.linalg.norm(cloud, axis=1)
        # Many drivers write a missing return as the origin.
        cloud = cloud[(ranges > 0) & (ranges <= (preparation.reach or np.inf))]
        if preparation.ground and len(cloud) >= FEWEST_POINTS:
            cloud = cloud[~find_ground(cloud, preparation.ground, rng)]
    if len(cloud) < FEWEST_POINTS or not np.ptp(cloud, axis=0).any():
        return None
    points = _filled(_thinned(cloud, preparation.points), cloud, preparation.points, rng)
    if preparation.metric and not prepared:
        points = points / preparation.reach
    elif not prepared:
        centre = points.mean(axis=0)
        scale = 0.5 / np.linalg.norm(points - centre, axis=1).mean()
        scaled = [(some - centre) * scale for some in (points, cloud)]
        points, cloud = (some[np.abs(some).max(axis=1) <= 1] for some in scaled)
        points = _filled(points, cloud, preparation.points, rng)
    return points.astype(np.float32)


def find_ground(cloud: np.ndarray, tolerance: float, rng: np.random.Generator) -> np.ndarray:
    """A mask of the points on the largest plane that is roughly level and has little beneath it.

    The reference takes the largest plane of any slant, which in a narrow street is a wall.
    """
    sample = cloud[rng.integers(len(cloud), size=_PLANE_SAMPLE)]
    low = sample[sample[:, 2] <= np.median(sample[:, 2])]
    first, second, third = low[rng.integers(len(low), size=(3, _PLANES))]
    normals = np.cross(second - first, third - first)
    normals *= np.sign(normals[:, 2:]) / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
    heights = normals @ sample.T - np.sum(normals * first, axis=1, keepdims=True)
    # A narrower band than is removed, so that the plane cannot lean to take in walls and cars too.
    band = tolerance / 3
    scores = (np.mean(np.abs(heights) < band, axis=1) - 2 * np.mean(heights < -band, axis=1)) * (
        normals[:, 2] > _LEVEL
    )
    best = scores.argmax()
    return ((cloud - first[best]) @ normals[best] < tolerance) & (scores[best] > 0.1)


def _thinned(cloud: np.ndarray, count: int) -> np.ndarray:
    """The means of about the smallest voxels of which there are at most `count`."""
    if len(cloud) <= count:
        return cloud
    large = 2.0 * float(np.abs(cloud).max())
    small, best = large / 4096, cloud[:0]
    for _ in range(9):
        size = (small * large) ** 0.5
        if len(means := voxel_downsample(cloud, size)) <= count:
            large, best = size, means
        else:
            small = size
    return best


def _filled(points: np.ndarray, spare: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    missing = count - len(points)
    return np.vstack([points, spare[rng.choice(len(spare), missing, replace=missing > len(spare))]])
