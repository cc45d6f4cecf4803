"""Refining the motion between two clouds with GICP, and measuring how well they then agree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from whatwhere.geometry.neighbours import Neighbours
from whatwhere.geometry.normals import fit_planes
from whatwhere.geometry.poses import rigid, transform

_NEIGHBOURS = 10
_THINNESS = 1e-3
"""A surface's variance along its normal, relative to that within it."""
_STEPS, _SETTLED_RADIANS = 8, 3e-3
_ROUGH_POINTS = 450
_DAMPING = 1e-3 * np.eye(7)
_SAME_SLOPE = 0.7
_SLACK = 0.03
"""The share of surfaces that must face a direction before they count as holding a cloud along it."""


@dataclass(frozen=True)
class Fit:
    """How well a query's geometry lies on a place's."""

    overlap: float
    """The share of the query's points that lie on the place's surfaces."""
    hold: float
    """That share among the surfaces which fix the least certain direction. A bare corridor gives 0."""
    error: float
    """The root mean square distance of those points from the surfaces, in metres."""


class Surface:
    """(N, 3) points around a sensor. Normals are fitted on demand, as most of a place's are never met."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = np.ascontiguousarray(points, np.float64)
        self._neighbours = Neighbours(self.points.astype(np.float32))
        self._normals, self._fitted = np.empty_like(self.points), np.zeros(len(points), bool)

    @cached_property
    def normals(self) -> np.ndarray:
        """(N, 3) unit vectors that face the sensor."""
        normals = self._normals_at(np.arange(len(self.points)))
        return normals * np.copysign(1, -np.einsum("ij,ij->i", normals, self.points))[:, None]

    def meet(self, points: np.ndarray, distance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows of `points` that come this near, their offsets from it, and its normals there."""
        nearest = self._neighbours.search(points.astype(np.float32), 1, distance)[1][:, 0]
        rows = np.flatnonzero(nearest >= 0)
        nearest = nearest[rows]
        return rows, points.take(rows, 0) - self.points.take(nearest, 0), self._normals_at(nearest)

    def _normals_at(self, rows: np.ndarray) -> np.ndarray:
        if len(new := rows[~self._fitted[rows]]):
            patches = self._neighbours.search(self.points.take(new, 0).astype(np.float32), _NEIGHBOURS)[1]
            self._normals[new], self._fitted[new] = fit_planes(self.points, patches)[0], True
        return self._normals.take(rows, 0)


def register(place: Surface, query: Surface, guess: np.ndarray, distances: Sequence[float]) -> np.ndarray:
    """(4, 4) `place_from_query`, by generalised ICP (Segal et al., 2009).

    Each round pairs the points within one of the distances, in metres. Only the last takes all points.
    """
    rotation, position = guess[:3, :3], guess[:3, 3]
    for number, distance in enumerate(distances, 1):
        stride = 1 if number == len(distances) else len(query.points) // _ROUGH_POINTS + 1
        points, own = query.points[::stride].copy(), query.normals[::stride].copy()
        for _ in range(_STEPS):
            levers = points @ rotation.T
            rows, offsets, normals = place.meet(levers + position, distance)
            equations = np.empty((5 * len(rows), 7))
            _linearise(rows, offsets, normals, levers, own @ rotation.T, equations)
            system = equations.T @ equations + _DAMPING
            turn, shift = np.linalg.solve(system[:6, :6], -system[:6, 6]).reshape(2, 3)
            rotation, position = Rotation.from_rotvec(turn).as_matrix() @ rotation, position + shift
            if math.hypot(*turn) <= _SETTLED_RADIANS and math.hypot(*shift) <= distance / 30:
                break
    return rigid(rotation, position)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _linearise(
    rows: np.ndarray,
    offsets: np.ndarray,
    theirs: np.ndarray,
    levers: np.ndarray,
    own: np.ndarray,
    equations: np.ndarray,
) -> None:
    """Each weighted distance's slopes by a turn about the sensor and by a shift, and then its value.

    The inverse of two discs' summed covariances is half the identity, and more along the sum and the
    difference of their normals. So a pair is five weighted distances, and no matrix is inverted.
    """
    for pair, row in enumerate(rows):
        px, py, pz = levers[row, 0], levers[row, 1], levers[row, 2]
        for term in range(5):
            if term < 3:
                x, y, z, weight = 1.0 * (term == 0), 1.0 * (term == 1), 1.0 * (term == 2), 0.5
            else:
                sign = 2.0 * term - 7
                x, y = theirs[pair, 0] + sign * own[row, 0], theirs[pair, 1] + sign * own[row, 1]
                z = theirs[pair, 2] + sign * own[row, 2]
                weight = 1 / (8 / (1 - _THINNESS) - 2 * (x * x + y * y + z * z))
            root = math.sqrt(weight)
            x, y, z = root * x, root * y, root * z
            gap = x * offsets[pair, 0] + y * offsets[pair, 1] + z * offsets[pair, 2]
            values = (py * z - pz * y, pz * x - px * z, px * y - py * x, x, y, z, gap)
            for column in range(7):
                equations[5 * pair + term, column] = values[column]


def measure_fit(
    place: Surface, query: Surface, place_from_query: np.ndarray, tolerance: float, axes: np.ndarray
) -> Fit:
    """`axes` is (3, 2) or (3, 3): the directions, in the query's frame, along which it must be held."""
    rows, offsets, normals = place.meet(transform(place_from_query, query.points), 2 * tolerance)
    gaps = np.einsum("ij,ij->i", offsets, normals)
    slopes = np.einsum("ij,ij->i", query.normals[rows] @ place_from_query[:3, :3].T, normals)
    on = np.abs(gaps) < tolerance
    error = float(np.sqrt(np.mean(gaps[on] ** 2))) if on.any() else tolerance
    held = hold(query.normals @ axes, rows[on & (np.abs(slopes) > _SAME_SLOPE)])
    return Fit(float(on.sum() / len(query.points)), held, error)


def hold(normals: np.ndarray, chosen: np.ndarray) -> float:
    """The chosen normals' share of all, along the direction where that share is least."""
    whole = normals.T @ normals
    whole += (_SLACK * np.trace(whole) + 0.002 * len(normals)) * np.eye(len(whole))
    return float(np.linalg.eigvals(np.linalg.solve(whole, normals[chosen].T @ normals[chosen])).real.min())


def find_up(normals: np.ndarray) -> np.ndarray:
    """The direction near z to which the most (N, 3) normals are parallel or perpendicular."""
    up, columns = np.array([0.0, 0.0, 1.0]), normals.T.astype(np.float32, order="C")
    for degrees in (25, 25, 15, 15, 10, 10, 10):
        squares, width = (up.astype(np.float32) @ columns) ** 2, math.sin(math.radians(degrees)) ** 2
        weights = np.exp((squares - 1) / width) - np.exp(-squares / width)
        # The last term keeps the direction where the surfaces leave it open, as a single wall does.
        scatter = (columns * weights) @ columns.T + 0.02 * len(normals) * np.outer(up, up)
        up = np.linalg.eigh(scatter)[1][:, -1]
    return up * np.copysign(1, up[2])
