"""What the layouts of ScanNet and SUN RGB-D share: finding files, splits, and boxes stored as rows."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.detection.benchmarks import MeanSizes
from whatwhere.detection.datasets.scans import Contents, Dataset, LabelledScan
from whatwhere.errors import InputError
from whatwhere.geometry import Box, Boxes, box_iou

_NAMED = 10

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A frame that a release lists."""

    name: str
    files: Sequence[Path]
    """All that it needs."""
    read: Callable[[], Contents]


def find(folder: Path, pattern: str, depth: int = 2) -> list[Path]:
    """The matches at the first depth that has any. A release has too many files to walk it whole."""
    for level in range(depth + 1):
        if found := sorted(folder.glob("*/" * level + pattern)):
            return found
    return []


def benchmark(
    layout: str, sizes: MeanSizes, training: Sequence[Entry], validation: Sequence[Entry]
) -> Dataset:
    """The frames that are there. The others are named, as a figure on part of a split is not comparable."""
    splits = []
    for split, entries in (("training", training), ("validation", validation)):
        whole = [all(map(Path.is_file, entry.files)) for entry in entries]
        if missing := [entry.name for entry, there in zip(entries, whole, strict=True) if not there]:
            names = ", ".join(missing[:_NAMED]) + "..." * (len(missing) > _NAMED)
            log.warning(
                "%s: %d of %d %s frames are missing: %s", layout, len(missing), len(entries), split, names
            )
        splits.append(
            [LabelledScan(e.name, e.read, "z", "m") for e, there in zip(entries, whole, strict=True) if there]
        )
    if not any(splits):
        lacking = next(
            (file for e in (*training, *validation) for file in e.files if not file.is_file()), "frames"
        )
        raise InputError(f"{layout}: none of its frames is whole; it lacks {lacking}. Unpack the data again.")
    if not splits[1]:
        log.warning("%s: there is no validation split, so all %d frames are used.", layout, len(splits[0]))
    scans, held = splits if splits[0] else splits[::-1]
    return Dataset(layout, scans, held, tuple(sizes), tuple(sizes.values()))


def upright_boxes(rows: np.ndarray, labels: Iterable[str]) -> Boxes:
    """From (N, 6) centres and full sizes, or (N, 7) with a counter-clockwise yaw."""
    boxes = (
        Box(label, (x, y, z), (a, b, c), (0.0, 0.0, math.sin(sum(yaw) / 2), math.cos(sum(yaw) / 2)))
        for (x, y, z, a, b, c, *yaw), label in zip(rows.tolist(), labels, strict=True)
    )
    if not np.isfinite(rows).all() or (rows[:, 3:6] < 0).any():
        raise InputError("a box has a negative size or a value that is not finite")
    return Boxes(tuple(boxes), aligned=rows.shape[1] == 6)


def extents(points: np.ndarray, instances: np.ndarray, numbers: Iterable[int]) -> np.ndarray:
    """(N, 6) centres and sizes of the points of these instances."""
    parts = (points[instances == number] for number in numbers)
    return np.reshape([[(p.max(0) + p.min(0)) / 2, np.ptp(p, axis=0)] for p in parts], (-1, 6)).astype(float)


def owners_by_fit(points: np.ndarray, instances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each point's box, or −1. Preprocessed files do not say which instance a box was made from."""
    if len(instances) != len(points):
        raise InputError(f"it has {len(instances)} instance labels for {len(points)} points")
    numbers, instances = np.unique(instances, return_inverse=True)
    hulls = extents(points, instances, range(len(numbers)))
    overlaps = box_iou(*(np.pad(boxes, ((0, 0), (0, 1))) for boxes in (rows, hulls)))
    owners, fitting = np.full(len(numbers), -1), np.flatnonzero(overlaps.max(axis=1) > 0.1)
    owners[overlaps.argmax(axis=1)[fitting]] = fitting
    return owners[instances]
