"""LPD-Net's ten adaptive local features (Liu et al., 2019, section 3.2)."""

from __future__ import annotations

import math

import numpy as np
from numba import njit

from whatwhere.geometry import nearest
from whatwhere.geometry.normals import eigenvalues

COUNT = 10
FEWEST, MOST, STEP = 20, 100, 10
FLOOR = 1e-6
"""The least share of the largest eigenvalue that the others have: an exact plane stays finite."""


def local_features(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 10) float32 features of (N, 3) points, and each point's (N, 100) neighbours, itself first.

    In order: curvature, omnivariance, linearity, eigenvalue entropy, density, scatter and linearity seen
    from above, height range, height variance, and |z| of the normal. The first nine are scaled to run from
    0 to 1 over the cloud. Each point takes the neighbourhood that is most clearly a line, plane or volume.
    """
    neighbours, features = nearest(points, points, MOST)[1], np.empty((len(points), COUNT))
    _describe(points.astype(np.float64), neighbours, features)
    features[:, :-1] -= features[:, :-1].min(axis=0)
    features[:, :-1] /= features[:, :-1].max(axis=0) + 1e-30
    return features.astype(np.float32), neighbours


@njit(nogil=True, cache=True, error_model="numpy")
def _describe(points: np.ndarray, neighbours: np.ndarray, features: np.ndarray) -> None:
    """The neighbourhoods are nested, so running sums give all nine covariances in one pass."""
    for point in range(len(points)):
        sx = sy = sz = sxx = syy = szz = sxy = sxz = syz = low = high = 0.0
        least, best = np.inf, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for count in range(1, MOST + 1):
            other = neighbours[point, count - 1]
            x, y = points[other, 0] - points[point, 0], points[other, 1] - points[point, 1]
            z = points[other, 2] - points[point, 2]
            sx, sy, sz, low, high = sx + x, sy + y, sz + z, min(low, z), max(high, z)
            sxx, syy, szz = sxx + x * x, syy + y * y, szz + z * z
            sxy, sxz, syz = sxy + x * y, sxz + x * z, syz + y * z
            if count < FEWEST or count % STEP:
                continue
            n, m = float(count), count - 1.0
            xx, yy, zz = (sxx - sx * sx / n) / m, (syy - sy * sy / n) / m, (szz - sz * sz / n) / m
            xy, xz, yz = (sxy - sx * sy / n) / m, (sxz - sx * sz / n) / m, (syz - sy * sz / n) / m
            a, b, c = _floored(*eigenvalues(xx, yy, zz, xy, xz, yz))
            entropy = _entropy((a - b) / a, (b - c) / a, c / a)
            if entropy < least:
                least, best = entropy, (xx, yy, zz, xy, xz, yz, n, high - low)
        xx, yy, zz, xy, xz, yz, n, height = best
        first, second, third = eigenvalues(xx, yy, zz, xy, xz, yz)
        a, b, c = _floored(first, second, third)
        total, level = a + b + c, (xx + yy) / 2
        spread = math.hypot((xx - yy) / 2, xy)
        # The identity between an eigenvector's components and the eigenvalues of the minors.
        upright = ((xx - third) * (yy - third) - xy * xy) / ((first - third) * (second - third) + 1e-60)
        values = (
            c / total,
            np.cbrt(a * b * c) / total,
            (a - b) / a,
            _entropy(a / total, b / total, c / total),
            3 * n / (4 * math.pi * a * b * c),
            xx + yy,
            max(level - spread, 0.0) / (level + spread + 1e-30),
            height,
            zz,
            math.sqrt(min(max(upright, 0.0), 1.0)),
        )
        for column, value in enumerate(values):
            features[point, column] = value


@njit(nogil=True, cache=True)
def _floored(first: float, second: float, third: float) -> tuple[float, float, float]:
    first = max(first, 1e-12)
    return first, max(second, FLOOR * first), max(third, FLOOR * first)


@njit(nogil=True, cache=True)
def _entropy(a: float, b: float, c: float) -> float:
    return -(a * math.log(max(a, 1e-30)) + b * math.log(max(b, 1e-30)) + c * math.log(max(c, 1e-30)))
