"""Recordings with one file for each sensor and frame: our own folder layout, and loose files."""

from __future__ import annotations

import logging
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError, naming
from whatwhere.geometry.poses import Pose
from whatwhere.io.cloud_files import CLOUD_SUFFIXES, read_cloud
from whatwhere.io.files import first_file
from whatwhere.io.frames import Frame, Hints, Recording, Shot, as_frame
from whatwhere.io.images import IMAGE_SUFFIXES, read_depth, read_image, read_intrinsics
from whatwhere.io.poses import read_poses
from whatwhere.io.timing import pair_by_time

Files = dict[str, dict[str, Path]]
"""Paths by frame name, then by the folder that their kind belongs in."""

KINDS = {"images": IMAGE_SUFFIXES, "clouds": CLOUD_SUFFIXES, "depth": (".png", ".tif", ".tiff")}
_NOT_FRAMES = ("poses", "intrinsics", "truth", "readme", "license", "times", "timestamps", "calib")
_TIME = re.compile(r"([0-9]+\.[0-9]+)|([0-9]{10})([0-9]{3}|[0-9]{6}|[0-9]{9})")
"""Seconds with a fraction, or whole milli-, micro- or nanoseconds since 1970."""
_log = logging.getLogger(__name__)


def open_folder(folder: Path, hints: Hints) -> Recording:
    files: Files = {}
    kinds = [kind for kind in KINDS if (folder / kind).is_dir()]
    for kind in kinds:
        gather(files, kind, folder / kind)
    if not kinds:
        for path in listing(folder):
            if path.is_file() and path.stem.lower() not in _NOT_FRAMES and (found := _kind(path)):
                enter(files, found, path, path.stem)
    if not files:
        inside = next(iter(listing(folder)), None)
        fix = f", or name one recording in it, such as {inside.name}" if inside and not kinds else ""
        raise InputError(f"{folder}: holds no frames; put them into its folders images, clouds or depth{fix}")
    sensors = {kind for paths in files.values() for kind in paths}
    if any(len(paths) < len(sensors) for paths in files.values()) and all(map(_TIME.fullmatch, files)):
        files = pair_files(folder, files, {name: _seconds(name) for name in files})
    else:
        check_pairs(folder, files)
    if "depth" in sensors:
        hints = hints.filled(lambda: _intrinsics(folder))
    return assemble(folder, files, _poses(folder / "poses.csv", files), hints)


def open_files(paths: Sequence[Path], hints: Hints) -> Recording:
    files: Files = {}
    for path in paths:
        kind = "depth" if path.absolute().parent.name == "depth" else _kind(path)
        if kind is None or path.is_dir():
            raise InputError(
                f"{path}: is not an image or a cloud; give such files, or one folder, bag or video"
            )
        enter(files, kind, path, path.stem)
    shots = []
    for name, frame in files.items():
        depth = frame.get("depth")
        own = hints.filled(partial(_intrinsics, depth.absolute().parent.parent)) if depth else hints
        shots.append(Shot(name, partial(_read, frame, own)))
    return Recording(paths[0].resolve().parent.name, str(paths[0]), tuple(shots))


def assemble(folder: Path, files: Files, poses: Mapping[str, Pose | None], hints: Hints) -> Recording:
    """The frames in the natural order of their names."""
    names = sorted(files, key=natural_order)
    shots = (Shot(name, partial(_read, files[name], hints), poses.get(name)) for name in names)
    return Recording(folder.resolve().name, str(folder), tuple(shots)).announced()


def gather(files: Files, kind: str, folder: Path) -> None:
    for path in listing(folder):
        if path.suffix.lower() in KINDS[kind]:
            enter(files, kind, path, path.stem)


def enter(files: Files, kind: str, path: Path, name: str) -> None:
    other = files.setdefault(name, {}).setdefault(kind, path)
    if other != path:
        raise InputError(f"{path}: has the same frame name as {other}; rename or remove one of them")


def check_pairs(folder: Path, files: Files) -> None:
    """Report the frames that lack a file which others have."""
    sensors = {kind for paths in files.values() for kind in paths}
    if lonely := [name for name, paths in files.items() if len(paths) < len(sensors)]:
        if all(len(paths) == 1 for paths in files.values()):
            raise InputError(
                f"{folder}: its {' and '.join(sorted(sensors))} share no file name; "
                "give the files of one frame the same name"
            )
        first = min(lonely, key=natural_order)
        _log.warning(f"{folder}: {len(lonely)} frames lack a sensor's file, the first being {first}")


def pair_files(folder: Path, files: Files, seconds: Mapping[str, float]) -> Files:
    """Join files that were taken at nearly one time. A frame is named for the one that gives geometry."""
    ordered = sorted(files, key=seconds.__getitem__)
    names = {
        kind: [name for name in ordered if kind in files[name]] for kind in ("clouds", "depth", "images")
    }
    times = {kind: np.array([seconds[name] for name in own]) for kind, own in names.items() if own}
    frames = [{kind: names[kind][at] for kind, at in frame.items()} for frame in pair_by_time(folder, times)]
    return {
        next(iter(frame.values())): {kind: files[name][kind] for kind, name in frame.items()}
        for frame in frames
    }


def natural_order(name: str) -> list[tuple[str, int, str]]:
    """A sort key: frame2 comes before frame10, and the time 7.25 before 7.5."""
    parts = re.findall(r"([^0-9]*)([0-9]*)(\.[0-9]+)?", name)
    return [(text, int(whole or -1), fraction) for text, whole, fraction in parts]


def listing(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(paths, key=lambda path: natural_order(path.name))


def _kind(path: Path) -> str | None:
    return next((kind for kind, suffixes in KINDS.items() if path.suffix.lower() in suffixes), None)


def _seconds(name: str) -> float:
    return float(name if "." in name else f"{name[:10]}.{name[10:]}")


def _intrinsics(folder: Path) -> np.ndarray:
    if path := first_file((folder / "intrinsics.txt", folder / "depth" / "intrinsics.txt")):
        return read_intrinsics(path)
    raise InputError(
        f"{folder}: has depth images but no intrinsics.txt; add the camera's 3×3 matrix, or pass --intrinsics"
    )


def _poses(path: Path, names: Collection[str]) -> dict[str, Pose]:
    if not path.exists():
        return {}
    rows = read_poses(path)
    # A row may give the file's name whole, a spreadsheet turns 012.50 into 12.5, and a Mac splits é in two.
    spellings = {_spelling(name): pose for name, pose in rows.items()}
    if len(spellings) < len(rows) or len(set(map(_spelling, names))) < len(names):
        spellings = {}
    poses = {name: pose for name in names if (pose := rows.get(name) or spellings.get(_spelling(name)))}
    if not poses:
        raise InputError(
            f"{path}: names no frame of the recording: it has {next(iter(rows), '')!r} "
            f"where the files have {next(iter(names))!r}; use the files' names"
        )
    return poses


def _spelling(name: str) -> str:
    path = Path(name := unicodedata.normalize("NFC", name))
    name = (path.stem if _kind(path) else name).lstrip("0")
    return name.replace(",", ".").rstrip("0").rstrip(".") if re.fullmatch(r"[0-9]*[.,][0-9]+", name) else name


def _read(paths: dict[str, Path], hints: Hints) -> Frame:
    image = read_image(paths["images"]) if "images" in paths else None
    cloud = read_cloud(paths["clouds"]).points if "clouds" in paths else None
    depth = read_depth(paths["depth"], hints.depth_scale or 1000) if "depth" in paths else None
    with naming(paths.get("depth")):
        return as_frame(image, cloud, depth, hints.intrinsics)
