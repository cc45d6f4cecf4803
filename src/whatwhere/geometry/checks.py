"""Validation of the operators' arguments, and their conversion to the one layout the kernels compile for."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import InputError


def as_rows(values: ArrayLike, width: int, name: str) -> np.ndarray:
    """A finite, contiguous (N, width) array: float32 if it was, otherwise float64."""
    try:
        array = np.asarray(values)
        array = np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an (N, {width}) array of numbers: {error}") from error
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"{name} must have shape (N, {width}), got {array.shape}")
    # The extremes carry any NaN or infinity, without a mask as large as the array.
    if array.size and not (math.isfinite(array.min()) and math.isfinite(array.max())):
        bad = np.count_nonzero(~np.isfinite(array).all(axis=1))
        raise InputError(f"{name} has NaN or infinity in {bad} of {len(array)} rows; remove those rows")
    return frozen(array)


def as_points(points: ArrayLike, name: str = "points", at_least: int = 0) -> np.ndarray:
    """A finite (N, 3) float32 or float64 array with N >= `at_least`."""
    array = as_rows(points, 3, name)
    if len(array) < at_least:
        raise InputError(f"{name} needs at least {at_least} rows, got shape {array.shape}")
    return array


def as_length(value: float, name: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, got {value!r}")
    return float(value)


def as_count(value: int, name: str = "count", at_least: int = 1) -> int:
    if not (isinstance(value, Integral) and int(value) >= at_least):
        raise InputError(f"{name} must be a whole number of at least {at_least}, got {value!r}")
    return int(value)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba compiles anew for writable arrays, and this way round costs no copy."""
    view = array.view()
    view.flags.writeable = False
    return view


def middle(points: np.ndarray) -> np.ndarray:
    """A (3,) float64 position inside the bulk of a cloud, which strays do not move."""
    sample = np.sort(points[:: len(points) // 64 + 1], axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def single_precision(*clouds: np.ndarray) -> list[np.ndarray]:
    """The clouds as float32. If any is float64 they all move to the first one's middle before rounding."""
    if all(cloud.dtype == np.float32 for cloud in clouds):
        return list(clouds)
    origin = middle(clouds[0])
    try:
        with np.errstate(over="raise"):
            moved = [np.subtract(cloud, origin, out=np.empty(cloud.shape, np.float32)) for cloud in clouds]
    except FloatingPointError as error:
        raise InputError("some points are more than 3e38 from the others; remove those rows") from error
    return [frozen(cloud) for cloud in moved]
