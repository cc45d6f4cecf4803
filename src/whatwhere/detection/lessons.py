"""Which example a sample number stands for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from whatwhere.detection.datasets import LabelledScan
from whatwhere.detection.datasets.simulated import SimulatedRooms
from whatwhere.detection.detector import Detector
from whatwhere.detection.examples import Example
from whatwhere.detection.frames import Frame, level, network_columns, thin
from whatwhere.detection.metrics import COARSER
from whatwhere.detection.settings import Recipe
from whatwhere.errors import naming
from whatwhere.geometry import Boxes, box_iou
from whatwhere.simulate import ROOM_CLASSES
from whatwhere.training import shuffled

_POOL = 192
"""Simulated rooms that are shown in turn before any is repeated."""
_CACHED_BYTES = 1 << 28
_DENSE = 100_000
_HUNCH = 0.1


@dataclass
class Lessons:
    """Labelled scans in random order, with two guards against forgetting the classes that they do not label.

    A `teacher`, the starting model, adds its own boxes of those classes, and `rehearsed` rooms are mixed in.
    """

    recipe: Recipe
    classes: Sequence[str]
    scans: Sequence[LabelledScan]
    labelled: Sequence[str]
    """The classes that the scans' labels cover."""
    rehearsed: Sequence[LabelledScan] = ()
    teacher: Detector | None = None
    seed: int = 0
    _cache: dict[str, Example] = field(default_factory=dict)
    _cached_bytes: int = 0

    @property
    def period(self) -> int:
        """After how many samples a simulated room is shown again; 0 if there is no such number."""
        return _POOL if isinstance(self.scans, SimulatedRooms) and self.recipe.reuse > 1 else 0

    def __getitem__(self, sample: int) -> Example:
        share = min(self.recipe.rehearse, 0.9) if self.rehearsed else 0
        rehearsals = int(sample * share)
        if int((sample + 1) * share) > rehearsals:
            return self._example(self._pick(self.rehearsed, rehearsals), rehearsal=True)
        return self._example(self._pick(self.scans, sample - rehearsals), rehearsal=False)

    def _pick(self, scans: Sequence[LabelledScan], sample: int) -> LabelledScan:
        if isinstance(scans, SimulatedRooms):
            return scans[sample // (_POOL * max(self.recipe.reuse, 1)) * _POOL + sample % _POOL]
        return scans[shuffled(sample, len(scans), self.seed)]

    def _example(self, scan: LabelledScan, rehearsal: bool) -> Example:
        example = self._cache.pop(scan.name, None)
        if example is None:
            with naming(scan.name):
                example = self._read(scan, rehearsal)
            self._cached_bytes += example.points.nbytes
        while self._cache and self._cached_bytes > _CACHED_BYTES:
            self._cached_bytes -= self._cache.pop(next(iter(self._cache))).points.nbytes
        self._cache[scan.name] = example
        return example

    def _read(self, scan: LabelledScan, rehearsal: bool) -> Example:
        settings = self.recipe.settings
        cloud, labels, owners = scan.read()
        points = network_columns(cloud, settings)
        up = scan.up_by(labels)
        frame = level(points, settings, up, scan.units)
        if settings.voxel and len(points) > _DENSE:
            points, owners = thin(points, settings.voxel / 2 / frame.scale), None
        if self.teacher and not rehearsal:
            units = scan.units or frame.scale / settings.scale
            found = self.teacher(cloud, up=up, units=units, min_score=_HUNCH)
            labels, others = self._consult(labels, found, frame)
        example = Example.of(points, labels, frame, self.classes, owners)
        if rehearsal:
            # A user's new class may be something that simulated rooms hold without a label.
            example = replace(example, known=np.isin(self.classes, ROOM_CLASSES))
        elif self.teacher:
            example = example.with_boxes_of(Example.of(points[:0], others, frame, self.classes))
        return example.settled(settings)

    def _consult(self, labels: Boxes, found: Boxes, frame: Frame) -> tuple[Boxes, Boxes]:
        """The labels, and the teacher's objects of the classes that they do not cover.

        A label becomes the finer class that the teacher sees in it. Else the two would split its score.
        """
        guesses = [box for box in found if box.label not in self.labelled]
        same = box_iou(frame.upright(labels), frame.upright(guesses)) >= 0.25
        refined = []
        for box, row in zip(labels, same, strict=True):
            finer = (guess.label for guess in compress(guesses, row) if COARSER.get(guess.label) == box.label)
            refined.append(replace(box, label=next(finer, box.label)))
        sure = self.recipe.settings.min_score
        others = (box for box in compress(guesses, same.sum(axis=0) == 0) if (box.score or 0) >= sure)
        return replace(labels, boxes=tuple(refined)), replace(found, boxes=tuple(others))
