"""How long a run is, when the user and the preset both have a say."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from whatwhere.weights import Schedule


def as_asked(schedule: Schedule, changed: Container[str], minutes: float | None) -> Schedule:
    """Epochs that were set beat a preset's steps. With neither set, the time given is the time used."""
    if "steps" in changed:
        return schedule
    if "epochs" in changed:
        return replace(schedule, steps=0)
    return replace(schedule, steps=0, epochs=1e9) if minutes else schedule
