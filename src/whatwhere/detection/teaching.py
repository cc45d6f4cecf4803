"""Training a detector: from a folder and a few options to a run of the training loop."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whatwhere.detection.datasets import open_dataset
from whatwhere.detection.datasets.simulated import SIMULATED, SimulatedRooms
from whatwhere.detection.datasets.survey import Surveyed, hold_out, survey
from whatwhere.detection.detector import Detector
from whatwhere.detection.lessons import Lessons
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS, Recipe, Settings
from whatwhere.detection.task import DetectionTask
from whatwhere.errors import InputError
from whatwhere.simulate import ROOM_CLASSES
from whatwhere.training import train
from whatwhere.weights import override

_FURNITURE = (0.2, 3.0)
"""Median longest sides, in metres, that the presets' radii suit."""
_TYPICAL = 0.6
_FINE_TUNING_RATE = 0.25
_FEW_SCANS = 30

log = logging.getLogger(__name__)


def train_detector(
    data: str | Path,
    run: str | Path,
    *,
    preset: str | None = None,
    start: str | Path | None = None,
    minutes: float | None = None,
    validate: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    up: str | None = None,
    units: str | float | None = None,
    furniture: str | Path | None = None,
    device: str | None = None,
) -> dict[str, float]:
    """Train into the folder `run`, or resume there, and return the last validation's scores.

    `data` is a folder of labelled scans, a data set, or "simulated" for fresh rooms. `start` is a model to
    fine-tune. `settings` changes values of the preset by name.
    """
    changes, previous = settings or {}, DetectionNetwork.load(start) if start else None
    recipe = _recipe(preset, previous)
    override(recipe, changes)  # A misspelt setting should not wait for the data to be read.
    dataset = open_dataset(data, seed, furniture).given(up, units)
    scans, validation, classes, surveyed = dataset.scans, dataset.validation, dataset.classes, []
    if not classes:
        surveyed = survey(scans)
        classes = tuple(sorted({box.label for item in surveyed for box in item.labels}))
        if not classes:
            raise InputError(
                f"{data}: its labels hold no boxes, so there is nothing to learn. Label some objects."
            )
        recipe = _fit(recipe, surveyed)
        nothing_new = (
            previous and set(classes) <= set(previous.classes) and recipe.settings == previous.settings
        )
        if nothing_new and len(scans) < _FEW_SCANS:
            recipe = _gentler(recipe)
        if not (validate or validation):
            scans, validation = hold_out(surveyed, seed)
    if validate:
        other = open_dataset(validate, seed, furniture).given(up, units)
        validation = other.validation or other.scans
    recipe = override(recipe, changes)

    kept: tuple[str, ...] = ()
    same_scale = previous is not None and previous.settings.scale == recipe.settings.scale
    if previous and recipe.keep_classes and same_scale:
        kept = previous.classes
    elif previous and recipe.keep_classes:
        log.info("The starting model's other classes are dropped: they cannot be found at the new scale.")
    torch.manual_seed(seed)
    network = DetectionNetwork(recipe.settings, tuple(dict.fromkeys((*kept, *classes))))
    if recipe.settings.head == "votenet":
        if dataset.layout == SIMULATED:
            surveyed = [Surveyed(scan, scan.read().labels, 1.0) for scan in validation]
        published = dict(zip(dataset.classes, dataset.mean_sizes, strict=False))
        network.head.mean_sizes.copy_(_mean_sizes(network, surveyed, published))
    if previous and network.adopt(previous) < 0.5:
        raise InputError(
            f"{start}: its weights do not fit these settings. Leave out --from, or keep its sizes."
        )

    rehearsed: Sequence[Any] = ()
    of_rooms = recipe.settings.indoors and not recipe.settings.colour and set(ROOM_CLASSES) <= set(kept)
    if of_rooms and dataset.layout != SIMULATED:
        rehearsed = SimulatedRooms(f"rehearsal {seed}", 1000, furniture)
    teacher = Detector(previous) if previous and set(kept) - set(classes) else None
    lessons = Lessons(recipe, network.classes, scans, classes, rehearsed, teacher, seed)
    log.info("%s: %d scans to train on and %d to validate on.", dataset.layout, len(scans), len(validation))
    task = DetectionTask(network, lessons, validation, dataset.is_benchmark)
    schedule = recipe.schedule
    if minutes and not dataset.is_benchmark and not {"epochs", "steps"} & changes.keys():
        schedule = replace(schedule, epochs=1e9)  # The time given is the time used.
    return train(task, schedule, Path(run), minutes, seed, device)


def _recipe(preset: str | None, previous: DetectionNetwork | None) -> Recipe:
    if preset is None:
        settings = previous.settings if previous else PRESETS["rooms"].settings
        benchmark = "sunrgbd" if settings.has_heading else "scannet"
        preset = "rooms" if settings.encoder == "compact" else f"{settings.encoder}-{benchmark}"
    if preset not in PRESETS:
        raise InputError(f"There is no detector preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    recipe = PRESETS[preset]
    if previous is None:
        return recipe
    schedule = replace(recipe.schedule, rate=recipe.schedule.rate * _FINE_TUNING_RATE)
    return replace(recipe, settings=previous.settings, schedule=schedule)


def _gentler(recipe: Recipe) -> Recipe:
    """With no class to learn and few scans, a model has more to lose than to gain."""
    return replace(
        recipe, rehearse=0.8, reuse=6, schedule=replace(recipe.schedule, rate=recipe.schedule.rate / 5)
    )


def _fit(recipe: Recipe, surveyed: Sequence[Surveyed]) -> Recipe:
    """Choose the scale, and whether scans are taken for rooms, by the labelled objects."""
    settings, boxes = recipe.settings, [(box, item.metres) for item in surveyed for box in item.labels]
    familiar = any(box.label in ROOM_CLASSES for box, _ in boxes)
    # A table top in millimetres can pass for a room in centimetres, unless the labels are furniture.
    rooms = all(item.metres == 1 or (item.metres and familiar) for item in surveyed)
    if (
        rooms
        and settings.indoors
        and _suits(np.median([max(box.size) * (metres or 1) for box, metres in boxes]), settings)
    ):
        return recipe
    side = float(np.median([max(box.size) for box, _ in boxes]))
    if side <= 0:
        raise InputError("Most labels have no size. Give each box its full extents.")
    up = np.mean([box.axes[:, 2] for box, _ in boxes], axis=0)
    axis = int(np.abs(up).argmax())
    changes = {"indoors": False, "up": "-" * int(up[axis] < 0) + "xyz"[axis]}
    if not _suits(side, settings):
        changes["scale"] = float(f"{_TYPICAL / side:.2g}")
    log.info(
        "Objects are about %.3g units long; the model will infer neither units nor up. Set: %s.",
        side,
        changes,
    )
    return override(recipe, changes)


def _suits(side: float, settings: Settings) -> bool:
    return _FURNITURE[0] <= side * settings.scale <= _FURNITURE[1]


def _mean_sizes(
    network: DetectionNetwork, surveyed: Sequence[Surveyed], published: Mapping[str, Sequence[float]]
) -> torch.Tensor:
    settings, means = network.settings, []
    for name in network.classes:
        sizes = [
            np.multiply(box.size, (item.metres or 1) if settings.indoors else 1)
            for item in surveyed
            for box in item.labels
            if box.label == name
        ]
        means.append(published.get(name) or np.mean(sizes or [np.ones(3)], axis=0))
    return torch.from_numpy(np.maximum(np.array(means) * settings.scale, 0.01))
