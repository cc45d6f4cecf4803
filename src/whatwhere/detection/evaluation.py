"""Running a detector over labelled scans."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from whatwhere.detection.datasets import LabelledScan, open_dataset
from whatwhere.detection.detector import Detector
from whatwhere.detection.frames import Frame
from whatwhere.detection.metrics import Evaluation, Labelled, score
from whatwhere.detection.selection import Candidates, Found, select_for_benchmark
from whatwhere.errors import InputError, naming
from whatwhere.geometry import Boxes, box_hulls
from whatwhere.geometry.surfaces import frame_with_up
from whatwhere.progress import tracked
from whatwhere.weights.processes import gather, share

_MIN_SCORE = 0.01


def evaluate_detector(
    data: str | Path,
    model: str | Path = "rooms",
    *,
    protocol: Literal["users", "benchmark"] | None = None,
    up: str | None = None,
    units: str | float | None = None,
    furniture: str | Path | None = None,
    device: str | None = None,
) -> Evaluation:
    """Average precision on a folder of labelled scans, or on a data set's validation split.

    The protocol "users" scores the boxes that `detect` gives from a score of 0.01. "benchmark" is the
    published post-processing, and the default for ScanNet and SUN RGB-D.
    """
    dataset = open_dataset(data, furniture=furniture).given(up, units)
    benchmark = protocol == "benchmark" if protocol else dataset.is_benchmark
    result = evaluate(Detector.load(model, device), dataset.validation or dataset.scans, benchmark)
    if not result.classes:
        raise InputError(
            f"{data}: its labels hold no boxes, so there is nothing to score. Label some objects."
        )
    return result


def evaluate(detector: Detector, scans: Sequence[LabelledScan], benchmark: bool = False) -> Evaluation:
    """Under torchrun, the processes share the scans and all get the result."""
    pairs = gather([_compare(detector, scan, benchmark) for scan in tracked(share(scans), "Evaluating")])
    return score([truth for truth, _ in pairs], [found for _, found in pairs])


def _compare(detector: Detector, scan: LabelledScan, benchmark: bool) -> tuple[Labelled, Labelled]:
    cloud, labels, _ = scan.read()
    up = scan.up_by(labels)

    def as_published(candidates: Candidates) -> Found:
        found = select_for_benchmark(candidates)
        return found._replace(boxes=box_hulls(found.boxes)) if labels.aligned else found

    with naming(scan.name):
        if benchmark:
            found = detector.run(cloud, as_published, labels.aligned, up, scan.units)
        else:
            found = detector(cloud, min_score=_MIN_SCORE, aligned=labels.aligned, up=up, units=scan.units)
    frame = Frame(cloud.points[0].astype(np.float64), frame_with_up(_vertical(labels, found)), 1.0)
    return _labelled(labels, frame), _labelled(found, frame)


def _vertical(labels: Boxes, found: Boxes) -> np.ndarray:
    """The axis that the labels stand on. In a tilted scan, it need not be the floor's normal."""
    up = np.array(found.up)
    axes = np.vstack([sign * labels[0].axes.T for sign in (1, -1)]) if labels else up[None]
    return axes[(axes @ up).argmax()]


def _labelled(boxes: Boxes, frame: Frame) -> Labelled:
    rows = frame.upright(boxes)
    for row, box in zip(rows, boxes, strict=True):
        # A box that leans is scored as the upright one over its base that spans its heights.
        axes = frame.rotation @ box.axes
        if np.abs(axes[2]).max() < 1 - 1e-9:
            stem = axes[:, np.abs(axes[2]).argmax()]
            row[:2] -= stem[:2] * np.sign(stem[2]) * row[5] / 2
            row[5] = np.abs(axes[2]) @ box.size
    return Labelled(rows, [box.label for box in boxes], np.array([box.score or 0 for box in boxes]))
