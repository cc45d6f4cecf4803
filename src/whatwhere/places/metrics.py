"""Scoring answers against true poses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from whatwhere.geometry.poses import Pose, difference
from whatwhere.places.answers import Fix

RANKS = 25


@dataclass(frozen=True)
class Outcome:
    """How one query went."""

    known: bool
    """The map has a place within `near`."""
    unknown: bool
    """It has none within `far`. A query in between is neither."""
    rank: int | None
    """Of the first candidate within `near`, from 1."""
    found: bool
    wrong: bool
    """Its place, or its first candidate if none was found, is beyond `far`."""
    confidence: float
    metres: float | None
    degrees: float | None


@dataclass(frozen=True)
class PlaceScores:
    outcomes: tuple[Outcome, ...]

    def recall(self, count: int) -> float | None:
        """The percentage of known queries with a right place among the first candidates."""
        return _percent([one.rank is not None and one.rank <= count for one in self.outcomes if one.known])

    def errors(self) -> tuple[list[float], list[float]]:
        """In metres and in degrees, of the poses that were given."""
        return (
            [one.metres for one in self.outcomes if one.metres is not None],
            [one.degrees for one in self.outcomes if one.degrees is not None],
        )

    def trade_off(self) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision in percent, if answers were accepted in order of confidence."""
        ranked = sorted(self.outcomes, key=lambda one: -one.confidence)
        right = np.cumsum([one.known and one.rank == 1 for one in ranked])
        sound = np.cumsum([not one.wrong for one in ranked])
        known = max(sum(one.known for one in ranked), 1)
        return 100 * right / known, 100 * sound / np.arange(1, len(ranked) + 1)

    def summary(self) -> dict[str, float | None]:
        """Percentages, but for the counts and the errors."""
        outcomes, (metres, degrees) = self.outcomes, self.errors()
        return {
            "known queries": sum(one.known for one in outcomes),
            "unknown queries": sum(one.unknown for one in outcomes),
            **{f"recall@{count}": self.recall(count) for count in (1, 5, 10, RANKS)},
            "precision of found": _percent([not one.wrong for one in outcomes if one.found]),
            "recall of found": _percent([one.found and one.rank == 1 for one in outcomes if one.known]),
            "unknown rejected": _percent([not one.found for one in outcomes if one.unknown]),
            "median error, m": float(np.median(metres)) if metres else None,
            "median error, degrees": float(np.median(degrees)) if degrees else None,
        }


def judge(
    fixes: Sequence[Fix], truths: Sequence[Pose], places: Mapping[str, Pose], near: float, far: float
) -> list[Outcome]:
    """`truths` go with `fixes`, `places` are the map's, and the limits are in metres."""
    gaps = KDTree([pose.position for pose in places.values()]).query([pose.position for pose in truths])[0]
    outcomes = []
    for fix, truth, gap in zip(fixes, truths, gaps, strict=True):
        distances = [_distance(places.get(candidate.place), truth) for candidate in fix.candidates]
        given, true = fix.world_from_sensor, truth.matrix
        outcomes.append(
            Outcome(
                known=bool(gap <= near),
                unknown=bool(gap > far),
                rank=next((rank for rank, distance in enumerate(distances, 1) if distance <= near), None),
                found=fix.found,
                wrong=not distances or distances[0] > far,
                confidence=fix.confidence,
                metres=_distance(fix.pose, truth) if fix.pose else None,
                degrees=None if given is None or true is None else difference(given, true)[1],
            )
        )
    return outcomes


def _distance(pose: Pose | None, other: Pose) -> float:
    return float(np.linalg.norm(np.subtract(pose.position, other.position))) if pose else np.inf


def _percent(flags: list[bool]) -> float | None:
    return 100 * float(np.mean(flags)) if flags else None
