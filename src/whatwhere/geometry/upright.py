"""Upright boxes as (N, 7) arrays: true centre x, y, z, full length, width, height, counter-clockwise yaw."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry.checks import as_points, as_rows

# Columns of the kernels' rows, after the centre and the half sizes.
_COS, _SIN, _REACH = 6, 7, 8


def box_iou(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """(N, M) float64 intersection over union of volumes. A box without volume overlaps nothing."""
    first, second = _prepare(a, "a"), _prepare(b, "b")
    overlaps = np.empty((len(first), len(second)))
    _all_pairs(first, second, _polygons(), overlaps)
    return overlaps


def non_maximum_suppression(
    boxes: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    groups: ArrayLike | None = None,
    min_score: float = -math.inf,
) -> np.ndarray:
    """(N,) int64: for each box, the kept box that absorbed it, or itself if it is kept.

    From the highest score down, the earlier box first on a tie, a kept box absorbs every remaining one of
    its group whose IoU with it is above `threshold`. One below `min_score` absorbs none, which saves time.
    """
    rows = _prepare(boxes, "boxes")
    values = _one_per_box(scores, len(rows), "scores").astype(np.float64)
    if np.isnan(values).any():
        raise InputError("scores has NaN; remove those boxes")
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold must be between 0 and 1, got {threshold!r}")
    kinds = np.zeros(len(rows), np.int64)
    if groups is not None:
        kinds[:] = np.unique(_one_per_box(groups, len(rows), "groups"), return_inverse=True)[1]
    strong = values >= min_score
    order = np.lexsort((np.where(strong, -values, np.inf), kinds))
    keepers = np.full(len(rows), -1, np.int64)
    _suppress(rows.take(order, 0), kinds[order], strong[order], float(threshold), _polygons(), keepers)
    result = np.empty_like(keepers)
    result[order] = order[keepers]
    return result


def points_in_boxes(points: ArrayLike, boxes: ArrayLike, margin: float = 0.0) -> np.ndarray:
    """(boxes, points) bool: whether each point lies in or on each box grown by `margin` on every side."""
    xyz, rows = np.array(as_points(points).T, np.float64, order="C"), _prepare(boxes, "boxes")
    if not math.isfinite(margin):
        raise InputError(f"margin must be a finite number, got {margin!r}")
    rows[:, 3:6] += margin
    inside = np.empty((len(rows), xyz.shape[1]), np.bool_)
    _contain(xyz, rows, inside)
    return inside


def box_hulls(boxes: ArrayLike) -> np.ndarray:
    """(N, 7): the smallest box with no yaw around each box."""
    hulls = as_rows(boxes, 7, "boxes").copy()
    cos, sin = np.abs(np.cos(hulls[:, 6:])), np.abs(np.sin(hulls[:, 6:]))
    hulls[:, 3:5] = cos * hulls[:, [3, 4]] + sin * hulls[:, [4, 3]]
    hulls[:, 6] = 0
    return hulls


def _prepare(boxes: ArrayLike, name: str) -> np.ndarray:
    array = as_rows(boxes, 7, name).astype(np.float64)
    half, yaw = array[:, 3:6] / 2, array[:, 6]
    columns = [array[:, :3], half, np.cos(yaw), np.sin(yaw), np.hypot(half[:, 0], half[:, 1])]
    return np.ascontiguousarray(np.column_stack(columns))


def _one_per_box(values: ArrayLike, boxes: int, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (boxes,):
        raise InputError(f"{name} must have shape ({boxes},), one for each box, got {array.shape}")
    return array


def _polygons() -> np.ndarray:
    """Room for a polygon before and after a cut. Even with rounding, a cut at most doubles the corners."""
    return np.empty((2, 64, 2))


@njit(nogil=True, cache=True, inline="always")
def _may_touch(a: np.ndarray, i: int, b: np.ndarray, j: int) -> bool:
    dx, dy, reach = b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], a[i, _REACH] + b[j, _REACH]
    return dx * dx + dy * dy < reach * reach


@njit(nogil=True, cache=True, error_model="numpy")
def _iou(a: np.ndarray, i: int, b: np.ndarray, j: int, polygons: np.ndarray) -> float:
    """Cut b's footprint by the four sides of a's, in a's frame (Sutherland–Hodgman)."""
    dx, dy, dz = b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], b[j, 2] - a[i, 2]
    height = min(a[i, 5], dz + b[j, 5]) - max(-a[i, 5], dz - b[j, 5])
    if min(height, a[i, 3], a[i, 4], b[j, 3], b[j, 4]) <= 0:
        return 0.0
    x, y = a[i, _COS] * dx + a[i, _SIN] * dy, a[i, _COS] * dy - a[i, _SIN] * dx
    sin = a[i, _COS] * b[j, _SIN] - a[i, _SIN] * b[j, _COS]
    cos = a[i, _COS] * b[j, _COS] + a[i, _SIN] * b[j, _SIN]
    u, v = b[j, 3], b[j, 4]
    for corner in range(4):
        polygons[0, corner, 0], polygons[0, corner, 1] = x + cos * u - sin * v, y + sin * u + cos * v
        u, v = (u, -v) if corner & 1 else (-u, v)
    corners = 4
    for side in range(4):
        # Each cut is along x = limit, and turns the polygon by a quarter for the next.
        old, new, limit, kept = side & 1, 1 - (side & 1), a[i, 3 + (side & 1)], 0
        px, py = polygons[old, corners - 1, 0], polygons[old, corners - 1, 1]
        for corner in range(corners):
            qx, qy = polygons[old, corner, 0], polygons[old, corner, 1]
            if (px <= limit) != (qx <= limit):
                polygons[new, kept, 0] = py + (qy - py) * (limit - px) / (qx - px)
                polygons[new, kept, 1] = -limit
                kept += 1
            if qx <= limit:
                polygons[new, kept, 0], polygons[new, kept, 1] = qy, -qx
                kept += 1
            px, py = qx, qy
        if kept < 3:
            return 0.0
        corners = kept
    area = 0.0
    for corner in range(corners):
        before = corner - 1 if corner else corners - 1
        area += (
            polygons[0, before, 0] * polygons[0, corner, 1] - polygons[0, before, 1] * polygons[0, corner, 0]
        )
    shared = abs(area) / 2 * height
    overlap = shared / (8 * (a[i, 3] * a[i, 4] * a[i, 5] + b[j, 3] * b[j, 4] * b[j, 5]) - shared)
    # Identical boxes must meet a threshold of 1 in spite of rounding.
    return 1.0 if overlap > 1 - 1e-12 else overlap


@njit(nogil=True, cache=True)
def _all_pairs(a: np.ndarray, b: np.ndarray, polygons: np.ndarray, overlaps: np.ndarray) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            overlaps[i, j] = _iou(a, i, b, j, polygons) if _may_touch(a, i, b, j) else 0.0


@njit(nogil=True, cache=True)
def _suppress(
    rows: np.ndarray,
    kinds: np.ndarray,
    strong: np.ndarray,
    threshold: float,
    polygons: np.ndarray,
    keepers: np.ndarray,
) -> None:
    for i in range(len(rows)):
        if keepers[i] >= 0:
            continue
        keepers[i] = i
        for j in range(i + 1, len(rows) if strong[i] else 0):
            if kinds[j] != kinds[i]:
                break
            if (
                keepers[j] < 0
                and _may_touch(rows, i, rows, j)
                and _iou(rows, i, rows, j, polygons) > threshold
            ):
                keepers[j] = i


@njit(nogil=True, cache=True)
def _contain(xyz: np.ndarray, rows: np.ndarray, inside: np.ndarray) -> None:
    for i in range(len(rows)):
        x, y, z, cos, sin = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, _COS], rows[i, _SIN]
        length, width, height = rows[i, 3], rows[i, 4], rows[i, 5]
        for j in range(xyz.shape[1]):
            dx, dy = xyz[0, j] - x, xyz[1, j] - y
            in_footprint = (abs(cos * dx + sin * dy) <= length) & (abs(cos * dy - sin * dx) <= width)
            inside[i, j] = in_footprint & (abs(xyz[2, j] - z) <= height)
