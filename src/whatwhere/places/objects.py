"""The labelled boxes that a map holds in its own frame: storing them, moving them, and finding near ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.geometry.poses import Pose, as_pose, invert

NEARBY = 5.0
"""Metres from the sensor to an object's centre."""


def to_document(boxes: Boxes) -> dict[str, Any]:
    """Plain numbers and lists, ready for JSON."""
    return asdict(boxes, dict_factory=lambda items: {key: _plain(value) for key, value in items})


def from_document(document: dict[str, Any]) -> Boxes:
    boxes = Boxes(**document)
    return replace(
        boxes, boxes=tuple(map(parse_box, document["boxes"])), up=boxes.up and tuple(document["up"])
    )


def parse_box(entry: dict[str, Any]) -> Box:
    (x, y, z), (length, width, height) = map(float, entry["center"]), map(float, entry["size"])
    qx, qy, qz, qw = as_pose([x, y, z, *entry["rotation"]]).rotation or ()
    return Box(str(entry["label"]), (x, y, z), (length, width, height), (qx, qy, qz, qw), entry["score"])


def nearby(boxes: Boxes, world_from_sensor: np.ndarray) -> tuple[Box, ...]:
    """Those within `NEARBY`, nearest first, in the sensor's frame. Walls do not hide any."""
    distances = np.linalg.norm(_centres(boxes) - world_from_sensor[:3, 3], axis=1)
    rows = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= NEARBY)]
    sensor_from_world = invert(world_from_sensor)
    return tuple(boxes[int(row)].moved(sensor_from_world) for row in rows)


def follow(boxes: Boxes, before: Sequence[Pose | None], after: Sequence[Pose | None]) -> Boxes:
    """Each box keeps its pose relative to the place that was nearest to it."""
    pairs = [(old.matrix, new.matrix) for old, new in zip(before, after, strict=True) if old and new]
    known = [(old, new) for old, new in pairs if old is not None and new is not None]
    if not boxes or not known:
        return boxes
    anchors = KDTree([old[:3, 3] for old, _ in known]).query(_centres(boxes))[1]
    motions = (known[anchor][1] @ invert(known[anchor][0]) for anchor in anchors)
    return replace(boxes, boxes=tuple(map(Box.moved, boxes, motions)), aligned=False)


def _centres(boxes: Boxes) -> np.ndarray:
    return np.reshape([box.center for box in boxes], (-1, 3))


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()
