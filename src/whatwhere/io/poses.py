"""Tables of named poses: `name,x,y,z`, and optionally `qx,qy,qz,qw`."""

import csv
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError, naming
from whatwhere.geometry.poses import Pose, as_pose
from whatwhere.io.files import StrPath, atomic_write, reading
from whatwhere.io.table import open_table

_POSITION, _ROTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
_ALIASES = (
    dict.fromkeys(("frame", "file", "filename", "image"), "name")
    | {"easting": "x", "northing": "y", "elevation": "z"}
    | {f"t{axis}": axis for axis in _POSITION}
    | {f"q_{axis}": f"q{axis}" for axis in "xyzw"}
)
_OTHER_ROTATIONS = {"roll", "pitch", "yaw", "heading", "theta", "q0", "q1", "w"}


def read_poses(path: StrPath) -> dict[str, Pose]:
    """World from sensor by frame name, in the file's order. A row without any value gives no pose."""
    with reading(path, "poses") as file:
        table = open_table(file, ("name", *_POSITION), _ALIASES)
        if not table.names:
            raise InputError("it has no header; add the line name,x,y,z or name,x,y,z,qx,qy,qz,qw")
        rotation = [name for name in _ROTATION if name in table.names]
        if len(rotation) < 4 and (rotation or _OTHER_ROTATIONS & set(table.names)):
            raise InputError("its orientations are not in columns qx, qy, qz and qw; convert or remove them")
        poses: dict[str, Pose] = {}
        for name, values in zip(table.texts("name"), table.numbers(*_POSITION, *rotation), strict=True):
            if np.isnan(values).all():
                continue
            if not name:
                raise InputError("a row has no frame name; fill in its column name")
            if name in poses:
                raise InputError(f"the frame {name!r} has two rows; keep one")
            with naming(f"frame {name!r}"):
                poses[name] = as_pose(values)
        return poses


def write_poses(path: StrPath, poses: Mapping[str, Pose]) -> None:
    """Orientations are written if every pose has one."""
    oriented = all(pose.rotation for pose in poses.values())
    with atomic_write(path) as temporary, Path(temporary).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("name", *_POSITION, *_ROTATION * oriented))
        for name, pose in poses.items():
            writer.writerow((name, *pose.position, *(pose.rotation or ()) * oriented))
