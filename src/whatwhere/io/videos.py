"""A video file as a recording of images without poses."""

from __future__ import annotations

import weakref
from collections.abc import Generator
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import GET_AGAIN, reading
from whatwhere.io.frames import Frame, Recording, Shot, as_frame

_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".mpg", ".mpeg")
# FFmpeg goes by a file's contents, and a playlist would make it open other files and addresses.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


def open_video(path: Path) -> Recording:
    """Frames are named by their number, from 000000. They are counted by decoding: headers only estimate."""
    with reading(path, "video"):
        count = sum(1 for _ in _decode(path))
        if not count:
            raise InputError(f"it has no frames; {GET_AGAIN}")
    player = _Player(path)
    shots = (Shot(f"{number:06}", partial(player.read, number)) for number in range(count))
    return Recording(path.stem, str(path), tuple(shots))


class _Player:
    """It decodes forwards, and starts again for an earlier frame."""

    _next: int

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self._rewind()

    def read(self, number: int) -> Frame:
        with self._lock, reading(self._path, "video"):
            if number < self._next:
                self._rewind()
            skipped, self._next = number - self._next, number + 1
            picture = next(islice(self._pictures, skipped, None))
            # A phone stores its frames as the sensor lies, and says by how much to turn them.
            return as_frame(np.rot90(picture.to_ndarray(format="rgb24"), round(picture.rotation / 90)))

    def _rewind(self) -> None:
        self._pictures, self._next = _decode(self._path), 0
        weakref.finalize(self, self._pictures.close)


def _decode(path: Path) -> Generator[Any]:
    try:
        import av
    except ImportError:
        raise InputError("reading video needs an extra; run: pip install 'whatwhere[video]'") from None

    with av.open(str(path.resolve()), container_options=_CONTAINERS) as container:
        if not container.streams.video:
            raise InputError(f"it has no video track, or is cut off; {GET_AGAIN}")
        yield from container.decode(container.streams.video[0])
