"""Rooms that are simulated when they are read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from whatwhere.detection.datasets.scans import Contents, Dataset, LabelledScan
from whatwhere.io import Cloud
from whatwhere.simulate import ROOM_CLASSES, load_library, simulate_room

SIMULATED = "simulated"
_VALIDATION_ROOMS = 100
_library = cache(load_library)


class SimulatedRooms(Sequence[LabelledScan]):
    """`count` rooms make an epoch, but any higher number gives a fresh room too."""

    def __init__(self, series: str, count: int, furniture: str | Path | None) -> None:
        self.series, self.count_, self.furniture = series, count, furniture

    def __len__(self) -> int:
        return self.count_

    def __iter__(self) -> Any:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: Any) -> Any:
        name = f"{self.series} {number}"
        return LabelledScan(name, partial(_read, name, self.furniture), "z", "m")


def simulated_dataset(seed: int, furniture: str | Path | None) -> Dataset:
    if furniture:
        _library(furniture)
    training = SimulatedRooms(f"training {seed}", 1000, furniture)
    return Dataset(
        SIMULATED, training, SimulatedRooms("validation", _VALIDATION_ROOMS, furniture), ROOM_CLASSES
    )


def _read(seed: str, furniture: str | Path | None) -> Contents:
    room = simulate_room(seed, _library(furniture) if furniture else None)
    return Contents(Cloud(room.points, None), room.boxes)
