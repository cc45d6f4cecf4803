"""Training night-to-day: from two folders of images to a run of the training loop."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whatwhere.errors import InputError
from whatwhere.io.images import IMAGE_SUFFIXES, read_image
from whatwhere.places.datasets import is_oxford, open_drives, oxford
from whatwhere.places.datasets.camera import Submap, read_camera
from whatwhere.places.night.settings import PRESETS
from whatwhere.places.night.task import Images, NightTask
from whatwhere.places.night.translator import NightToDay
from whatwhere.training import train
from whatwhere.training.lengths import as_asked
from whatwhere.weights import override
from whatwhere.weights.devices import choose_device
from whatwhere.weights.files import load_weights

_SIDES = ("night", "day")
_HELD_OUT = 20

log = logging.getLogger(__name__)


def train_night(
    data: str | Path,
    run: str | Path,
    *,
    day: str | Path | None = None,
    preset: str | None = None,
    start: str | Path | None = None,
    minutes: float | None = None,
    validate: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    images: str | Path | None = None,
    device: str | None = None,
) -> dict[str, float]:
    """Train into the folder `run`, or resume there, and return the last validation's scores.

    `data` holds folders with the word "night" or "day" in their names, or is one of Oxford's layouts, whose
    `images` may lie elsewhere. With `day`, it is the folder of night images. They need not be paired.
    """
    if (preset := preset or "compact") not in PRESETS:
        raise InputError(f"There is no night preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    changes, previous = settings or {}, NightToDay.load(start, "cpu") if start else None
    recipe = PRESETS[preset]
    recipe = override(replace(recipe, settings=previous.settings) if previous else recipe, changes)
    training = _open(Path(data), day, images)
    if validate:
        validation = _open(Path(validate), None, images)
    else:
        ends = {side: len(some) - len(some) // _HELD_OUT for side, some in training.items()}
        validation = {side: some[ends[side] :] or some for side, some in training.items()}
        training = {side: some[: ends[side]] for side, some in training.items()}
    log.info("%d night and %d day images to train on.", *(len(training[side]) for side in _SIDES))
    torch.manual_seed(seed)
    model = NightToDay(recipe.settings)
    if previous:
        load_weights(model, previous.state_dict(), Path(str(start)))
    task = NightTask(model.to(choose_device(device)), recipe, training, validation, seed)
    return train(task, as_asked(recipe.schedule, changes, minutes), Path(run), minutes, seed, device)


def _open(data: Path, day: str | Path | None, images: str | Path | None) -> Images:
    if not data.is_dir():
        raise InputError(f"{data}: there is no such folder. Give one that holds the folders night and day.")
    found: dict[str, list[Callable[[], np.ndarray]]] = {side: [] for side in _SIDES}
    if day is not None:
        found = {"night": _listed(data), "day": _listed(Path(day))}
    elif is_oxford(data):
        drives = open_drives(data, True, images).recordings  # Outside the test squares.
        for side, runs in zip(_SIDES, (oxford.NIGHT_RUNS, oxford.DAY_RUNS), strict=True):
            shots = (shot for drive in drives if drive.name in runs for shot in drive)
            paths = (shot.read.image for shot in shots if isinstance(shot.read, Submap))
            found[side] = [partial(read_camera, path) for path in paths if path]
    else:
        for folder in sorted(path for path in data.iterdir() if path.is_dir()):
            words = re.findall("[a-z]+", folder.name.lower())
            if named := next((side for side in _SIDES if side in words), None):
                found[named] += _listed(folder)
    for side in _SIDES:
        if not found[side]:
            raise InputError(
                f"{data}: has no {side} images. Put them into its folder {side}, "
                "or give a folder of night images and then one of day images."
            )
    return found


def _listed(folder: Path) -> list[Callable[[], np.ndarray]]:
    """A recording's images, or a bare folder's."""
    home = folder / "images" if (folder / "images").is_dir() else folder
    paths = sorted(path for path in home.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not paths:
        raise InputError(f"{folder}: holds no images. Give a folder of them, or a recording that has some.")
    return [partial(read_image, path) for path in paths]
