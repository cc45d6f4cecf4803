"""A causal filter over consecutive queries: where along the map's recordings the next one should be."""

from __future__ import annotations

import math
from collections.abc import Mapping

_SHARPNESS = 6.0
"""The log-odds of one unit of evidence."""
_LOST = 0.7
"""The evidence at which a place is as likely as being off the map."""
_JUMP, _SWERVE, _LONGEST_STEP = 0.01, 0.15, 12
_FAINTEST = 1e-3


class Track:
    """Pass one to each of a run of `PlaceMap.locate` calls, in the order of the frames.

    It is a forward filter over the verified candidates only, so its cost does not grow with the map.
    Every step allows a jump to anywhere, and it never makes an unverified match count as found.
    """

    def __init__(self) -> None:
        self._beliefs: dict[int, tuple[float, float]] = {}
        """By row: its probability, and the speed in rows a query."""

    def expected(self) -> list[int]:
        """The rows likeliest to come next."""
        if not self._beliefs:
            return []
        row, (probability, speed) = max(self._beliefs.items(), key=lambda item: item[1][0])
        return [row + round(speed) + step for step in (0, 1, -1)] if probability > 0.2 else []

    def support(self, row: int) -> float:
        """From 0 to 1: how well a row continues the earlier queries."""
        return sum(weight for weight, _ in self._arrivals(row))

    def update(self, evidence: Mapping[int, float]) -> None:
        beliefs = {}
        for row, value in evidence.items():
            arrivals = self._arrivals(row)
            prior = sum(weight for weight, _ in arrivals) + _JUMP
            speed = sum(weight * speed for weight, speed in arrivals) / prior
            beliefs[row] = prior * math.exp(_SHARPNESS * (value - _LOST)), speed
        total = sum(weight for weight, _ in beliefs.values()) + 0.1
        self._beliefs = {
            row: (weight / total, speed)
            for row, (weight, speed) in beliefs.items()
            if weight > _FAINTEST * total
        }

    def _arrivals(self, row: int) -> list[tuple[float, float]]:
        return [
            (
                probability * (_SWERVE + (1 - _SWERVE) * math.exp(-((row - last - speed) ** 2) / 3)),
                0.7 * speed + 0.3 * (row - last),
            )
            for last, (probability, speed) in self._beliefs.items()
            if abs(row - last - speed) <= _LONGEST_STEP
        ]
