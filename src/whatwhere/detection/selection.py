"""From a network's many proposals to the boxes that users see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whatwhere.geometry import box_hulls, non_maximum_suppression, points_in_boxes

_WEAKEST = 0.01
_PADDING = 0.12
"""Added to each size before overlaps are judged: two boxes of one thin door may not touch at all."""
_SAME_CLASS, SAME_OBJECT = 0.2, 0.45


class Candidates(NamedTuple):
    boxes: np.ndarray
    """(P, 7) upright boxes."""
    scores: np.ndarray
    """(P, classes)."""
    objectness: np.ndarray
    points: np.ndarray
    """(N, 3): those that the network saw."""
    looks: np.ndarray
    """(P,) which of the network's looks at the scan, from 0, each proposal comes from."""


class Found(NamedTuple):
    boxes: np.ndarray
    """(N, 7), best first."""
    scores: np.ndarray
    classes: np.ndarray

    def take(self, rows: np.ndarray) -> Found:
        return Found(self.boxes[rows], self.scores[rows], self.classes[rows])


_NOTHING = Found(np.empty((0, 7)), np.empty(0), np.empty(0, np.int64))


def select(candidates: Candidates, min_score: float, confident: float) -> Found:
    """One box per object and class, with the mean over the looks of their best scores for it.

    An object's second-best label always scores below `confident`.
    """
    present = candidates.scores.max(axis=0, initial=0) >= min_score
    rows, classes = np.nonzero((candidates.scores >= _WEAKEST) & present)
    found = Found(candidates.boxes[rows], candidates.scores[rows, classes], classes)
    leaders = non_maximum_suppression(
        padded(found.boxes), found.scores, _SAME_CLASS, found.classes, min_score
    )
    wanted = np.flatnonzero(found.scores[leaders] >= min_score)
    kept, members = np.unique(leaders[wanted], return_inverse=True)
    best = np.zeros((len(kept), candidates.looks.max(initial=0) + 1))
    np.maximum.at(best, (members, candidates.looks[rows[wanted]]), found.scores[wanted])
    found = Found(_merge(found.take(kept), found.take(wanted), members), best.mean(axis=1), classes[kept])
    found = found.take(found.scores >= min_score)
    rivals = non_maximum_suppression(padded(found.boxes), found.scores, SAME_OBJECT)
    # This leaves low scores nearly as they are, and keeps the order of high ones.
    capped = 0.99 * confident * np.tanh(found.scores / max(confident, _WEAKEST))
    found = found._replace(scores=np.where(rivals == np.arange(len(rivals)), found.scores, capped))
    order = np.argsort(-found.scores, kind="stable")
    return found.take(order[found.scores[order] >= min_score])


def join_tiles(parts: Sequence[Found], confident: float) -> Found:
    """All tiles' boxes, best first, with each object on a border once."""
    found = Found(*map(np.concatenate, zip(_NOTHING, *parts, strict=True)))
    if len(parts) < 2:
        return found
    found = found.take(np.argsort(-found.scores, kind="stable"))
    found = found.take(
        np.unique(non_maximum_suppression(padded(found.boxes), found.scores, _SAME_CLASS, found.classes))
    )
    sure = np.count_nonzero(found.scores >= confident)
    rivals = non_maximum_suppression(padded(found.boxes[:sure]), found.scores[:sure], SAME_OBJECT)
    return found.take(np.append(np.unique(rivals), np.arange(sure, len(found.scores))))


def select_for_benchmark(candidates: Candidates) -> Found:
    """The post-processing behind the published ScanNet and SUN RGB-D figures: every box gets every label."""
    boxes, scores, objectness, points, _ = candidates
    kept = np.flatnonzero(objectness > 0.05)
    kept = kept[points_in_boxes(points, boxes[kept]).sum(axis=1) >= 5]
    leaders = non_maximum_suppression(
        box_hulls(boxes[kept]), objectness[kept], 0.25, scores[kept].argmax(axis=1)
    )
    kept = kept[np.unique(leaders)]
    classes = np.arange(scores.shape[1])
    return Found(
        np.repeat(boxes[kept], len(classes), axis=0), scores[kept].ravel(), np.tile(classes, len(kept))
    )


def padded(boxes: np.ndarray) -> np.ndarray:
    return boxes + _PADDING * np.array([0, 0, 0, 1, 1, 1, 0])


def _merge(kept: Found, absorbed: Found, members: np.ndarray) -> np.ndarray:
    """For each kept box, the mean of those that it absorbed, weighted towards the best."""
    boxes = absorbed.boxes.copy()
    quarters = np.round((boxes[:, 6] - kept.boxes[members, 6]) / (math.pi / 2))
    boxes[:, 6] -= quarters * math.pi / 2
    boxes[:, 3:5] = np.where(quarters[:, None] % 2, boxes[:, 4:2:-1], boxes[:, 3:5])
    weights = (absorbed.scores / kept.scores[members]) ** 4
    sums = np.column_stack([np.bincount(members, weights * column) for column in boxes.T])
    return sums / np.bincount(members, weights)[:, None]


def long_side_first(boxes: np.ndarray) -> np.ndarray:
    """The same boxes, each with its x along its longer side and a yaw within ±90°."""
    turned = boxes[:, 4] > boxes[:, 3]
    yaw = (boxes[:, 6] + (turned + 1) * math.pi / 2) % math.pi - math.pi / 2
    return np.column_stack(
        [boxes[:, :3], boxes[:, 3:5].max(axis=1), boxes[:, 3:5].min(axis=1), boxes[:, 5], yaw]
    )


def tight_hulls(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Axis-aligned boxes of the objects in turned boxes.

    A hull is too large where the object does not fill its box's corners, so each side moves in to the
    object's points, but no further than a round object would allow.
    """
    hulls = box_hulls(boxes)
    cos, sin = np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:])
    round_ = np.hypot(boxes[:, 3:5] * cos, boxes[:, 4:2:-1] * sin)
    loose = np.flatnonzero((hulls[:, 3:5] > 1.05 * round_).any(axis=1))
    for row, inside in zip(loose, points_in_boxes(points, boxes[loose], 0.02), strict=True):
        own = points[inside]
        own = own[own[:, 2] > boxes[row, 2] - 0.35 * boxes[row, 5], :2] - boxes[row, :2]  # without the floor
        if len(own):
            limits = round_[row] / 2, hulls[row, 3:5] / 2
            low, high = np.clip(-own.min(axis=0), *limits), np.clip(own.max(axis=0), *limits)
            hulls[row, :2] += (high - low) / 2
            hulls[row, 3:5] = high + low
    return hulls
