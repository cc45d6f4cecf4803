"""Frames as the network takes them, prepared once and kept on disk."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from whatwhere.errors import InputError
from whatwhere.io import atomic_write
from whatwhere.io.frames import Shot
from whatwhere.places.datasets import Drives
from whatwhere.places.picnet.describer import Arrays, PICNetDescriber
from whatwhere.progress import tracked
from whatwhere.weights import processes

BATCH = 16
_VERSION = 1

Entry = dict[str, Path]
"""A frame's file for each sensor that saw something."""
Result = TypeVar("Result")


def in_batches(drives: Drives, read: Callable[[Shot], Result], title: str) -> Iterator[list[Result]]:
    """What `read` makes of this process's share of the frames, in order. It runs on several threads."""
    shots = processes.share([shot for drive in drives.recordings for shot in drive])
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in tracked(range(0, len(shots), BATCH), title):
            yield list(pool.map(read, shots[start : start + BATCH]))


def fill_cache(folder: Path, model: PICNetDescriber, drives: Drives, frozen: bool) -> list[Entry]:
    """Prepare what the folder lacks. With a `frozen` trunk, images are kept as its features.

    A file is named for its contents' source and for all that shaped them, so runs can share a folder and
    nothing in it can go stale.
    """
    salts = {sensor: _salt(model, sensor, drives.prepared, frozen) for sensor in model.settings.sensors}

    def read(shot: Shot) -> tuple[Entry, dict[Path, Arrays]]:
        frame, entry, fresh = shot.read(), {}, {}
        for sensor, salt in salts.items():
            if (source := getattr(frame, sensor)) is not None:
                digest = hashlib.sha256(salt + str(source.shape).encode() + source.tobytes()).hexdigest()
                path = folder / sensor / f"{digest[:32]}.safetensors"
                if not path.exists() and (arrays := model.prepare(frame, [sensor], drives.prepared)):
                    fresh[path] = arrays
                if path in fresh or path.exists():
                    entry[sensor] = path
        return entry, fresh

    entries = []
    for batch in in_batches(drives, read, "Preparing"):
        entries += [entry for entry, _ in batch]
        fresh = {path: arrays for _, some in batch for path, arrays in some.items()}
        if frozen and (images := [path for path in fresh if "pixels" in fresh[path]]):
            with torch.no_grad():
                ((_, patches),) = model.network.features(model.collate([fresh[path] for path in images]))
            fresh |= {
                path: {"patches": one} for path, one in zip(images, patches.half().cpu().numpy(), strict=True)
            }
        for path, arrays in fresh.items():
            with atomic_write(path) as temporary:
                temporary.write_bytes(save({name: np.ascontiguousarray(one) for name, one in arrays.items()}))
    return processes.gather(entries)


def read_cache(entries: Sequence[Entry]) -> list[Arrays]:
    return [{name: one for path in entry.values() for name, one in _load(path).items()} for entry in entries]


def _load(path: Path) -> Arrays:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path}: is damaged. Delete it, and it will be prepared again.") from error


def _salt(model: PICNetDescriber, sensor: str, prepared: bool, frozen: bool) -> bytes:
    settings = model.settings
    if sensor == "cloud":
        facts = [asdict(settings.preparation), prepared, settings.cloud == "lpd" and settings.neighbours]
    else:
        facts = [settings.image_size, frozen, model.night and model.night.description()]
    digest = hashlib.sha256(json.dumps([_VERSION, facts]).encode())
    for module in (model.night, model.network.image_trunk if frozen else None) if sensor == "image" else ():
        for tensor in module.state_dict().values() if module else ():
            digest.update(tensor.cpu().numpy().tobytes())
    return digest.digest()
