"""Clouds saved as bare arrays: NumPy's NPY and NPZ, and the headerless BIN of KITTI and mmdetection3d."""

from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import (
    Cloud,
    cloud_from_columns,
    cloud_from_fields,
    cloud_from_records,
    cloud_from_rows,
)
from whatwhere.io.files import GET_AGAIN

_POINT_KEYS = ("points", "xyz", "pc", "coord", "coords", "vertices")
_COLOR_KEYS = ("colors", "colours", "rgb", "color")
_MOST_COLUMNS = 16
_BIN_WIDTHS = range(3, 9)


def read_npy(path: Path) -> Cloud:
    # Mapping checks the header against the file's size, and refuses pickled objects.
    return _from_array(np.asarray(np.lib.format.open_memmap(path, mode="r")))


def read_npz(path: Path) -> Cloud:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        keys = {key.lower(): key for key in archive.files}
        if {"x", "y", "z"} <= keys.keys():
            return cloud_from_fields({key: archive[key].ravel() for key in archive.files})
        names = [keys[key] for key in _POINT_KEYS if key in keys] or archive.files
        if len(names) != 1:
            raise InputError(f"it is unclear which of its arrays {names[:8]} is the cloud; call one 'points'")
        points = archive[names[0]]
        colors = next((archive[keys[key]] for key in _COLOR_KEYS if key in keys), None)
    if colors is not None and points.shape == colors.shape and points.shape[1:] == (3,):
        return cloud_from_columns(list(points.T), list(colors.T))
    return _from_array(points)


def write_npy(path: Path, cloud: Cloud) -> None:
    with path.open("wb") as file:
        np.save(file, cloud.points if cloud.colors is None else np.hstack([cloud.points, cloud.colors]))


def read_bin(path: Path) -> Cloud:
    """Rows of float32 that start with x, y and z."""
    size = path.stat().st_size
    values = np.fromfile(path, "<f4", size // 4)
    sample = values[:100_000]
    magnitudes = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if not len(magnitudes) or np.mean((magnitudes < 1e-20) | (magnitudes > 1e8)) > 0.02:
        raise InputError("it does not hold rows of float32 as KITTI's clouds do; convert it to PLY or NPY")
    width = _row_width(sample, size)
    if size % (4 * width):
        raise InputError(f"the file is cut off inside a row of {width} numbers; {GET_AGAIN}")
    return cloud_from_rows(values.reshape(-1, width))


def _row_width(values: np.ndarray, size: int) -> int:
    """The file does not say it. At the right width, the columns differ most in their values."""
    levels = np.digitize(values, np.nanquantile(values, np.linspace(0, 1, 9)[1:-1]))
    evidence = {}
    for width in _BIN_WIDTHS:
        counts = np.zeros((width, 8))
        np.add.at(counts, (np.arange(len(levels)) % width, levels), 1)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(levels)
        chi_squared, by_chance = np.nansum((counts - expected) ** 2 / expected), 7 * (width - 1)
        if chi_squared > by_chance + 6 * np.sqrt(2 * by_chance):
            evidence[width] = chi_squared - by_chance
    if evidence:
        # Twice the right width fits as well as the right one.
        best = max(evidence, key=evidence.__getitem__)
        return best // 2 if best % 2 == 0 and evidence.get(best // 2, 0) > 0.9 * evidence[best] else best
    fitting = [width for width in (3, 4, 5, 6) if size % (4 * width) == 0]
    if len(fitting) != 1:
        raise InputError("it is unclear how many numbers each of its points has; convert it to PLY or NPY")
    return fitting[0]


def _from_array(array: np.ndarray) -> Cloud:
    if array.dtype.names:
        return cloud_from_records(array.ravel())
    rows = array
    if array.ndim == 3 and (len(array) == 1 or array.dtype.kind == "f"):  # One batch, or an image of points.
        rows = array.reshape(-1, array.shape[-1])
    if rows.ndim == 2 and len(rows) == 3 and rows.shape[1] > _MOST_COLUMNS:
        rows = rows.T
    if rows.dtype.kind not in "fiu" or rows.ndim != 2 or not 3 <= rows.shape[1] <= _MOST_COLUMNS:
        raise InputError(f"it holds {array.dtype} of shape {array.shape}; save one row of x, y, z per point")
    return cloud_from_rows(rows)
