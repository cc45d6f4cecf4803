"""RobotCar's front camera: its raw images, and which of them goes with a cloud."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.frames import Frame
from whatwhere.io.images import IMAGE_SUFFIXES, read_image

LARGEST_GAP = 1.0
"""Seconds between a cloud and its image."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submap:
    """Reads a frame when it is called."""

    read_cloud: Callable[[], np.ndarray]
    image: Path | None

    def __call__(self) -> Frame:
        return Frame(read_camera(self.image) if self.image else None, self.read_cloud())


def pair_by_time(wanted: np.ndarray, offered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 1: for each wanted time, the index of the nearest of the sorted offered ones, and the gap."""
    after = np.searchsorted(offered, wanted).clip(max=len(offered) - 1)
    before = (after - 1).clip(0)
    nearest = np.where(np.abs(offered[before] - wanted) <= np.abs(offered[after] - wanted), before, after)
    return nearest, np.abs(offered[nearest] - wanted)


def pair_images(run: Path, images: Path | None, times: np.ndarray) -> list[Path | None]:
    """The image of each time in microseconds, from that run alone; None where there is a gap."""
    home = run if images is None else images / run.name
    files = timed_files(home / "stereo" / "centre", IMAGE_SUFFIXES) or timed_files(home, IMAGE_SUFFIXES)
    if not files:
        if images is not None:
            raise InputError(f"{home}: holds no images. Unpack that run's stereo/centre there.")
        return [None] * len(times)
    offered = np.array(list(files))
    nearest, gaps = pair_by_time(times, offered)
    late = gaps > 1e6 * LARGEST_GAP
    if late.any():
        log.warning(
            f"{home}: {late.sum()} of {len(times)} submaps have no image within {LARGEST_GAP:g} s and get "
            f"none. The first is {times[late][0]}, and the largest gap {gaps.max() / 1e6:.1f} s."
        )
    return [None if gap else files[time] for time, gap in zip(offered[nearest], late, strict=True)]


def timed_files(folder: Path, suffixes: tuple[str, ...]) -> dict[int, Path]:
    """The files that are named for their timestamp, in its order."""
    paths = (path for path in folder.glob("*") if path.suffix.lower() in suffixes and path.stem.isdecimal())
    return dict(sorted((int(path.stem), path) for path in paths))


def read_camera(path: Path) -> np.ndarray:
    """(H, W, 3) uint8 RGB. A grey file is a raw mosaic; one in colour has been developed already."""
    image = read_image(path)
    return demosaic(image[..., 0]) if np.array_equal(image[..., :2], image[..., 1:]) else image


def demosaic(mosaic: np.ndarray) -> np.ndarray:
    """One pixel for each GBRG cell. That halves the size, which is still twice what the network takes."""
    cells = mosaic[: len(mosaic) // 2 * 2, : mosaic.shape[1] // 2 * 2].astype(np.uint16)
    green = (cells[::2, ::2] + cells[1::2, 1::2] + 1) // 2
    return np.stack([cells[1::2, ::2], green, cells[::2, 1::2]], axis=-1).astype(np.uint8)
