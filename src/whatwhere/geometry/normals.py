"""The planes through small patches of points."""

from __future__ import annotations

import math

import numpy as np
from numba import njit


def fit_planes(points: np.ndarray, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (M, K) rows of (N, 3) float64 points: (M, 3) unit normals of either sign, and (M,) roughness.

    Roughness is about the share of a patch's variance that lies along its normal.
    """
    normals, roughness = np.empty((len(patches), 3)), np.empty(len(patches))
    _fit(points, patches, normals, roughness)
    return normals, roughness


@njit(nogil=True, cache=True, error_model="numpy")
def eigenvalues(
    xx: float, yy: float, zz: float, xy: float, xz: float, yz: float
) -> tuple[float, float, float]:
    """Of a symmetric matrix, largest first, by the trigonometric solution of its cubic."""
    mean = (xx + yy + zz) / 3
    xx, yy, zz = xx - mean, yy - mean, zz - mean
    size = math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-60
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    angle = math.acos(min(max(determinant / (2 * size**3), -1.0), 1.0)) / 3
    first, third = 2 * size * math.cos(angle), 2 * size * math.cos(angle + 2 * math.pi / 3)
    return mean + first, mean - first - third, mean + third


@njit(nogil=True, cache=True, error_model="numpy")
def _fit(points: np.ndarray, patches: np.ndarray, normals: np.ndarray, roughness: np.ndarray) -> None:
    count = patches.shape[1]
    for row in range(len(patches)):
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        i = np.uint64(patches[row, 0])
        for k in range(1, count):
            j = np.uint64(patches[row, k])
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        xx, xy, xz = xx - sx * sx / count, xy - sx * sy / count, xz - sx * sz / count
        yy, yz, zz = yy - sy * sy / count, yz - sy * sz / count, zz - sz * sz / count
        # Unequal nudges give even a line or a lone point one thinnest direction.
        nudge = 1e-7 * (xx + yy + zz) + 1e-30
        xx, yy, zz = xx + 3 * nudge, yy + 2 * nudge, zz + nudge
        first, second, least = eigenvalues(xx, yy, zz, xy, xz, yz)
        roughness[row] = 1 / ((xx + yy + zz) * (1 / first + 1 / second + 1 / least))
        # Without its least eigenvalue, the matrix's adjugate is a multiple of normal × normalᵀ.
        xx, yy, zz = xx - least, yy - least, zz - least
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        x, y, z = (a, b, c) if a >= max(d, f) else (b, d, e) if d >= f else (c, e, f)
        scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-300)
        normals[row, 0], normals[row, 1], normals[row, 2] = x * scale, y * scale, z * scale
