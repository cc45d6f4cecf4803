"""Opening a recording: a folder of images, clouds and depth images paired by name, or loose files."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError, naming
from whatwhere.geometry.poses import Pose
from whatwhere.io.cloud_files import CLOUD_SUFFIXES, read_cloud
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Frame, Recording, Shot, as_frame
from whatwhere.io.images import IMAGE_SUFFIXES, read_depth, read_image, read_intrinsics
from whatwhere.io.poses import read_poses

Source = StrPath | Sequence[StrPath] | Recording
Files = dict[str, dict[str, Path]]
"""Paths by frame name, then by the folder that their kind belongs in."""

READERS: list[Callable[[Path], Recording | None]] = []
"""Other layouts, tried in order before our own. Each returns None for a path that is not of its kind."""

_SUFFIXES = {"images": IMAGE_SUFFIXES, "clouds": CLOUD_SUFFIXES, "depth": (".png", ".tif", ".tiff")}
_NOT_FRAMES = ("poses", "intrinsics", "truth", "readme", "license", "times", "timestamps", "calib")
_log = logging.getLogger(__name__)


def open_recording(source: Source) -> Recording:
    """List the frames of a recording folder, or of one or several files. No frame is read yet."""
    if isinstance(source, Recording):
        return source
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]
    if not paths:
        raise InputError("no recording was given; name a folder or files")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such folder or file; check the path")
    if len(paths) == 1:
        for reader in READERS:
            if recording := reader(paths[0]):
                return recording
        if paths[0].is_dir():
            return _open_folder(paths[0])
    return _open_files(paths)


def open_recordings(folder: StrPath) -> list[Recording]:
    """Those of a folder that holds one recording per drive, in the order of their names."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: there is no such folder; give a folder of recordings, one per drive")
    drives = [path for path in _listing(Path(folder)) if path.is_dir()]
    if not drives or any(path.name in _SUFFIXES for path in drives):
        raise InputError(f"{folder}: holds no recordings; give a folder of recordings, one per drive")
    return [open_recording(path) for path in drives]


def natural_order(name: str) -> list[tuple[str, int, str]]:
    """A sort key: frame2 comes before frame10, and the time 7.25 before 7.5."""
    parts = re.findall(r"([^0-9]*)([0-9]*)(\.[0-9]+)?", name)
    return [(text, int(whole or -1), fraction) for text, whole, fraction in parts]


def _open_folder(folder: Path) -> Recording:
    files: Files = {}
    kinds = [kind for kind in _SUFFIXES if (folder / kind).is_dir()]
    for kind in kinds:
        for path in _listing(folder / kind):
            if path.suffix.lower() in _SUFFIXES[kind]:
                _enter(files, kind, path)
    if not kinds:
        for path in _listing(folder):
            if path.is_file() and path.stem.lower() not in _NOT_FRAMES and (found := _kind(path)):
                _enter(files, found, path)
    if not files:
        raise InputError(f"{folder}: holds no frames; put them into its folders images, clouds or depth")
    names = sorted(files, key=natural_order)
    sensors = {kind for paths in files.values() for kind in paths}
    if lonely := [name for name in names if len(files[name]) < len(sensors)]:
        if all(len(paths) == 1 for paths in files.values()):
            raise InputError(
                f"{folder}: its {' and '.join(sorted(sensors))} share no file name; "
                "give the files of one frame the same name"
            )
        _log.warning(f"{folder}: {len(lonely)} frames lack a sensor's file, the first being {lonely[0]}")
    poses = _poses(folder / "poses.csv", names)
    intrinsics = _intrinsics(folder) if "depth" in sensors else None
    shots = (Shot(name, partial(_read, files[name], intrinsics), poses.get(name)) for name in names)
    return Recording(folder.resolve().name, str(folder), tuple(shots))


def _open_files(paths: Sequence[Path]) -> Recording:
    files: Files = {}
    for path in paths:
        kind = "depth" if path.absolute().parent.name == "depth" else _kind(path)
        if kind is None or path.is_dir():
            raise InputError(f"{path}: is not an image or a cloud; give one recording folder, or such files")
        _enter(files, kind, path)
    shots = []
    for name, frame in files.items():
        intrinsics = _intrinsics(frame["depth"].absolute().parent.parent) if "depth" in frame else None
        shots.append(Shot(name, partial(_read, frame, intrinsics)))
    return Recording(paths[0].resolve().parent.name, str(paths[0]), tuple(shots))


def _listing(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: natural_order(path.name))


def _kind(path: Path) -> str | None:
    return next((kind for kind, suffixes in _SUFFIXES.items() if path.suffix.lower() in suffixes), None)


def _enter(files: Files, kind: str, path: Path) -> None:
    other = files.setdefault(path.stem, {}).setdefault(kind, path)
    if other != path:
        raise InputError(f"{path}: has the same frame name as {other}; rename or remove one of them")


def _intrinsics(folder: Path) -> np.ndarray:
    for path in (folder / "intrinsics.txt", folder / "depth" / "intrinsics.txt"):
        if path.exists():
            return read_intrinsics(path)
    raise InputError(f"{folder}: has depth images but no intrinsics.txt; add the camera's 3×3 matrix")


def _poses(path: Path, names: Iterable[str]) -> dict[str, Pose]:
    if not path.exists():
        return {}
    rows, names = read_poses(path), list(names)
    # A row may give the file's name whole, and a spreadsheet turns 000012 into 12.
    spellings = {_spelling(name): pose for name, pose in rows.items()}
    if len(spellings) < len(rows) or len(set(map(_spelling, names))) < len(names):
        spellings = {}
    poses = {name: pose for name in names if (pose := rows.get(name) or spellings.get(_spelling(name)))}
    missing = [name for name in names if name not in poses]
    if not poses:
        raise InputError(
            f"{path}: names no frame of the recording: it has {next(iter(rows))!r} "
            f"where the files have {missing[0]!r}; use the files' names"
        )
    if missing:
        _log.warning(f"{path}: {len(missing)} frames have no pose, the first being {missing[0]}")
    return poses


def _spelling(name: str) -> str:
    path = Path(name)
    return (path.stem if _kind(path) else name).lstrip("0")


def _read(paths: dict[str, Path], intrinsics: np.ndarray | None) -> Frame:
    image = read_image(paths["images"]) if "images" in paths else None
    cloud = read_cloud(paths["clouds"]).points if "clouds" in paths else None
    depth = read_depth(paths["depth"]) if "depth" in paths else None
    with naming(paths.get("depth")):
        return as_frame(image, cloud, depth, intrinsics)
