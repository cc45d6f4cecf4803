"""The frame in which a network sees a scan, and the way there and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from whatwhere.detection.settings import Settings
from whatwhere.errors import InputError
from whatwhere.geometry import (
    Box,
    Levelling,
    dominant_heading,
    floor_height,
    level_room,
    voxel_downsample,
    voxel_indices,
)
from whatwhere.io import Cloud

_SURVEY_VOXEL = 0.05


def about_z(yaw: float) -> np.ndarray:
    return np.array([[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])


@dataclass(frozen=True)
class Frame:
    """A point p of the scan is at `scale * rotation @ (p - origin)` in the frame, whose z is up."""

    origin: np.ndarray
    rotation: np.ndarray
    scale: float

    def then(self, inner: Frame) -> Frame:
        origin = self.origin + inner.origin @ self.rotation / self.scale
        return Frame(origin, inner.rotation @ self.rotation, self.scale * inner.scale)

    def inverse(self) -> Frame:
        return Frame(-self.scale * self.rotation @ self.origin, self.rotation.T, 1 / self.scale)

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 7) upright boxes in a frame that keeps z up. It may be a mirror image."""
        x, y = self.rotation[:2, :2] @ (np.cos(boxes[:, 6]), np.sin(boxes[:, 6]))
        centres = self.scale * (boxes[:, :3] - self.origin) @ self.rotation.T
        return np.column_stack([centres, self.scale * boxes[:, 3:6], np.arctan2(y, x)])

    def points(self, points: np.ndarray) -> np.ndarray:
        """(N, 3 + C) in the frame, as float32; further columns stay as they are."""
        moved = np.empty(points.shape, np.float32)
        _move(
            np.ascontiguousarray(points), self.origin, np.ascontiguousarray(self.scale * self.rotation), moved
        )
        return moved

    def upright(self, boxes: Sequence[Box]) -> np.ndarray:
        """(N, 7) upright boxes in the frame. Of each box's axes, the one nearest to up becomes its z."""
        rows = np.empty((len(boxes), 7))
        for row, box in zip(rows, boxes, strict=True):
            axes = self.rotation @ box.axes
            up = int(np.abs(axes[2]).argmax())
            order = [(up + 1) % 3, (up + 2) % 3, up]
            row[:3] = self.scale * self.rotation @ (box.center - self.origin)
            row[3:6] = self.scale * np.take(box.size, order)
            row[6] = math.atan2(axes[1, order[0]], axes[0, order[0]])
        return rows

    def restore(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centres, sizes and quaternions, in the scan, of (N, 7) upright boxes in the frame."""
        from scipy.spatial.transform import Rotation

        turns = Rotation.from_matrix(self.rotation.T) * Rotation.from_rotvec(boxes[:, 6:] * (0, 0, 1))
        centres = boxes[:, :3] @ self.rotation / self.scale + self.origin
        return centres, boxes[:, 3:6] / self.scale, turns.as_quat(canonical=True)


@njit(nogil=True, cache=True)
def _move(points: np.ndarray, origin: np.ndarray, matrix: np.ndarray, moved: np.ndarray) -> None:
    """In double precision, without the copies that NumPy would need for it."""
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        for k in range(points.shape[1]):
            moved[i, k] = matrix[k, 0] * x + matrix[k, 1] * y + matrix[k, 2] * z if k < 3 else points[i, k]


SCAN_FRAME = Frame(np.zeros(3), np.eye(3), 1.0)


def settle(points: np.ndarray, settings: Settings) -> Frame:
    """The network's frame for level points in its units: centred, on the floor and, if it wants, square."""
    xyz = points[:, :3]
    origin = np.array([column.mean(dtype=np.float64) for column in xyz.T])
    if not settings.voxel:
        origin[2] = np.percentile(xyz[:, 2], 0.99)  # VoteNet's definition of height
    if not (settings.voxel or settings.square):
        return Frame(origin, np.eye(3), 1.0)
    survey = voxel_downsample(xyz, _SURVEY_VOXEL)
    if settings.voxel:
        origin[2] = floor_height(survey)
    return Frame(origin, about_z(-_heading(survey) if settings.square else 0), 1.0)


def _heading(points: np.ndarray) -> float:
    """Of the four headings along the walls, that of the longest tail: a turned scan then looks the same."""
    heading = dominant_heading(points)
    along = (points[:, :2] - points[:, :2].mean(axis=0)) @ about_z(heading)[:2, :2]
    skews = (along * along * along).mean(axis=0)
    return heading + math.pi / 2 * int(np.argmax([*skews, *-skews]))


def thin(points: np.ndarray, voxel: float) -> np.ndarray:
    """Voxel means of (N, 3 + C) points."""
    if points.shape[1] == 3:
        return voxel_downsample(points, voxel)
    voxels = voxel_indices(points[:, :3], voxel)
    sums = np.column_stack([np.bincount(voxels, column) for column in points.T])
    return (sums / np.bincount(voxels)[:, None]).astype(points.dtype)


def sample(points: np.ndarray, settings: Settings, salt: int = 0) -> np.ndarray:
    """The network's points, in an order that is random in space but does not depend on the file's.

    Files are often sorted in space, which would bias a ball query that takes the first hits.
    """
    if settings.voxel:
        points = thin(points, settings.voxel)
    cells = np.floor(points[:, :3] / (settings.voxel or 1e-5)).astype(np.int64).view(np.uint64)
    keys = cells @ np.array(
        [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64
    ) + np.uint64(salt)
    keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0xD6E8FEB86659FD93)
    # np.resize repeats the points of a scan that has too few.
    return points[np.resize(np.argsort(keys), settings.points or max(len(points), 4))]


def level(
    points: np.ndarray,
    settings: Settings,
    up: str | None = None,
    units: str | float | None = None,
    judge: Callable[[Frame], float] | None = None,
) -> Frame:
    """The level frame, in the network's units, of a scan. Only models of rooms infer anything."""
    if not settings.indoors:
        up, units = up or settings.up, units or "m"
    middle = np.median(points[:: len(points) // 1000 + 1, :3], axis=0).astype(np.float64)

    def frame(found: Levelling) -> Frame:
        # An origin near the points keeps float32 precise in a map projection's coordinates.
        # Rounded, it does not depend on their order.
        scale = found.units * settings.scale
        return Frame(np.round(middle * scale / 100) * 100 / scale, found.level_from_scan, scale)

    return frame(level_room(points[:, :3], up, units, (lambda found: judge(frame(found))) if judge else None))


def network_columns(cloud: Cloud, settings: Settings) -> np.ndarray:
    """(N, 3) points, or (N, 6) with colours around zero for a network that takes them."""
    if not settings.colour:
        return cloud.points
    if cloud.colors is None:
        raise InputError("the model needs colours, and the scan has none. Export it with them.")
    return np.hstack([cloud.points, cloud.colors / np.float32(255) - 0.5])
