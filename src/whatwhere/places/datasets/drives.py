"""Several drives through one area, and the part of them that validates a training run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.spatial import KDTree

from whatwhere.io.frames import Recording

_HELD_OUT, _MOST_HELD_OUT, _FEWEST_HELD_OUT = 0.15, 3000, 20


@dataclass(frozen=True, eq=False)
class Drives:
    layout: str
    recordings: tuple[Recording, ...]
    """Every shot has a pose."""
    prepared: bool = False
    """The clouds are submaps without ground, scaled into the cube from −1 to 1, and not in metres."""
    queries: tuple[np.ndarray, ...] | None = None
    """For each recording, a mask of the shots that are looked up in the others. None for all."""
    flat: bool = False
    """Distances between frames ignore height."""

    def __len__(self) -> int:
        return sum(map(len, self.recordings))

    def positions(self) -> list[np.ndarray]:
        """(N, 3) float64 metres for each recording."""
        scale = np.array([1.0, 1.0, not self.flat])
        return [scale * [shot.pose.position for shot in drive if shot.pose] for drive in self.recordings]

    def only(self, masks: Sequence[np.ndarray]) -> Drives:
        """Without the recordings that this leaves empty."""
        kept = (keep(drive, mask) for drive, mask in zip(self.recordings, masks, strict=True))
        return replace(self, recordings=tuple(drive for drive in kept if drive.shots), queries=None)


def keep(recording: Recording, mask: Iterable[bool]) -> Recording:
    return replace(recording, shots=tuple(compress(recording.shots, mask)))


def hold_out(drives: Drives, gap: float) -> tuple[Drives, Drives | None]:
    """Drives to train on, and one end of the area to validate on, with `gap` metres between them."""
    places = drives.positions()
    everywhere = np.concatenate(places)
    count = min(int(_HELD_OUT * len(everywhere)), _MOST_HELD_OUT)
    if len(places) < 2 or count < _FEWEST_HELD_OUT:
        return drives, None
    axis = np.ptp(everywhere, axis=0).argmax()
    limit = np.sort(everywhere[:, axis])[-count]
    held = KDTree(everywhere[everywhere[:, axis] >= limit])
    training = drives.only([held.query(place)[0] > gap for place in places])
    if len(training) < len(drives) / 2:
        return drives, None
    return training, drives.only([place[:, axis] >= limit for place in places])
