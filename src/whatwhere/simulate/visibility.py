"""Which surface points a sensor sees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from whatwhere.simulate.surfaces import SPACING

_COLUMNS, _ROWS = 288, 132
_PIXEL = 2 * math.pi / _COLUMNS


class View(NamedTuple):
    """A sweep of a sensor from one standpoint. Angles are in radians."""

    x: float
    y: float
    z: float
    heading: float = 0.0
    span: float = 2 * math.pi
    lowest: float = -1.4
    highest: float = 1.4
    wobble: float = 0.0
    """How much the lowest and highest elevations vary over the sweep."""
    reach: float = 30.0
    grazing: float = 0.1
    """Smallest cosine of incidence that gives a return."""


def visible(points: np.ndarray, normals: np.ndarray, views: Sequence[View]) -> np.ndarray:
    """Mask of the (N, 3) float32 points that at least one of the views sees."""
    seen = np.zeros(len(points), np.bool_)
    x, y, z = np.ascontiguousarray(points.T)
    nx, ny, nz = np.ascontiguousarray(normals.T)
    scratch = np.empty((4, len(points)), np.float32)
    for view in views:
        settings = np.array(view, np.float32)
        _project(x, y, z, nx, ny, nz, settings, scratch[0], scratch[1], scratch[2], scratch[3])
        _mark_nearest(settings, scratch[0], scratch[1], scratch[2], scratch[3], seen)
    return seen


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy", inline="always")
def _angle(y: float, x: float) -> float:
    """atan2 to a quarter of a degree, in a form that vectorises."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-9)
    angle = ratio * (math.pi / 4 + 0.273 * (1 - ratio))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = math.pi - angle if x < 0 else angle
    return -angle if y < 0 else angle


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _project(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    nx: np.ndarray,
    ny: np.ndarray,
    nz: np.ndarray,
    view: np.ndarray,
    azimuth: np.ndarray,
    elevation: np.ndarray,
    distance: np.ndarray,
    incidence: np.ndarray,
) -> None:
    at_x, at_y, at_z, cos, sin = view[0], view[1], view[2], np.cos(view[3]), np.sin(view[3])
    for i in range(len(x)):
        dx, dy, dz = x[i] - at_x, y[i] - at_y, z[i] - at_z
        level = np.sqrt(dx * dx + dy * dy)
        length = np.sqrt(level * level + dz * dz) + np.float32(1e-6)
        azimuth[i] = _angle(dy * cos - dx * sin, dx * cos + dy * sin)
        elevation[i] = _angle(dz, level)
        distance[i] = length
        incidence[i] = -(dx * nx[i] + dy * ny[i] + dz * nz[i]) / length


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _mark_nearest(
    view: np.ndarray,
    azimuth: np.ndarray,
    elevation: np.ndarray,
    distance: np.ndarray,
    incidence: np.ndarray,
    seen: np.ndarray,
) -> None:
    span, lowest, highest, wobble, reach, grazing = view[4:]
    depths = np.full((_ROWS, _COLUMNS), np.float32(1e9))
    limits = np.empty((_COLUMNS, 3))
    for column in range(_COLUMNS):
        phase = column * _PIXEL + 7 * view[0] + 11 * view[1]
        limits[column, 0] = lowest + wobble * math.sin(2.3 * phase)
        limits[column, 1] = highest + wobble * (math.sin(1.7 * phase + 1) + 0.4 * math.sin(5.1 * phase))
        limits[column, 2] = reach * (1 + 0.5 * wobble * math.sin(4.3 * phase))
    candidates, count = np.empty(len(seen), np.int32), 0
    for i in range(len(seen)):
        if 2 * abs(azimuth[i]) > span or distance[i] > 1.2 * reach or distance[i] < 0.25:
            continue
        u, v = (azimuth[i] + math.pi) / _PIXEL, elevation[i] / _PIXEL + _ROWS / 2
        # A near point stands for a patch of surface that covers several pixels.
        radius = max(0.7 * SPACING / _PIXEL / distance[i] - 0.4, 0.0)
        for row in range(max(int(v - radius), 0), min(int(v + radius) + 1, _ROWS)):
            for column in range(max(int(u - radius), 0), min(int(u + radius) + 1, _COLUMNS)):
                depths[row, column] = min(depths[row, column], distance[i])
        candidates[count] = i
        count += incidence[i] > grazing and not seen[i]
    for i in candidates[:count]:
        column = min(int((azimuth[i] + math.pi) / _PIXEL), _COLUMNS - 1)
        row = min(max(int(elevation[i] / _PIXEL + _ROWS / 2), 0), _ROWS - 1)
        if limits[column, 0] < elevation[i] < limits[column, 1] and distance[i] < limits[column, 2]:
            # A slanted surface recedes within one pixel, and must not hide itself.
            slope = math.sqrt(max(1 - incidence[i] ** 2, 0.0)) / incidence[i]
            slack = 0.02 + 1.1 * max(_PIXEL * distance[i], SPACING) * slope
            seen[i] = distance[i] < depths[row, column] + slack
