"""Rigid motions as 4×4 float64 matrices, and poses whose orientation may be unknown."""

from __future__ import annotations

import math
from dataclasses import dataclass
from operator import itemgetter, mul

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from whatwhere.errors import InputError

_TOLERANCE = 0.02
_ROTATION = itemgetter(0, 1, 2, 4, 5, 6, 8, 9, 10)


@dataclass(frozen=True)
class Pose:
    """World from sensor, in metres."""

    position: tuple[float, ...]
    """x, y, z."""
    rotation: tuple[float, ...] | None = None
    """Quaternion x, y, z, w; None where only the position is known, as from GPS."""

    @property
    def matrix(self) -> np.ndarray | None:
        """(4, 4), if the orientation is known."""
        if self.rotation is None:
            return None
        return rigid(Rotation.from_quat(self.rotation).as_matrix(), self.position)

    def moved(self, new_from_world: np.ndarray) -> Pose:
        matrix = self.matrix
        if matrix is None:
            return Pose(tuple(transform(new_from_world, np.array(self.position)).tolist()))
        return as_pose(new_from_world @ matrix)


def as_pose(values: Pose | ArrayLike) -> Pose:
    """Check a (4, 4) or (3, 4) matrix, a position (3,), or a position and a quaternion x, y, z, w (7,)."""
    if isinstance(values, Pose):
        values = (*values.position, *(values.rotation or ()))
    array = np.asarray(values, np.float64)
    if not np.isfinite(array).all():
        raise InputError("the pose has an empty or infinite value; correct it or leave the pose out")
    if array.shape == (3,):
        return Pose(tuple(array.tolist()))
    if array.shape == (7,):
        length = np.linalg.norm(array[3:])
        if abs(length - 1) > _TOLERANCE:
            raise InputError(f"the pose's quaternion has length {length:.3g}; give a unit qx, qy, qz, qw")
        return Pose(tuple(array[:3].tolist()), tuple((array[3:] / length).tolist()))
    if array.shape not in ((4, 4), (3, 4)):
        raise InputError(f"the pose has shape {array.shape}; give (4, 4), x y z, or x y z qx qy qz qw")
    turn = array[:3, :3]
    transposed = len(array) == 4 and not np.allclose(array[3], (0, 0, 0, 1), atol=1e-6)
    if transposed or np.linalg.det(turn) < 0 or not np.allclose(turn @ turn.T, np.eye(3), atol=_TOLERANCE):
        raise InputError("the pose is not a rigid motion; give a rotation with the position to its right")
    return Pose(tuple(array[:3, 3].tolist()), tuple(Rotation.from_matrix(turn).as_quat(True).tolist()))


def rigid(rotation: ArrayLike, translation: ArrayLike = (0, 0, 0)) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, translation
    return matrix


def planar(yaw: ArrayLike, translation: ArrayLike = (0, 0, 0)) -> np.ndarray:
    """(..., 4, 4): turns about z by (...) radians, then (..., 3) shifts."""
    motions, cos, sin = np.tile(np.eye(4), (*np.shape(yaw), 1, 1)), np.cos(yaw), np.sin(yaw)
    motions[..., 0, 0], motions[..., 0, 1] = cos, -sin
    motions[..., 1, 0], motions[..., 1, 1] = sin, cos
    motions[..., :3, 3] = translation
    return motions


def invert(a_from_b: np.ndarray) -> np.ndarray:
    back = a_from_b[:3, :3].T
    return rigid(back, -back @ a_from_b[:3, 3])


def transform(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(..., 3) points of frame b, in frame a."""
    return points @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def difference(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The distance between two poses, and the angle in degrees."""
    # On so few numbers, plain Python is several times faster than NumPy.
    mine, theirs = first.ravel().tolist(), second.ravel().tolist()
    cosine = (sum(map(mul, _ROTATION(mine), _ROTATION(theirs))) - 1) / 2
    return math.dist(mine[3:12:4], theirs[3:12:4]), math.degrees(math.acos(min(max(cosine, -1), 1)))


def fit_rigid(targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """(..., 4, 4): the motions that best take (..., N, 3) `sources` onto `targets` (Kabsch)."""
    target_mean, source_mean = targets.mean(-2, keepdims=True), sources.mean(-2, keepdims=True)
    left, _, right = np.linalg.svd((targets - target_mean).swapaxes(-1, -2) @ (sources - source_mean))
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    motions = np.zeros((*targets.shape[:-2], 4, 4))
    motions[..., :3, :3], motions[..., 3, 3] = left @ right, 1
    motions[..., :3, 3] = (target_mean - source_mean @ motions[..., :3, :3].swapaxes(-1, -2))[..., 0, :]
    return motions
