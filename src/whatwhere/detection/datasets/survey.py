"""Looking over a user's labelled scans before training: sizes, faults, and which show the same room."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from whatwhere.detection.datasets.scans import LabelledScan
from whatwhere.detection.frames import SCAN_FRAME, about_z
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes, level_room, points_in_boxes
from whatwhere.progress import tracked

_MOST_POINTS = 200_000
_HELD_OUT = 0.15
_FEWEST_ROOMS_TO_SPLIT = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Surveyed:
    scan: LabelledScan
    labels: Boxes
    metres: float | None
    """Per unit, if the scan looks like a room."""


def survey(scans: Sequence[LabelledScan]) -> list[Surveyed]:
    """Read every scan, and warn of labels that hold no points or look mirrored."""
    found = []
    for scan in tracked(scans, "Checking labels"):
        cloud, labels, _ = scan.read()
        if not len(cloud.points):
            raise InputError(f"{scan.name}: has no finite points. Export it again, or remove it.")
        for fault in label_faults(cloud.points, labels):
            log.warning("%s: %s", scan.name, fault)
        try:
            metres = level_room(cloud.points, scan.up_by(labels), scan.units).units
        except InputError:
            metres = None
        found.append(Surveyed(scan, labels, metres))
    return found


def coverage(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Per (7,) box: how many of its 4×4×4 cells hold points. A box on its object has points all over."""
    filled = np.zeros(len(boxes))
    for k, (box, inside) in enumerate(zip(boxes, points_in_boxes(points, boxes), strict=True)):
        local = (points[inside] - box[:3]) @ about_z(box[6])
        filled[k] = len(np.unique(np.floor(local / np.maximum(box[3:6], 1e-9) * 3.999 + 2) @ (1, 4, 16)))
    return filled


def label_faults(points: np.ndarray, labels: Boxes) -> list[str]:
    if not labels:
        return []
    some = points[:: len(points) // _MOST_POINTS + 1]
    boxes = SCAN_FRAME.upright(labels)

    own = coverage(some, boxes)
    empty = Counter(
        box.label for box, cells in zip(labels, own, strict=True) if not (cells or box.contains(points).any())
    )
    faults = (
        [f"labels hold no points: {', '.join(f'{n} {name}' for name, n in empty.items())}."] if empty else []
    )
    mirrors = {
        "x negated": boxes * (-1, 1, 1, 1, 1, 1, -1),
        "y negated": boxes * (1, -1, 1, 1, 1, 1, -1),
        "x and y exchanged": boxes[:, [1, 0, 2, 4, 3, 5, 6]] * (1, 1, 1, 1, 1, 1, -1),
        "their headings negated": boxes * (1, 1, 1, 1, 1, 1, -1),
    }
    change, cells = max(
        ((name, coverage(some, mirrored).sum()) for name, mirrored in mirrors.items()),
        key=lambda pair: pair[1],
    )
    if cells > 1.15 * own.sum() + 4:
        faults.append(f"the labels look mirrored: they fit the points better with {change}.")
    return faults


def hold_out(surveyed: Sequence[Surveyed], seed: int) -> tuple[list[LabelledScan], list[LabelledScan]]:
    """Scans for training and for validation, with all scans of a room on one side.

    A room is not held out if training would lose a class by it.
    """
    rooms = same_rooms(surveyed)
    order = np.random.default_rng(seed).permutation(np.unique(rooms))
    wanted = max(round(_HELD_OUT * len(order)), 1) if len(order) >= _FEWEST_ROOMS_TO_SPLIT else 0
    classes = [{box.label for box in item.labels} for item in surveyed]
    held = np.zeros(len(surveyed), bool)
    for room in order:
        trial = held | (rooms == room)
        taught, tested = (set().union(*compress(classes, side)) for side in (~trial, rooms == room))
        if wanted and tested and taught == set().union(*classes):
            held, wanted = trial, wanted - 1
    scans = [item.scan for item in surveyed]
    return list(compress(scans, ~held)), list(compress(scans, held))


def same_rooms(surveyed: Sequence[Surveyed]) -> np.ndarray:
    """A number for each scan's room: scans share one if their names or their objects' layouts agree."""
    names = [str(Path(item.scan.name).with_suffix("")) for item in surveyed]
    stems = [
        re.sub(r"[-_ .](re)?(scan|take|v)?\d+$|[-_ ](rescan|copy|[a-z])$| \(\d+\)$", "", name)
        for name in names
    ]
    # Names that differ only in one running number say nothing: scan_1, scan_2...
    if len(set(stems)) == 1 and not re.search(r"\d", Path(stems[0]).name):
        stems = names
    by_name = _overlaps([{stem} for stem in stems]) > 0
    layouts = [_layout(item.labels, item.metres or 1.0) for item in surveyed]
    sizes = np.array([max(len(layout), 12) for layout in layouts])
    by_layout = _overlaps(layouts) > 0.5 * np.sqrt(np.outer(sizes, sizes))
    return connected_components(by_name | by_layout, directed=False)[1]


def _layout(labels: Boxes, metres: float) -> set[object]:
    """Distances between objects of different classes, which no rigid motion changes."""
    return {
        (a.label, b.label, round(4 * metres * float(np.linalg.norm(np.subtract(a.center, b.center)))))
        for a, b in combinations(sorted(labels[:100], key=lambda box: box.label), 2)
        if a.label != b.label
    }


def _overlaps(sets: Sequence[set]) -> np.ndarray:
    """The size of the intersection of each pair of sets."""
    columns: dict[object, int] = {}
    indices = [columns.setdefault(member, len(columns)) for members in sets for member in members]
    table = csr_array(
        (np.ones(len(indices)), indices, np.cumsum([0, *map(len, sets)])), (len(sets), len(columns) + 1)
    )
    return (table @ table.T).toarray()
