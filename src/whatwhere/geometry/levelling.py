"""Bringing an indoor scan to metres with z up."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry.checks import as_points
from whatwhere.geometry.scale import METRES_PER_UNIT, infer_units
from whatwhere.geometry.surfaces import frame_with_up, sketch
from whatwhere.geometry.vertical import infer_up


@dataclass(frozen=True, eq=False)
class Levelling:
    """`points @ level_from_scan.T * units` is the scan in metres with z up."""

    level_from_scan: np.ndarray
    """(3, 3) proper rotation. It only exchanges axes when `up` is one, and is the identity for z."""
    units: float
    """Metres per unit of the scan."""
    up: np.ndarray
    """(3,) unit vector in the scan's frame."""


def level_room(
    points: ArrayLike,
    up: str | None = None,
    units: str | float | None = None,
    judge: Callable[[Levelling], float] | None = None,
) -> Levelling:
    """Find which way is up in (N, 3) points of rooms or of one depth frame, and their units.

    What is given is used as it is. Raises `InputError`, naming the flag to give, when the scan does not say.
    Where the room's shape leaves up in doubt, `judge` is asked for the log-odds of each reading.
    """
    cloud = as_points(points)
    vertical = None if up is None else parse_up(up)
    scale = None if units is None else parse_units(units)
    if vertical is None or scale is None:
        surfaces = sketch(cloud)
        if surfaces is None:
            flags = " and ".join(flag for flag, given in (("--up", up), ("--units", units)) if given is None)
            raise InputError(
                f"the scan's {len(cloud)} points show too little of a room to level; give {flags}"
            )

        def evidence(direction: np.ndarray) -> float:
            try:
                metres = scale or infer_units(surfaces, direction)
            except InputError:
                return 0.0
            return judge(Levelling(frame_with_up(direction), metres, direction)) if judge else 0.0

        vertical = infer_up(surfaces, evidence if judge else None) if vertical is None else vertical
        scale = infer_units(surfaces, vertical) if scale is None else scale
    return Levelling(frame_with_up(vertical), scale, vertical)


def parse_up(up: str) -> np.ndarray:
    """The (3,) unit vector named "x", "y", "z", "-x", "-y" or "-z"."""
    names = ["x", "y", "z", "-x", "-y", "-z"]
    name = str(up).strip().lower().removeprefix("+")
    if name not in names:
        raise InputError(f"--up must be one of {', '.join(names)}, got {up!r}")
    return np.where(np.arange(3) == names.index(name) % 3, -1.0 if name[0] == "-" else 1.0, 0.0)


def parse_units(units: str | float) -> float:
    """Metres per unit, from "m", "cm", "mm", "ft", "in", or that number itself."""
    name = str(units).strip().lower()
    try:
        scale = METRES_PER_UNIT.get(name) or float(name)
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        known = ", ".join(METRES_PER_UNIT)
        raise InputError(f"--units must be {known} or a positive number of metres per unit, got {units!r}")
    return scale
