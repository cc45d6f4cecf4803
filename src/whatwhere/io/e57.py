"""E57: every scan of the file, moved by its pose into the file's frame."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_chunks
from whatwhere.io.files import require_count

_CHUNK = 500_000
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLORS = ("colorRed", "colorGreen", "colorBlue")


def read_e57(path: Path) -> Cloud:
    try:
        import pye57
    except ImportError:
        raise InputError("reading E57 needs an extra; run: pip install 'whatwhere[e57]'") from None

    with pye57.E57(str(path)) as file:
        scans = (file.get_header(index) for index in range(file.scan_count))
        return cloud_from_chunks(chunk for scan in scans for chunk in _read_scan(file, scan))


def _read_scan(file: Any, scan: Any) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """pye57's own `read_scan` allocates what the header claims, and fails on 16-bit colours."""
    from pye57 import libe57

    if scan.point_count == 0:
        return
    is_cartesian = _CARTESIAN[0] in scan.point_fields
    coordinates = _CARTESIAN if is_cartesian else _SPHERICAL
    invalid = "cartesianInvalidState" if is_cartesian else "sphericalInvalidState"
    names = [*coordinates, *(name for name in (*_COLORS, invalid) if name in scan.point_fields)]
    fields = {name: np.zeros(_CHUNK) for name in names}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, _CHUNK, True, True))

    total = 0
    with closing(scan.points.reader(buffers)) as reader:
        while count := reader.read():
            total += count
            valid = fields[invalid][:count] == 0 if invalid in fields else slice(None)
            rows = {name: values[:count][valid] for name, values in fields.items()}
            a, b, c = (rows[name] for name in coordinates)
            xyz = (
                (a, b, c)
                if is_cartesian
                else (a * np.cos(c) * np.cos(b), a * np.cos(c) * np.sin(b), a * np.sin(c))
            )
            colors = np.column_stack([rows[name] for name in _COLORS]) if _COLORS[0] in rows else None
            yield _to_file_frame(np.column_stack(xyz), scan.node), colors
    require_count(scan.point_count, total)


def _to_file_frame(points: np.ndarray, scan: Any) -> np.ndarray:
    """Parts are taken by name: pye57 takes them in stored order, which differs between writers."""
    from scipy.spatial.transform import Rotation

    if scan.isDefined("pose/rotation"):
        quaternion = [scan["pose"]["rotation"][part].value() for part in "xyzw"]
        if any(quaternion):
            points = Rotation.from_quat(quaternion).apply(points)
    if scan.isDefined("pose/translation"):
        points = points + np.array([scan["pose"]["translation"][axis].value() for axis in "xyz"])
    return points
