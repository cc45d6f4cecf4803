"""Sequences of KITTI odometry, TUM RGB-D and 7-Scenes. Each opener returns None for another layout."""

from __future__ import annotations

import logging
import math
import re
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose, as_pose, rigid
from whatwhere.io.files import first_file, reading
from whatwhere.io.folders import Files, assemble, check_pairs, enter, gather, listing, pair_files
from whatwhere.io.frames import Hints, Recording
from whatwhere.io.images import read_intrinsics
from whatwhere.io.table import open_table
from whatwhere.io.timing import Trajectory

_KITTI_CAMERAS = ("2", "0", "3", "1")
"""Colour before grey, and left before right."""
_KITTI_CAMERA_FROM_LIDAR = rigid([[0, -1, 0], [0, 0, -1], [1, 0, 0]], (0, -0.08, -0.27))
"""As the car was built, for sequences that come without their calibration."""
_TUM_CAMERAS = {
    "freiburg1": (517.3, 516.5, 318.6, 255.3),
    "freiburg2": (520.9, 521.0, 325.1, 249.7),
    "freiburg3": (535.4, 539.2, 320.1, 247.6),
}
_TUM_DEFAULT_CAMERA, _TUM_DEPTH_SCALE = (525.0, 525.0, 319.5, 239.5), 5000
_TUM_COLUMNS = ("timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw")
_SEVEN_SCENES_CAMERA = (585.0, 585.0, 320.0, 240.0)
_SEVEN_SCENES_FILE = re.compile(r"(frame-[0-9]+)\.(color|depth)\.(png|jpg)", re.IGNORECASE)
_log = logging.getLogger(__name__)


def open_kitti(folder: Path) -> Recording | None:
    """Poses become the LiDAR's, else the chosen camera's. The world stays the first left camera's frame."""
    camera = next((number for number in _KITTI_CAMERAS if (folder / f"image_{number}").is_dir()), None)
    lidar, files = (folder / "velodyne").is_dir(), Files()
    if lidar:
        gather(files, "clouds", folder / "velodyne")
    if camera:
        gather(files, "images", folder / f"image_{camera}")
    if not files:
        return None
    check_pairs(folder, files)
    name, poses = f"{folder.resolve().name}.txt", {}
    if path := first_file(
        (folder / "poses.txt", folder / name, folder.resolve().parent.parent / "poses" / name)
    ):
        left_from_sensor = _kitti_mounting(folder, None if lidar else camera)
        with reading(path, "KITTI poses"):
            rows = _numbers(path, 12).reshape(-1, 3, 4)
            if stray := next(
                (name for name in files if not name.isdecimal() or int(name) >= len(rows)), None
            ):
                raise InputError(f"its {len(rows)} lines lack frame {stray}; give the right file")
            poses = {name: as_pose(rows[int(name)] @ left_from_sensor) for name in files}
    return assemble(folder, files, poses, Hints())


def open_tum(folder: Path, hints: Hints) -> Recording | None:
    lists = {kind: folder / f"{name}.txt" for kind, name in (("images", "rgb"), ("depth", "depth"))}
    lists = {kind: path for kind, path in lists.items() if path.is_file()}
    if not lists:
        return None
    files, seconds = Files(), {}
    for kind, path in lists.items():
        for name, file in _tum_list(path).items():
            enter(files, kind, file, name)
            seconds[name] = float(name)
    files, poses = pair_files(folder, files, seconds), {}
    if (path := folder / "groundtruth.txt").is_file():
        with reading(path, "TUM trajectory"):
            rows = _numbers(path, len(_TUM_COLUMNS), _TUM_COLUMNS)
            trajectory = Trajectory(rows[:, 0], rows[:, 1:])
            poses = {name: trajectory.pose(seconds[name]) for name in files}
            if not any(poses.values()):
                raise InputError("it has no pose at the time of any frame; give the sequence's own")
    if "depth" in lists:
        published = next((own for site, own in _TUM_CAMERAS.items() if site in folder.resolve().name), None)
        if not published and (hints.intrinsics is None or hints.depth_scale is None):
            _log.info(
                f"{folder}: read as TUM RGB-D, where a depth of {_TUM_DEPTH_SCALE} is 1 m and the focal "
                "length is 525 unless intrinsics.txt gives it; --depth-scale and --intrinsics change that"
            )
        hints = hints.filled(lambda: _camera(folder, published or _TUM_DEFAULT_CAMERA), _TUM_DEPTH_SCALE)
    return assemble(folder, files, poses, hints)


def open_seven_scenes(folder: Path, hints: Hints) -> Recording | None:
    files = Files()
    for path in listing(folder):
        if parts := _SEVEN_SCENES_FILE.fullmatch(path.name):
            enter(files, "depth" if parts[2].lower() == "depth" else "images", path, parts[1])
    if not files:
        return None
    check_pairs(folder, files)
    poses = {name: _matrix_pose(folder / f"{name}.pose.txt") for name in files}
    return assemble(folder, files, poses, hints.filled(lambda: _camera(folder, _SEVEN_SCENES_CAMERA)))


def _kitti_mounting(folder: Path, camera: str | None) -> np.ndarray:
    """(4, 4): the left grey camera from the LiDAR, or from another rectified camera."""
    key, path = f"P{camera}" if camera else "Tr", folder / "calib.txt"
    if path.exists():
        with reading(path, "KITTI calibration"):
            lines = (line.partition(":") for line in path.read_text("utf-8-sig").splitlines())
            if values := {name.strip(): text.split() for name, _, text in lines}.get(key):
                matrix = np.array(values, float).reshape(3, 4)
                if camera:  # P = K [I | t], where t takes points from the left camera to this one.
                    matrix = rigid(np.eye(3), -np.linalg.solve(matrix[:, :3], matrix[:, 3]))
                as_pose(matrix)
                return rigid(matrix[:3, :3], matrix[:3, 3])
    if camera not in (None, "0", "2"):
        raise InputError(f"{path}: is needed for the right camera's poses; add it with its line {key}")
    _log.info(f"{folder}: has no calib.txt with {key}, so the car's nominal mounting places its sensor")
    return np.eye(4) if camera else _KITTI_CAMERA_FROM_LIDAR


def _tum_list(path: Path) -> dict[str, Path]:
    """The files that are present, by their timestamps as written."""
    with reading(path, "TUM list"):
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        listed = dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))
        files = {
            time: path.parent / name
            for time, name in listed.items()
            if math.isfinite(float(time)) and (path.parent / name).is_file()
        }
        if not files:
            raise InputError("none of the files that it lists is there; unpack the whole sequence")
    if len(files) < len(listed):
        _log.warning(
            f"{path}: {len(listed) - len(files)} of the {len(listed)} files that it lists are missing"
        )
    return files


def _numbers(path: Path, width: int, names: tuple[str, ...] = ()) -> np.ndarray:
    """(N, width). A header with these names, if there is one, gives their order."""
    table = open_table(path, names)
    if names and table.names:
        return table.numbers(*names)
    if table.width != width:
        raise InputError(f"its lines have {table.width} numbers; give {width}")
    return np.concatenate(list(table.chunks(range(width))))


def _matrix_pose(path: Path) -> Pose | None:
    """Infinite values mean that tracking was lost."""
    if not path.exists():
        return None
    with reading(path, "pose"):
        matrix = np.loadtxt(path, encoding="utf-8-sig")
        return as_pose(matrix) if np.isfinite(matrix).all() else None


def _camera(folder: Path, published: tuple[float, ...]) -> np.ndarray:
    if path := first_file((folder / "intrinsics.txt", folder.resolve().parent / "camera-intrinsics.txt")):
        return read_intrinsics(path)
    fx, fy, cx, cy = published
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
