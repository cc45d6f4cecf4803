"""Reading and writing a cloud in the format that its suffix names."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.io.arrays import read_bin, read_npy, read_npz, write_npy
from whatwhere.io.cloud import Cloud, cloud_from_columns
from whatwhere.io.e57 import read_e57
from whatwhere.io.files import StrPath, atomic_write, reading
from whatwhere.io.las import read_las
from whatwhere.io.meshes import read_glb, read_obj
from whatwhere.io.pcd import read_pcd
from whatwhere.io.ply import read_ply, write_ply
from whatwhere.io.text import read_pts, read_text_cloud

_READERS: dict[str, Callable[[Path], Cloud]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".xyz": read_text_cloud,
    ".txt": read_text_cloud,
    ".csv": read_text_cloud,
    ".pts": read_pts,
    ".npy": read_npy,
    ".npz": read_npz,
    ".bin": read_bin,
    ".e57": read_e57,
    ".obj": read_obj,
    ".glb": read_glb,
}
_WRITERS = {".ply": write_ply, ".npy": write_npy}

CLOUD_SUFFIXES = tuple(_READERS)
"""In lower case; compare them with `path.suffix.lower()`."""


def read_cloud(path: StrPath) -> Cloud:
    """The finite points of a cloud, a mesh or a depth image. A valid file may hold none."""
    suffix = Path(path).suffix.lower()
    if suffix == ".png":  # Not among the suffixes: in a folder, most files of this kind are photographs.
        from whatwhere.io.depth_scans import read_depth_scan

        return read_depth_scan(Path(path))
    with (
        reading(path, suffix[1:].upper() if suffix in _READERS else "cloud") as file,
        np.errstate(all="ignore"),
    ):
        if suffix not in _READERS:
            raise InputError(f"its suffix names no cloud format; use one of {' '.join(CLOUD_SUFFIXES)}")
        return _READERS[suffix](file)


def write_cloud(path: StrPath, points: ArrayLike, colors: ArrayLike | None = None) -> None:
    """Write (N, 3) points at their own precision, and (N, 3) RGB colours, as binary PLY or as NPY."""
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise InputError(f"{path}: clouds cannot be written in this format; use {' or '.join(_WRITERS)}")
    cloud = as_cloud(points, colors)
    with atomic_write(path) as temporary:
        writer(temporary, cloud)


def as_cloud(points: ArrayLike, colors: ArrayLike | None = None) -> Cloud:
    """Check a caller's arrays, and treat them as a file's would be."""
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"points have shape {points.shape}; give an (N, 3) array")
    if colors is not None and np.shape(colors) != points.shape:
        raise InputError(f"colors have shape {np.shape(colors)}; give one RGB row per point, {points.shape}")
    return cloud_from_columns(list(points.T), None if colors is None else list(np.asarray(colors).T))
