"""Driving the town's route several times, and writing what the sensors see."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.poses import as_pose, planar
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.simulate.streets.sensors import MOUNT, Light, photograph, scan
from whatwhere.simulate.streets.town import Town, build_town
from whatwhere.simulate.writing import write_recording

SPACING = 8.0
"""Metres between frames."""
_KINDS = ("day", "night", "day", "day-reversed", "night")


def simulate_drives(count: int = 100, seed: int = 0, drives: int = len(_KINDS)) -> list[Recording]:
    """Drives of `count` frames through the town of a seed. A frame is rendered when it is read."""
    if min(count, drives) < 1:
        raise InputError(f"there would be {drives} drives of {count} frames; ask for at least one of each")
    town = build_town((count + 1) * SPACING, f"town {seed}")
    names = [f"{number}-{_KINDS[number % len(_KINDS)]}" for number in range(drives)]
    return [_drive(town, name, count, Random(f"drive {seed} {name}")) for name in names]


def simulate_streets(
    folder: StrPath, count: int = 100, seed: int = 0, drives: int = len(_KINDS)
) -> list[Path]:
    """Write one recording per drive, with images, clouds and poses in one frame, and return their folders.

    The drives are by day, night, day, day in the opposite direction, night, and so on again. Each has its
    own parked cars, weather and line along the road. Another seed gives another town.
    """
    recordings = simulate_drives(count, seed, drives)
    paths = [Path(folder, recording.name) for recording in recordings]
    for path in paths:
        if path.exists():
            raise InputError(f"{folder}: already holds {path.name}. Choose an empty folder.")
    return list(map(write_recording, paths, recordings))


def _drive(town: Town, name: str, count: int, rng: Random) -> Recording:
    solids, way = town.with_cars(rng), -1 if "reversed" in name else 1
    light = Light(float("night" in name), rng.uniform(0, 2 * math.pi), rng.random(), rng.random())
    start, lane, phase = rng.uniform(0, SPACING), way * rng.uniform(0.2, 1.6), rng.uniform(0, 2 * math.pi)
    shots = []
    for number, step in enumerate(range(count)[::way]):
        along = start + step * SPACING + rng.uniform(-2, 2)
        x, y, heading = town.at(along, lane + 0.8 * math.sin(along / 37 + phase))
        heading += rng.gauss(0, 0.03) + math.pi * (way < 0)
        read = partial(_sense, solids, x, y, heading, light, rng.getrandbits(63))
        shots.append(Shot(f"{number:06}", read, as_pose(planar(heading, (x, y, MOUNT)))))
    return Recording(name, f"the simulated drive {name}", tuple(shots))


def _sense(solids: np.ndarray, x: float, y: float, heading: float, light: Light, seed: int) -> Frame:
    rng = np.random.default_rng(seed)
    return Frame(photograph(solids, x, y, heading, light, rng), scan(solids, x, y, heading, rng))
