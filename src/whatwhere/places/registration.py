"""Refining the motion between two clouds with GICP, and measuring how well they then agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import small_gicp

from whatwhere.geometry.poses import transform

_NEIGHBOURS = 10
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
    """(N, 3) points with their tree, normals and covariances."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points.astype(np.float64)
        self.cloud = small_gicp.PointCloud(self.points)
        self.tree = small_gicp.KdTree(self.cloud)
        small_gicp.estimate_normals_covariances(self.cloud, self.tree, _NEIGHBOURS)
        self.normals = self.cloud.normals()[:, :3]


def register(place: Surface, query: Surface, guess: np.ndarray, distances: Sequence[float]) -> np.ndarray:
    """(4, 4) `place_from_query`. Each round pairs the points within one of the distances, in metres."""
    for distance in distances:
        result = small_gicp.align(
            place.cloud,
            query.cloud,
            place.tree,
            guess,
            max_correspondence_distance=distance,
            max_iterations=8,
            rotation_epsilon=3e-3,
            translation_epsilon=distance / 30,
        )
        if np.isfinite(result.T_target_source).all():
            guess = np.array(result.T_target_source)
    return guess


def measure_fit(
    place: Surface, query: Surface, place_from_query: np.ndarray, tolerance: float, axes: np.ndarray
) -> Fit:
    """`axes` is (3, 2) or (3, 3): the directions, in the query's frame, along which it must be held."""
    moved = transform(place_from_query, query.points)
    nearest, squares = map(np.array, place.tree.batch_nearest_neighbor_search(moved))
    normals = place.normals[nearest]
    gaps = np.einsum("ij,ij->i", moved - place.points[nearest], normals)
    slopes = np.einsum("ij,ij->i", query.normals @ place_from_query[:3, :3].T, normals)
    on = (squares < (2 * tolerance) ** 2) & (np.abs(gaps) < tolerance)
    error = float(np.sqrt(np.mean(gaps[on] ** 2))) if on.any() else tolerance
    return Fit(float(on.mean()), hold(query.normals @ axes, on & (np.abs(slopes) > _SAME_SLOPE)), error)


def hold(normals: np.ndarray, chosen: np.ndarray) -> float:
    """The chosen normals' share of all, along the direction where that share is least."""
    whole = normals.T @ normals
    whole += (_SLACK * np.trace(whole) + 0.002 * len(normals)) * np.eye(len(whole))
    return float(np.linalg.eigvals(np.linalg.solve(whole, normals[chosen].T @ normals[chosen])).real.min())


def find_up(normals: np.ndarray) -> np.ndarray:
    """The direction near z to which the most (N, 3) normals are parallel or perpendicular."""
    up = np.array([0.0, 0.0, 1.0])
    for degrees in (25, 25, 15, 15, 10, 10, 10):
        squares, width = (normals @ up) ** 2, np.sin(np.radians(degrees)) ** 2
        weights = np.exp((squares - 1) / width) - np.exp(-squares / width)
        # The last term keeps the direction where the surfaces leave it open, as a single wall does.
        scatter = (normals.T * weights) @ normals + 0.02 * len(normals) * np.outer(up, up)
        up = np.linalg.eigh(scatter)[1][:, -1]
    return up * np.copysign(1, up[2])
