"""Average precision of boxes, as the VOC and indoor benchmarks define it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.geometry import box_iou

THRESHOLDS = (0.25, 0.5)
COARSER = {"trash_can": "other_furniture", "wardrobe": "other_furniture"}
"""A fine class counts as the ScanNet class that contains it, where the labels do not tell them apart."""


class Labelled(NamedTuple):
    """A scan's boxes in a level frame."""

    boxes: np.ndarray
    """(N, 7)."""
    labels: Sequence[str]
    scores: np.ndarray


class ClassScore(NamedTuple):
    boxes: int
    ap25: float
    ap50: float


@dataclass(frozen=True)
class Evaluation:
    """Percentages."""

    classes: dict[str, ClassScore]
    """Every class that has labels."""

    def mean(self, min_boxes: int = 1) -> tuple[float, float]:
        """mAP@0.25 and mAP@0.5 over the classes with at least this many labels."""
        rows = [score[1:] for score in self.classes.values() if score.boxes >= min_boxes]
        loose, tight = np.mean(rows or [(0, 0)], axis=0)
        return float(loose), float(tight)

    @property
    def map25(self) -> float:
        return self.mean()[0]

    @property
    def map50(self) -> float:
        return self.mean()[1]


def score(truths: Sequence[Labelled], predictions: Sequence[Labelled]) -> Evaluation:
    """Each prediction claims the label of its class that it overlaps most, if no better one has."""
    counts = Counter(label for truth in truths for label in truth.labels)
    number = {label: k for k, label in enumerate(sorted(counts))}
    guess = {fine: number[coarse] for fine, coarse in COARSER.items() if coarse in number} | number
    rows, start = [np.empty((0, 4))], 0
    for truth, found in zip(truths, predictions, strict=True):
        classes = np.array([guess.get(label, -1) for label in found.labels], np.int64)
        same = classes[:, None] == np.array([number[label] for label in truth.labels], np.int64)
        # The column of zeros gives a scan without labels something to miss.
        overlaps = np.column_stack([box_iou(found.boxes, truth.boxes) * same, np.zeros(len(classes))])
        rows.append(
            np.column_stack([found.scores, classes, overlaps.max(axis=1), start + overlaps.argmax(axis=1)])
        )
        start += len(truth.labels) + 1
    table = np.concatenate(rows)
    table = table[np.argsort(-table[:, 0], kind="stable")]
    scores = {}
    for label, k in number.items():
        overlap, claim = table[table[:, 1] == k, 2:].T
        precisions = (_average_precision(overlap > limit, claim, counts[label]) for limit in THRESHOLDS)
        scores[label] = ClassScore(counts[label], *precisions)
    return Evaluation(scores)


def _average_precision(close: np.ndarray, claim: np.ndarray, count: int) -> float:
    hit = np.zeros(len(close))
    hit[np.flatnonzero(close)[np.unique(claim[close], return_index=True)[1]]] = 1
    precision = hit.cumsum() / np.arange(1, len(hit) + 1)
    return 100 * float(np.maximum.accumulate(precision[::-1])[::-1] @ hit) / count
