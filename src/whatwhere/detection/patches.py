"""The compact encoder's input: a fixed description of the surface around each centre."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

_SIDE = 5
_GRID = _SIDE**3
PATCH_WIDTH = _GRID + 27


def describe_patches(
    points: np.ndarray, centres: np.ndarray, groups: np.ndarray, radius: float
) -> np.ndarray:
    """(M, PATCH_WIDTH): a 5×5×5 density grid, moments, extents and height of each ball of points.

    A linear layer on the grid is a 3D convolution, at a fraction of the cost of a network on every pair.
    """
    features = np.zeros((len(centres), PATCH_WIDTH), np.float32)
    _describe(points, centres, groups, radius, features)
    return features


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _describe(
    points: np.ndarray, centres: np.ndarray, groups: np.ndarray, radius: float, out: np.ndarray
) -> None:
    middle = (_SIDE - 1) / 2
    for m in range(len(centres)):
        row, count = out[m], 0
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        low_x = low_y = low_z = high_x = high_y = high_z = 0.0
        for k in range(groups.shape[1]):
            i = groups[m, k]
            if k and i == groups[m, 0]:
                break
            count += 1
            x = (points[i, 0] - centres[m, 0]) / radius
            y = (points[i, 1] - centres[m, 1]) / radius
            z = (points[i, 2] - centres[m, 2]) / radius
            sx, sy, sz, xx, yy, zz = sx + x, sy + y, sz + z, xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
            low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
            high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
            u = min(max(2.7 * x + middle, 0.0), _SIDE - 1.001)
            v = min(max(2.7 * y + middle, 0.0), _SIDE - 1.001)
            w = min(max(2.7 * z + middle, 0.0), _SIDE - 1.001)
            cell = (int(u) * _SIDE + int(v)) * _SIDE + int(w)
            u, v, w = u - int(u), v - int(v), w - int(w)
            for step, share in (
                (0, (1 - u) * (1 - v)),
                (_SIDE, (1 - u) * v),
                (_SIDE**2, u * (1 - v)),
                (_SIDE**2 + _SIDE, u * v),
            ):
                row[cell + step] += share * (1 - w)
                row[cell + step + 1] += share * w
        weight = np.float32(12 / count)
        for cell in range(_GRID):
            row[cell] = np.sqrt(row[cell] * weight)
        sx, sy, sz = sx / count, sy / count, sz / count
        xx, yy, zz = xx / count - sx * sx + 1e-3, yy / count - sy * sy + 1e-3, zz / count - sz * sz + 1e-3
        xy, xz, yz = xy / count - sx * sy, xz / count - sx * sz, yz / count - sy * sz
        # On a surface, the covariance's adjugate over its trace is the normal's outer product.
        ax, ay, az = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        axy, axz, ayz = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        trace, height = ax + ay + az, centres[m, 2]
        thickness = 0.25 * math.log(max((xx * ax + xy * axy + xz * axz) / trace, 1e-5)) + 1.3
        values = (
            *(3 * sx, 3 * sy, 3 * sz, low_x, low_y, low_z, high_x, high_y, high_z),
            *(ax / trace, ay / trace, az / trace, 2 * axy / trace, 2 * axz / trace, 2 * ayz / trace),
            *(2 * math.sqrt(xx), 2 * math.sqrt(yy), 2 * math.sqrt(zz), 2 * thickness, count / 48),
            *(min(1.0 * height, 4.0), math.exp(-10.0 * abs(height)), math.exp(-3.0 * abs(height))),
            *(math.sin(3.0 * height), math.cos(3.0 * height), math.sin(7.0 * height), math.cos(7.0 * height)),
        )
        for k in range(len(values)):
            row[_GRID + k] = values[k]
