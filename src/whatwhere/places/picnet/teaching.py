"""Training PIC-Net: from a folder of drives and a few options to a run of the training loop."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whatwhere.errors import InputError, naming
from whatwhere.places.datasets import Drives, open_drives
from whatwhere.places.datasets.drives import hold_out
from whatwhere.places.night.translator import NightToDay
from whatwhere.places.picnet.cache import fill_cache
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.places.picnet.mining import Tuples
from whatwhere.places.picnet.network import PICNet
from whatwhere.places.picnet.settings import PRESETS, Recipe
from whatwhere.places.picnet.suitability import require_fit, sensors_of
from whatwhere.places.picnet.task import PlacesTask, Validation
from whatwhere.training import train
from whatwhere.training.lengths import as_asked
from whatwhere.weights import override
from whatwhere.weights.devices import choose_device

_FINE_TUNING_RATE = 0.25

log = logging.getLogger(__name__)


def train_places(
    data: str | Path,
    run: str | Path,
    *,
    preset: str | None = None,
    start: str | Path | None = None,
    minutes: float | None = None,
    validate: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    night: str | Path | None = None,
    images: str | Path | None = None,
    cache: str | Path | None = None,
    device: str | None = None,
) -> dict[str, float]:
    """Train into the folder `run`, or resume there, and return the last validation's scores.

    `data` is a folder of recordings with poses in one frame, or one of Oxford's layouts, whose `images`
    may lie elsewhere. `start` is a model to fine-tune, and `night` one that turns night images into day.
    `settings` changes values of the preset by name. Prepared frames are kept in `cache`, or in the run.
    """
    changes, previous = settings or {}, PICNetDescriber.load(start, "cpu") if start else None
    recipe = _recipe(preset, previous)
    override(recipe, changes)  # A misspelt setting should not wait for the data to be read.
    translator = NightToDay.load(night, "cpu") if night else previous.night if previous else None
    drives = open_drives(data, True, images)
    if preset is None and previous is None:
        recipe = _fit(recipe, drives)
    recipe = override(recipe, changes)
    if validate:
        held: Drives | None = open_drives(validate, False, images)
    else:
        drives, held = hold_out(drives, recipe.other_place)
    for source, some in ((data, drives), (validate or data, held)):
        if some:
            require_fit(recipe.settings, some, source, every_sensor=some is drives)

    torch.manual_seed(seed)
    model = PICNetDescriber(PICNet(recipe.settings), translator)
    if previous is None and "image" in recipe.settings.sensors:
        model.network.image_trunk.load_published()
    elif previous is not None:
        _adopt(model.network, previous.network, str(start))
    model.to(choose_device(device)).eval()

    folder = Path(cache or Path(run, "cache"))
    entries = fill_cache(folder, model, drives, recipe.frozen)
    whole = [row for row, entry in enumerate(entries) if len(entry) == len(recipe.settings.sensors)]
    if not whole:
        sensors = " and ".join(recipe.settings.sensors)
        raise InputError(
            f"{data}: no frame has a usable {sensors}. Check the files, and --set reach and ground."
        )
    if len(whole) < len(entries):
        log.warning(
            "%s: %d frames have a missing or blank sensor, and are left out.", data, len(entries) - len(whole)
        )
    with naming(data):
        tuples = Tuples(np.concatenate(drives.positions())[whole], recipe)
    validation = Validation(held, fill_cache(folder, model, held, recipe.frozen)) if held else None
    log.info("%s: %d frames to train on and %d to validate on.", drives.layout, len(whole), len(held or ()))
    task = PlacesTask(model, [entries[row] for row in whole], tuples, validation, seed)
    return train(task, as_asked(recipe.schedule, changes, minutes), Path(run), minutes, seed, device)


def _recipe(preset: str | None, previous: PICNetDescriber | None) -> Recipe:
    if preset is None:
        alike = (
            name for name, recipe in PRESETS.items() if previous and recipe.settings == previous.settings
        )
        preset = next(alike, "compact")
    if preset not in PRESETS:
        raise InputError(f"There is no places preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    recipe = PRESETS[preset]
    if previous is None:
        return recipe
    schedule = replace(recipe.schedule, rate=recipe.schedule.rate * _FINE_TUNING_RATE)
    return replace(recipe, settings=previous.settings, schedule=schedule)


def _fit(recipe: Recipe, drives: Drives) -> Recipe:
    """Leave out the branch of a sensor that the drives lack."""
    present = sensors_of(drives)
    changes = {sensor: "none" for sensor in recipe.settings.sensors if present and sensor not in present}
    changes |= {"metric": "false"} if drives.prepared else {}
    if changes:
        log.info("To suit the data, set: %s.", ", ".join(f"{key}={value}" for key, value in changes.items()))
    return override(recipe, changes)


def _adopt(network: PICNet, previous: PICNet, source: str) -> None:
    """Take the weights that fit, so that a branch or an attention can be added to a trained model."""
    own = network.state_dict()
    fitting = {
        name: one
        for name, one in previous.state_dict().items()
        if name in own and own[name].shape == one.shape
    }
    if 2 * len(fitting) < min(len(own), len(previous.state_dict())):
        raise InputError(
            f"{source}: its weights do not fit these settings. Leave out --from, or keep its sizes."
        )
    if any(name.startswith("image_trunk.") for name in own.keys() - fitting.keys()):
        network.image_trunk.load_published()
    network.load_state_dict(fitting, strict=False)
