"""A spinning LiDAR and a forward camera, both level and at the same point."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from whatwhere.simulate.streets import solids as s
from whatwhere.simulate.streets.town import KERB

MOUNT = 1.8
"""Metres above the ground."""
IMAGE_SIZE, FOCAL_LENGTH = (320, 240), 180.0
_BEAMS, _FIRINGS, _RANGE = np.tan(np.radians(np.linspace(-15, 22, 32))), 400, 60.0
_SIGHT = 110.0


class Light(NamedTuple):
    night: float
    """1 or 0."""
    sun: float
    """The azimuth."""
    clear: float
    """From 0, overcast, to 1."""
    evening: float
    """Chooses the windows that are lit."""


def scan(solids: np.ndarray, x: float, y: float, heading: float, rng: np.random.Generator) -> np.ndarray:
    """(N, 3) float32 metres: x forward, y left, z up."""
    azimuths = (np.arange(_FIRINGS) + rng.random()) * 2 * math.pi / _FIRINGS
    slopes, solids = np.tile(_BEAMS, (_FIRINGS, 1)), solids[_gaps(solids, x, y) < _RANGE + 15]
    distances, owners = s.cast(solids, np.array([x, y, MOUNT]), azimuths + heading, slopes)
    leafy = (owners >= 0) & (solids[owners.clip(0), s.MATERIAL] == s.FOLIAGE)
    distances += rng.normal(0, 0.02, slopes.shape) + leafy * rng.exponential(0.5, slopes.shape)
    columns, rows = np.nonzero((distances < _RANGE) & (rng.random(slopes.shape) > 0.03))
    rays = np.column_stack([np.cos(azimuths)[columns], np.sin(azimuths)[columns], _BEAMS[rows]])
    return (rays * distances[columns, rows, None]).astype(np.float32)


def photograph(
    solids: np.ndarray, x: float, y: float, heading: float, light: Light, rng: np.random.Generator
) -> np.ndarray:
    """(240, 320, 3) uint8 RGB."""
    right, down = ((np.arange(size) + 0.5 - size / 2) / FOCAL_LENGTH for size in IMAGE_SIZE)
    azimuths, slopes = heading - np.arctan(right), -down / np.hypot(1, right)[:, None]
    gaps, origin = _gaps(solids, x, y), np.array([x, y, MOUNT])
    lamps = solids[(solids[:, s.MATERIAL] == s.LAMP) & (gaps < 50), :3]
    solids = solids[np.argsort(gaps)[: np.sum(gaps < _SIGHT)]]
    distances, owners = s.cast(solids, origin, azimuths, slopes)
    image = _shade(solids, lamps, origin, heading, azimuths, slopes, distances, owners, light)
    image *= np.float32(255 * rng.uniform(0.85, 1.15))
    image += np.float32(6 if light.night else 1.5) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    return image.clip(0, 255).astype(np.uint8)


def _gaps(solids: np.ndarray, x: float, y: float) -> np.ndarray:
    return np.hypot(solids[:, s.X] - x, solids[:, s.Y] - y)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _shade(
    solids: np.ndarray,
    lamps: np.ndarray,
    origin: np.ndarray,
    heading: float,
    azimuths: np.ndarray,
    slopes: np.ndarray,
    distances: np.ndarray,
    owners: np.ndarray,
    light: Light,
) -> np.ndarray:
    image = np.empty((slopes.shape[1], slopes.shape[0], 3), np.float32)
    suns = np.cos(light.sun - solids[:, s.YAW]), np.sin(light.sun - solids[:, s.YAW])
    for column, azimuth in enumerate(azimuths):
        dx, dy, across = math.cos(azimuth), math.sin(azimuth), math.sin(azimuth - heading)
        for row in range(slopes.shape[1]):
            owner, far, slope = owners[column, row], distances[column, row], slopes[column, row]
            if owner == s.SKY:
                blue = light.clear * min(0.3 + slope, 0.8)
                sky = (0.03, 0.03, 0.05) if light.night else (0.88 - 0.6 * blue, 0.9 - 0.3 * blue, 0.93)
                image[row, column, 0], image[row, column, 1], image[row, column, 2] = sky
                continue
            x, y, z = origin[0] + far * dx, origin[1] + far * dy, origin[2] + far * slope
            glow, sunlit = 0.0, 0.7
            if owner == s.GROUND:
                grey = (0.3 if abs(far * across) < KERB else 0.45) + 0.04 * _noise(2 * x, 2 * y, 0)
                colour = (grey, grey, grey)
            else:
                colour, glow, normal_x, normal_y = _surface(solids[owner], x, y, z, light.evening)
                sunlit = max(normal_x * suns[0][owner] + normal_y * suns[1][owner], 0.0)
            if light.night:
                lit = 0.05 + 25 / (far * far + 40) * max(1 - 6 * across * across, 0.0) * (z < 2.5)
                for lamp in range(len(lamps)):
                    lit += 12 / ((lamps[lamp, 0] - x) ** 2 + (lamps[lamp, 1] - y) ** 2 + (6 - z) ** 2 + 9)
                for channel, tint in enumerate((1.0, 0.8, 0.5)):
                    image[row, column, channel] = tint * (lit * colour[channel] + glow)
            else:
                lit, haze = 0.85 + light.clear * (0.6 * sunlit - 0.25), min(far / 350, 0.5)
                for channel in range(3):
                    image[row, column, channel] = (1 - haze) * lit * colour[channel] + 0.85 * haze
    return image


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy", inline="always")
def _surface(
    solid: np.ndarray, x: float, y: float, z: float, evening: float
) -> tuple[s.Colour, float, float, float]:
    """The colour at a point, its glow by night, and the level part of its normal in the solid's axes."""
    x, y = s.to_solid(solid, x - solid[s.X], y - solid[s.Y])
    red, green, blue, style = solid[s.RED], solid[s.GREEN], solid[s.BLUE], solid[s.STYLE]
    material, end = solid[s.MATERIAL], abs(x) > solid[s.LENGTH] - 1e-3
    top = not end and abs(y) < solid[s.WIDTH] - 1e-3
    along, normal = (y, (np.sign(x), 0.0)) if end else (x, (0.0, np.sign(y)))
    shade, glow = 1.0, 2.0 if material == s.LAMP else 0.0
    if material == s.FOLIAGE:
        shade, normal = 0.6 + 0.8 * _noise(3 * x, 3 * y, 3 * z), (x / solid[s.LENGTH], y / solid[s.WIDTH])
    elif material == s.CAR and not top and z < 1.4:
        red, green, blue = 0.1, 0.12, 0.15
    elif material == s.FACADE and top:
        red, green, blue = 0.25 + 0.3 * _trait(style, 0), 0.22, 0.22
    elif material == s.FACADE:
        bay, storey = along / (1.8 + 2.2 * _trait(style, 1)), z / (2.8 + _trait(style, 2))
        glazed = abs(bay % 1 - 0.5) < 0.15 + 0.27 * _trait(style, 3)
        if _trait(style, 4) < 0.4 and 2.4 < z < 3.3:  # a shop's sign
            red, green, blue = _trait(style, 5), _trait(style, 6), _trait(style, 7)
            shade, glow = 1 - 0.6 * (_noise(3 * along, 3 * z, 0) > 0.7), 0.25
        elif glazed and abs(storey % 1 - 0.55) < 0.17 + 0.15 * _trait(style, 8):
            red, green, blue, shade = 0.12, 0.16, 0.22, 0.5 + 2 * _trait(style, 9)
            glow = 0.75 * (_noise(bay, storey, 1e4 * (style + evening)) < 0.25)
        elif _trait(style, 10) < 0.5 and storey % 1 < 0.1:
            shade = 0.6 + 1.6 * _trait(style, 10)
        else:
            shade = 1 - 0.25 * _trait(style, 11) * _noise(2 * along, 5 * z, 0)
    return (shade * red, shade * green, shade * blue), glow, normal[0], normal[1]


@njit(nogil=True, cache=True, inline="always")
def _noise(x: float, y: float, z: float) -> float:
    """From 0 to 1, and constant within each unit cube."""
    mixed = (math.floor(x) * 73856093 ^ math.floor(y) * 19349663 ^ math.floor(z) * 83492791) & 0x7FFFFFFF
    return ((mixed ^ mixed >> 13) * 1274126177 >> 16 & 1023) / 1024


@njit(nogil=True, cache=True, inline="always")
def _trait(style: float, number: int) -> float:
    return _noise(1e6 * style, number, 0)
