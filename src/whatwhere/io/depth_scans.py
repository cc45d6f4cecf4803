"""One depth image as a scan."""

from __future__ import annotations

from pathlib import Path

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud
from whatwhere.io.files import first_file
from whatwhere.io.images import read_depth, read_intrinsics, unproject


def read_depth_scan(path: Path) -> Cloud:
    """Metres in the camera's frame, from a 16-bit PNG in millimetres and the camera matrix near it."""
    depth, folder = read_depth(path), path.absolute().parent
    places = (path.with_suffix(".txt"), folder / "intrinsics.txt", folder.parent / "intrinsics.txt")
    if not (matrix := first_file(places)):
        raise InputError(f"{path}: a depth image needs its camera's 3×3 matrix; put intrinsics.txt beside it")
    return Cloud(unproject(depth, read_intrinsics(matrix))[depth > 0])
