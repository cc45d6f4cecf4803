"""Detection as a job for the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from whatwhere.detection.datasets import LabelledScan
from whatwhere.detection.detector import Detector
from whatwhere.detection.evaluation import evaluate
from whatwhere.detection.examples import augment, make_batch
from whatwhere.detection.lessons import Lessons
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.networks.targets import Targets
from whatwhere.detection.pyramid import Pyramid
from whatwhere.training import Task
from whatwhere.weights import flatten


class _Objective(nn.Module):
    def __init__(self, network: DetectionNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: tuple[Pyramid, Targets]) -> dict[str, Tensor]:
        return self.network.losses(*batch)


class DetectionTask(Task):
    def __init__(
        self, network: DetectionNetwork, lessons: Lessons, validation: Sequence[LabelledScan], benchmark: bool
    ) -> None:
        self.network, self.lessons, self.validation, self.benchmark = network, lessons, validation, benchmark
        self.objective, self.size = _Objective(network), len(lessons.scans)
        self.period = lessons.period
        self.identity = {**flatten(lessons.recipe), "classes": network.classes, "number of scans": self.size}

    def batch(self, samples: Sequence[int]) -> tuple[Pyramid, Targets]:
        recipe, rng = self.lessons.recipe, np.random.default_rng([self.lessons.seed, samples[0]])
        crops = [self.lessons[sample].cropped(recipe.settings, rng) for sample in samples]
        return make_batch([augment(crop, recipe.augmentation, rng) for crop in crops], recipe.settings, rng)

    def advance(self, step: int, progress: float) -> None:
        if halvings := self.lessons.recipe.norm_halvings:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm1d):
                    module.momentum = 0.5 ** (1 + int(progress * halvings))

    def validate(self) -> dict[str, float]:
        if not self.validation:
            return {}
        result = evaluate(Detector(self.network), self.validation, self.benchmark)
        return {"mAP@0.25": result.map25, "mAP@0.5": result.map50}

    def save(self, path: Path) -> None:
        self.network.save(path)
