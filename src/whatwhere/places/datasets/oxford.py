"""The Oxford benchmark's split (Uy and Lee, 2018): its runs, and the squares that its queries lie in."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.places.datasets.drives import Drives

NIGHT_RUNS = ("2014-11-14-16-34-33", "2014-12-10-18-10-50", "2014-12-16-18-44-24")
DAY_RUNS = (
    *("2014-11-18-13-20-12", "2014-12-02-15-30-08", "2014-12-09-13-21-02", "2014-12-12-10-45-15"),
    *("2014-12-16-09-14-09", "2015-02-03-08-45-10", "2015-02-10-11-58-05", "2015-02-13-09-16-26"),
    *("2015-02-17-14-42-12", "2015-03-10-14-18-10", "2015-03-17-11-08-44", "2015-05-19-14-06-38"),
    *("2015-06-09-15-06-29", "2015-08-12-15-04-18", "2015-08-13-16-02-58", "2015-08-14-14-54-57"),
    *("2015-08-28-09-50-22", "2015-10-30-13-52-14", "2015-11-12-11-22-05", "2015-11-13-10-28-08"),
)
TEST_RUNS = tuple(sorted(NIGHT_RUNS + DAY_RUNS))
_SQUARES = np.array(
    [
        (620084.402381, 5735712.768124),
        (620540.270327, 5735611.299219),
        (620543.094379, 5735237.358209),
        (619932.693364, 5734749.303802),
    ]
)
"""Their centres' easting and northing."""
_HALF_SIDE = 150

log = logging.getLogger(__name__)


def in_test_squares(places: np.ndarray) -> np.ndarray:
    """(N,) mask of (N, 2 or 3) float64 positions: easting, then northing."""
    return (np.abs(places[:, None, :2] - _SQUARES) < _HALF_SIDE).all(axis=2).any(axis=1)


def choose(runs: Sequence[Path], training: bool) -> Sequence[Path]:
    """All runs train. The protocol's 23 evaluate, or whichever there are if some of those are missing."""
    chosen = [run for run in runs if run.name in TEST_RUNS]
    if not training and len(chosen) < len(TEST_RUNS):
        log.warning(
            "%s: has %d of the protocol's %d runs, so its scores cannot be compared with published ones.",
            runs[0].parent,
            len(chosen),
            len(TEST_RUNS),
        )
    return chosen if not training and len(chosen) == len(TEST_RUNS) else runs


def split(drives: Drives, training: bool, source: Path) -> Drives:
    """Training sees nothing inside the squares. Evaluation maps whole runs, and queries from inside."""
    inside = tuple(map(in_test_squares, drives.positions()))
    if not any((mask != training).any() for mask in inside):
        side = "outside" if training else "inside"
        raise InputError(f"{source}: has no submap {side} Oxford's test squares. Download whole runs.")
    drives = replace(drives, flat=True)
    return drives.only([~mask for mask in inside]) if training else replace(drives, queries=inside)
