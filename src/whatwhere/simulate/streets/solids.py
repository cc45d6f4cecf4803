"""What a town is made of, and where rays meet it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import njit

PLAIN, FACADE, FOLIAGE, LAMP, CAR = range(5)
"""Materials. Foliage and lamps are ellipsoids, and the others are boxes."""
SKY, GROUND = -2, -1
Colour = tuple[float, float, float]


class Solid(NamedTuple):
    """In metres and radians. The kernels take these as the rows of an array."""

    x: float
    y: float
    z: float
    half_length: float
    half_width: float
    half_height: float
    material: int = PLAIN
    red: float = 0.5
    green: float = 0.5
    blue: float = 0.5
    roof: float = 0.0
    """The slope by which the top falls from a ridge along its length."""
    style: float = 0.0
    """From 0 to 1: chooses a facade's windows and shop front."""
    yaw: float = 0.0


X, Y, Z, LENGTH, WIDTH, HEIGHT, MATERIAL, RED, GREEN, BLUE, ROOF, STYLE, YAW = range(len(Solid._fields))


@njit(nogil=True, cache=True, error_model="numpy")
def cast(
    solids: np.ndarray, origin: np.ndarray, azimuths: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For (W, H) rays, the level distance to the first surface and its solid's row, or SKY or GROUND.

    The rays of a column share an azimuth, so a solid that one of them cannot meet is skipped for all.
    """
    distances, owners = np.full(slopes.shape, np.inf), np.full(slopes.shape, SKY, np.int32)
    for column in range(slopes.shape[0]):
        for row in range(slopes.shape[1]):
            if slopes[column, row] < 0:
                distances[column, row], owners[column, row] = -origin[2] / slopes[column, row], GROUND
    for number, solid in enumerate(solids):
        x, y = to_solid(solid, origin[0] - solid[X], origin[1] - solid[Y])
        z = origin[2] - solid[Z]
        for column, azimuth in enumerate(azimuths):
            dx, dy = math.cos(azimuth - solid[YAW]), math.sin(azimuth - solid[YAW])
            enter, leave = _slab(x, dx, solid[LENGTH], 0.0, np.inf)
            enter, leave = _slab(y, dy, solid[WIDTH], enter, leave)
            if enter >= leave:
                continue
            for row in range(slopes.shape[1]):
                if enter >= distances[column, row]:
                    continue
                dz = slopes[column, row]
                near, far = _slab(z, dz, solid[HEIGHT], enter, leave)
                if near < far and solid[MATERIAL] in (FOLIAGE, LAMP):
                    near, far = _ellipsoid(solid, x, y, z, dx, dy, dz)
                elif near < far and solid[ROOF]:
                    for fall in (solid[ROOF], -solid[ROOF]):
                        near, far = _below(z + fall * y - solid[HEIGHT], dz + fall * dy, near, far)
                if 0 < near < far and near < distances[column, row]:
                    distances[column, row], owners[column, row] = near, number
    return distances, owners


@njit(nogil=True, cache=True, inline="always")
def to_solid(solid: np.ndarray, x: float, y: float) -> tuple[float, float]:
    """A level vector in the solid's own axes."""
    cos, sin = math.cos(solid[YAW]), math.sin(solid[YAW])
    return cos * x + sin * y, cos * y - sin * x


@njit(nogil=True, cache=True, error_model="numpy", inline="always")
def _slab(start: float, step: float, half: float, near: float, far: float) -> tuple[float, float]:
    first, second = (-half - start) / step, (half - start) / step
    return max(near, min(first, second)), min(far, max(first, second))


@njit(nogil=True, cache=True, error_model="numpy", inline="always")
def _below(start: float, step: float, near: float, far: float) -> tuple[float, float]:
    """The part of a span over which `start + distance * step` is negative."""
    return (near, min(far, -start / step)) if step >= 0 else (max(near, -start / step), far)


@njit(nogil=True, cache=True, error_model="numpy")
def _ellipsoid(
    solid: np.ndarray, x: float, y: float, z: float, dx: float, dy: float, dz: float
) -> tuple[float, float]:
    x, y, z = x / solid[LENGTH], y / solid[WIDTH], z / solid[HEIGHT]
    dx, dy, dz = dx / solid[LENGTH], dy / solid[WIDTH], dz / solid[HEIGHT]
    square, middle = dx * dx + dy * dy + dz * dz, -(x * dx + y * dy + z * dz)
    half = math.sqrt(max(middle * middle - square * (x * x + y * y + z * z - 1), 0.0))
    return (middle - half) / square, (middle + half) / square
