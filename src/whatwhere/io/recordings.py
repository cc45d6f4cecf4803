"""Opening a recording, whatever its layout."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.io.bag_files import is_bag
from whatwhere.io.bags import open_bag
from whatwhere.io.files import StrPath
from whatwhere.io.folders import KINDS, listing, open_files, open_folder
from whatwhere.io.frames import Hints, Recording
from whatwhere.io.images import as_intrinsics, read_intrinsics
from whatwhere.io.sequences import open_kitti, open_seven_scenes, open_tum
from whatwhere.io.videos import is_video, open_video

Source = StrPath | Sequence[StrPath] | Recording


def open_recording(
    source: Source,
    *,
    topics: Sequence[str] = (),
    intrinsics: StrPath | ArrayLike | None = None,
    depth_scale: float | None = None,
) -> Recording:
    """List the frames of a folder, a data set's sequence, a bag, a video, or loose files.

    `topics` are those of a bag to read. `intrinsics` is the depth camera's (3, 3) matrix or a text file of
    it, and `depth_scale` what an integer depth image stores for one metre; both override the recording's own.
    """
    if isinstance(source, Recording):
        return source
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]
    if not paths:
        raise InputError("no recording was given; name a folder or files")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such folder or file; check the path")
    if depth_scale is not None and not 0 < depth_scale < math.inf:
        raise InputError(f"the depth scale is {depth_scale}; give the value of one metre, such as 1000")
    if isinstance(intrinsics, str | os.PathLike):
        intrinsics = read_intrinsics(intrinsics)
    hints = Hints(None if intrinsics is None else as_intrinsics(intrinsics), depth_scale)
    path, alone = paths[0], len(paths) == 1
    if alone and is_bag(path):
        return open_bag(path, [topics] if isinstance(topics, str) else topics, hints)
    if topics:
        raise InputError(f"{path}: is not a bag, and so has no topics; leave out --topic")
    if alone and is_video(path):
        return open_video(path)
    if alone and path.is_dir():
        return (
            open_kitti(path)
            or open_tum(path, hints)
            or open_seven_scenes(path, hints)
            or open_folder(path, hints)
        )
    return open_files(paths, hints)


def open_recordings(folder: StrPath) -> list[Recording]:
    """Those of a folder that holds one recording per drive, in the order of their names."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: there is no such folder; give a folder of recordings, one per drive")
    drives = [path for path in listing(Path(folder)) if path.is_dir() or is_bag(path)]
    if not drives or any(path.name in KINDS for path in drives):
        raise InputError(f"{folder}: holds no recordings; give a folder of recordings, one per drive")
    return [open_recording(path) for path in drives]
