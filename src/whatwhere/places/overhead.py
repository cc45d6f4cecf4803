"""A cloud seen from above: a key that ignores turns and shifts, and the planar motion between two clouds.

The magnitude of an image's Fourier transform ignores shifts and turns with the image, so it gives the yaw
up to a half turn. Cross-correlation of the turned images then gives the shift.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numba import njit
from scipy import fft, sparse

from whatwhere.geometry.poses import planar

SIDE = 128
CELLS_PER_REACH = 32
_RINGS, _ANGLES, _HARMONICS = 24, 90, 16
_LAYERS = 64
_TALLNESS = 0.6  # Below 1, so that one high wall does not outweigh all else.


def reach(points: np.ndarray) -> float:
    """The horizontal distance within which nine in ten of (N, 3) points lie: the scale of a scan."""
    squares = points[:, 0] ** 2 + points[:, 1] ** 2
    rank = len(points) * 9 // 10
    return float(np.sqrt(np.partition(squares, rank)[rank]))


class Overhead:
    """How many voxels stand over each cell, for (N, 3) float32 points with z up."""

    def __init__(self, points: np.ndarray, cell: float) -> None:
        self.cell = cell
        self._columns = _columns(points, cell)
        self.spectrum = self._spectrum(0.0)

    @cached_property
    def harmonics(self) -> np.ndarray:
        """(rings, angles / 2 + 1): each ring of the spectrum's magnitude, transformed along its angle."""
        rings = np.sqrt(_POLAR @ np.abs(self.spectrum).ravel()).reshape(_RINGS, _ANGLES)
        rings = rings / (rings.mean(axis=1, keepdims=True) + 1e-12) - 1
        return fft.rfft(rings)

    def key(self) -> np.ndarray:
        """A unit vector. Products of two rings' harmonics keep a relative phase that no turn changes."""
        low = self.harmonics[:, 1 : _HARMONICS + 1]
        pairs = np.concatenate([(low[gap:] * low[:-gap].conj()).ravel() for gap in (1, 4)])
        pairs /= np.sqrt(np.abs(pairs)) + 1e-12
        sizes = np.abs(low)
        key = np.concatenate([2 * (sizes - sizes.mean(axis=0)).ravel(), pairs.real, pairs.imag])
        return key / (np.linalg.norm(key) + 1e-12)

    def yaws(self, places: Sequence[Overhead], count: int) -> list[tuple[float, int, int]]:
        """The likeliest turns onto each place, as a correlation, whole degrees below 180, and its number."""
        mine, theirs = self.harmonics, np.array([place.harmonics for place in places])
        curves = fft.irfft((theirs * mine.conj()).sum(axis=1), 180)
        curves *= 90 / (np.linalg.norm(mine) * np.linalg.norm(theirs, axis=(1, 2))[:, None] + 1e-12)
        curves[(curves < np.roll(curves, 1, axis=1)) | (curves < np.roll(curves, -1, axis=1))] = -np.inf
        peaks = np.argsort(-curves)[:, :count].tolist()
        turns = ((float(curves[number, yaw]), yaw, number) for number, row in enumerate(peaks) for yaw in row)
        return [turn for turn in turns if turn[0] > -np.inf]

    def motions(self, places: Sequence[Overhead], degrees: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """At each yaw and its opposite: (P, 2) best correlations, and (P, 2, 4, 4) `place_from_self`."""
        turned = {yaw: self._spectrum(np.radians(yaw)) for yaw in set(degrees)}
        correlations, peaks = np.empty((len(places), 2)), np.empty((len(places), 2), np.int64)
        for number, (place, yaw) in enumerate(zip(places, degrees, strict=True)):
            # A half turn about the image's centre conjugates its spectrum.
            products = np.array([turned[yaw].conj(), turned[yaw]]) * place.spectrum
            surfaces = fft.irfft2(products, overwrite_x=True).reshape(2, -1)
            peaks[number] = surfaces.argmax(axis=1)
            correlations[number] = surfaces[(0, 1), peaks[number]]
        x, y = ((index + SIDE // 2) % SIDE - SIDE // 2 for index in np.divmod(peaks, SIDE))
        shifts = self.cell * np.stack([x, y, np.zeros_like(x)], axis=-1)
        return correlations, planar(np.radians(np.add.outer(degrees, (0, 180))), shifts)

    def _spectrum(self, yaw: float) -> np.ndarray:
        """Band-passed, which removes the ground, and scaled so that an image correlates with itself by 1."""
        spectrum = fft.rfft2(_draw(self._columns, yaw)) * _BAND
        energy = 2 * np.vdot(spectrum, spectrum).real - np.vdot(spectrum[:, 0], spectrum[:, 0]).real
        return spectrum * np.float32(SIDE / np.sqrt(energy + 1e-12))


@njit(nogil=True, cache=True)
def _columns(points: np.ndarray, cell: float) -> np.ndarray:
    """(M, 3): x and y in cells, and a weight that grows with the occupied voxels above that spot."""
    layers = np.zeros((SIDE, SIDE), np.uint64)
    sums = np.zeros((SIDE, SIDE, 4), np.float32)
    occupied, total = np.empty(len(points), np.int64), 0
    for point in range(len(points)):
        x, y, z = points[point, 0] / cell, points[point, 1] / cell, points[point, 2] / cell
        if x * x + y * y >= (SIDE // 2 - 2) ** 2:
            continue
        row, column = int(x + SIDE // 2), int(y + SIDE // 2)
        bit = np.uint64(1) << np.uint64(int(np.floor(z)) % _LAYERS)
        if layers[row, column] == 0:
            occupied[total] = row * SIDE + column
            total += 1
        sums[row, column, 0] += x
        sums[row, column, 1] += y
        sums[row, column, 2] += 1
        sums[row, column, 3] += (layers[row, column] & bit) == 0
        layers[row, column] |= bit
    columns = np.empty((total, 3), np.float32)
    for index in range(total):
        x, y, count, voxels = sums[occupied[index] // SIDE, occupied[index] % SIDE]
        columns[index] = x / count, y / count, np.float32(voxels**_TALLNESS)
    return columns


@njit(nogil=True, cache=True)
def _draw(columns: np.ndarray, yaw: float) -> np.ndarray:
    """The sensor is at pixel 0, 0 and the image wraps around, as the Fourier transform takes it."""
    image = np.zeros((SIDE, SIDE), np.float32)
    cos, sin = np.cos(yaw), np.sin(yaw)
    for index in range(len(columns)):
        x, y, weight = columns[index]
        u, v = cos * x - sin * y + SIDE, sin * x + cos * y + SIDE
        row, column = int(u), int(v)
        down, right = u - row, v - column
        image[row % SIDE, column % SIDE] += weight * (1 - down) * (1 - right)
        image[row % SIDE, (column + 1) % SIDE] += weight * (1 - down) * right
        image[(row + 1) % SIDE, column % SIDE] += weight * down * (1 - right)
        image[(row + 1) % SIDE, (column + 1) % SIDE] += weight * down * right
    return image


def _band(fine: float = 0.6, coarse: float = 2.5) -> np.ndarray:
    """A difference of Gaussians of these widths in cells."""
    squares = 2 * np.pi**2 * (fft.fftfreq(SIDE)[:, None] ** 2 + fft.rfftfreq(SIDE) ** 2)
    return (np.exp(-squares * fine**2) - np.exp(-squares * coarse**2)).astype(np.float32)


def _polar(low: float = 4, high: float = 52) -> sparse.csr_array:
    """Averages the half spectrum over each cell of a polar grid."""
    radii = np.linspace(low, high, 3 * _RINGS).reshape(_RINGS, 1, 3)
    angles = (np.arange(_ANGLES) * np.pi / _ANGLES)[:, None]
    u, v = radii * np.cos(angles), radii * np.sin(angles)
    cells = np.broadcast_to(np.arange(_RINGS * _ANGLES).reshape(_RINGS, _ANGLES, 1), u.shape)
    corners = [(np.floor(u) + down, np.floor(v) + right) for down in (0, 1) for right in (0, 1)]
    weights = [(1 - abs(u - row)) * (1 - abs(v - column)) for row, column in corners]
    bins = [row % SIDE * (SIDE // 2 + 1) + column for row, column in corners]
    entries = (np.ravel([cells] * 4), np.ravel(bins).astype(int))
    shape = (_RINGS * _ANGLES, SIDE * (SIDE // 2 + 1))
    return sparse.csr_array((np.ravel(weights).astype(np.float32), entries), shape)


_BAND, _POLAR = _band(), _polar()
