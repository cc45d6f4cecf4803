"""From a recording with poses to one cloud."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry import nearest, voxel_downsample, voxel_indices
from whatwhere.geometry.poses import invert, transform
from whatwhere.geometry.surfaces import unit
from whatwhere.io.frames import Frame, Shot
from whatwhere.io.images import unproject
from whatwhere.progress import tracked

_VOXEL = 0.025
_CAMERA_REACH, _LIDAR_REACH = 4.0, 8.0
"""Metres. Further out, noise and errors of the pose blur furniture."""
_OUTDOORS = 15.0
_PENDING = 2_000_000
_BEAM, _SKIN = 0.04, 0.1
"""A ray speaks for what lies within so many radians of it, and so many metres behind its end."""


class Unfit(InputError):
    """Why objects cannot be looked for in a recording."""


@dataclass(frozen=True)
class Fusion:
    points: np.ndarray
    """(N, 3) float64 metres in the world."""
    up: np.ndarray
    """(3,) the sensors' mean up direction, which is roughly the world's."""
    seen: np.ndarray
    """(P,) whether a frame saw each probe: it lies on a surface, or before one."""
    outdoors: bool


def fuse(shots: Sequence[Shot], probes: np.ndarray) -> Fusion:
    """Average the shots' geometry in voxels, one frame at a time. `probes` are (P, 3) points of the world."""
    parts: list[np.ndarray] = []
    up, seen, far = np.zeros(3), np.zeros(len(probes), bool), []
    for shot in tracked(shots, "Fusing"):
        if shot.pose is None or (world_from_sensor := shot.pose.matrix) is None:
            continue
        points, upward, reach = _geometry(shot.read())
        points = voxel_downsample(points, _VOXEL) if len(points) else points
        ranges = np.linalg.norm(points, axis=1)
        if not ranges.any():
            continue
        points, ranges = points[ranges > 0], ranges[ranges > 0]
        up += world_from_sensor[:3, :3] @ upward
        far.append(np.mean(ranges > _OUTDOORS))
        seen |= _sees(points, ranges, transform(invert(world_from_sensor), probes), reach)
        near = transform(world_from_sensor, points[ranges < reach])
        parts.append(np.column_stack([near, np.ones(len(near))]))
        if sum(map(len, parts[1:])) > max(_PENDING, len(parts[0])):
            parts = [_averaged(parts)]
    if not sum(map(len, parts)):
        raise Unfit("it has no depth images or clouds with a position and an orientation")
    up = unit(up) if np.linalg.norm(up) > 1e-6 else np.array([0.0, 0, 1])
    return Fusion(_averaged(parts)[:, :3], up, seen, np.median(far) > 0.2)


def _geometry(frame: Frame) -> tuple[np.ndarray, tuple[int, int, int], float]:
    """The points in the sensor's frame, its up direction, and how far it can be trusted."""
    if frame.cloud is not None:
        return frame.cloud, (0, 0, 1), _LIDAR_REACH
    if frame.depth is None or frame.intrinsics is None:
        return np.empty((0, 3)), (0, 0, 0), 0
    step = max(frame.depth.shape[1] // 320, 1)
    return unproject(frame.depth, frame.intrinsics, step).reshape(-1, 3), (0, -1, 0), _CAMERA_REACH


def _averaged(parts: list[np.ndarray]) -> np.ndarray:
    """Rows are x, y, z and a weight."""
    rows = np.concatenate(parts)
    voxels = voxel_indices(rows[:, :3], _VOXEL)
    weights = np.bincount(voxels, rows[:, 3])
    means = [np.bincount(voxels, rows[:, axis] * rows[:, 3]) / weights for axis in range(3)]
    return np.column_stack([*means, weights])


def _sees(points: np.ndarray, ranges: np.ndarray, probes: np.ndarray, reach: float) -> np.ndarray:
    distances = np.linalg.norm(probes, axis=1)
    close = (distances > 0) & (distances < reach)
    if close.any():
        angles, rays = nearest(points / ranges[:, None], probes[close] / distances[close, None], 1)
        close[close] = (angles[:, 0] < _BEAM) & (ranges[rays[:, 0]] + _SKIN > distances[close])
    return close
