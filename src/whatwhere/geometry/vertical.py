"""Which way is up in an indoor scan of unknown scale.

One of the six main directions of the surfaces is up. Each collects evidence from the room's shape, from
the sensor's viewpoint if the scan is a single frame, and from what files usually do. Evidence is
roughly in log-odds; the weights for the shape started from a logistic fit to simulated rooms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.neighbours import nearest
from whatwhere.geometry.storeys import one_storey
from whatwhere.geometry.surfaces import END, PARALLEL, Layout, Surfaces, lay_out, main_axes, unit

_SIDES = ([1, 2], [2, 0], [0, 1])
# Added to the count in a mean, as a share of all points, so that a few cannot decide.
_HANDFUL = 0.02
_STOREY = -1.0
_BUILDING_TRUST = 3
_LEAST_MARGIN = 0.2
_CLOSE = 1.5
_SNAP = math.radians(2)
_WARP = math.radians(4)
# A warp is tolerated up to this rise from the middle of the floor to its edge, in room heights.
_WARP_RISE = 0.07


class Vertical(NamedTuple):
    up: np.ndarray
    """(3,) unit vector: exactly an axis of the scan if it is close to one."""
    doubt: float
    """How much less evidence it has than the best direction."""


def infer_up(surfaces: Surfaces, judge: Callable[[np.ndarray], float] | None = None) -> np.ndarray:
    """The (3,) unit vector that points up. In a close case, `judge` adds evidence for each direction."""
    rivals = [vertical for vertical in _rank(surfaces) if vertical.doubt < _CLOSE]
    if judge and len(rivals) > 1:
        rivals = sorted((Vertical(up, doubt - judge(up)) for up, doubt in rivals), key=lambda v: v.doubt)
    best, *others = rivals
    if others and others[0].doubt - best.doubt < _LEAST_MARGIN and best.up[2] != 1:
        names = f"{_nearest_name(best.up)} or {_nearest_name(others[0].up)}"
        raise InputError(f"cannot tell whether {names} is up in this scan; say which with --up")
    return best.up


def _rank(surfaces: Surfaces) -> list[Vertical]:
    """The six directions that may be up, likeliest first."""
    axes = main_axes(surfaces)
    layout = lay_out(surfaces, axes)
    directions = np.concatenate([axes, -axes])
    view = _view(surfaces)
    evidence = _custom(directions, view)
    if view is not None:
        evidence += _view_evidence(surfaces, directions, view) + _shape_evidence(layout) / 3
    elif (sheet := _sheet_evidence(layout)) is not None:
        evidence += sheet
    else:
        # A grid of rooms and storeys looks much the same from every side, so custom weighs more in it.
        shape, trust = _shape_evidence(layout), np.full(6, _BUILDING_TRUST if surfaces.whole else 1)
        for axis in range(3):
            if storey := one_storey(surfaces, axes, layout, axis):
                shape[axis::3] = _shape_evidence(storey, between_slabs=True)[axis::3]
                trust[axis::3] = _BUILDING_TRUST
        evidence = trust * evidence + shape
        evidence /= trust[evidence.argmax()]
    return [
        Vertical(_snap(directions[k], layout, k % 3), float(evidence.max() - evidence[k]))
        for k in np.argsort(evidence)[::-1]
    ]


def _shape_evidence(layout: Layout, between_slabs: bool = False) -> np.ndarray:
    """(6,) for the three axes, then their opposites."""
    evidence = np.empty((2, 3))
    total = layout.where.shape[1]
    inner = layout.inner
    clutter = inner.all(axis=0) & ~layout.facing.any(axis=0)
    walls = np.count_nonzero(layout.facing, axis=1) / total
    for axis, sides in enumerate(_SIDES):
        level, away_from_walls = layout.facing[axis], inner[sides].all(axis=0)
        # A room is wider than high and has walls both ways; what is neither level nor upright is rare,
        # and so are the large level surfaces that partitions would be if it lay on its side.
        either_way = (
            4 * _squatness(layout, axis)
            + 4 * math.sqrt(walls[sides].min())
            - 25 * _share(layout.slanted[axis])
            - 8 * _share(level & inner[axis])
        )
        for side, height in enumerate((layout.where[axis], 1 - layout.where[axis])):
            top = height > 1 - END
            # Everything ends on one plane at the bottom, while the top is often open.
            ends = (
                2 * layout.cover(axis, np.abs(height) < 0.04)
                - 12 * layout.cover(axis, height < -0.03)
                - 3 * layout.cover(axis, top & level)
            )
            # Clutter and level surfaces are low, and the air under the ceiling is empty.
            contents = (
                6 * (0.5 - height[clutter]).sum() / (np.count_nonzero(clutter) + _HANDFUL * total)
                - 15 * _share(level & (height > 0.5) & ~top)
                - 13 * _share(away_from_walls & (height > 0.6) & ~top)
            )
            # A storey's ends are cuts that look alike either way up, and a slice of anything is squat.
            evidence[side, axis] = either_way + contents + (_STOREY if between_slabs else ends)
    return evidence.ravel()


def _sheet_evidence(layout: Layout) -> np.ndarray | None:
    """(6,) if the scan is only a floor or only a ceiling, with no walls.

    A ceiling with pipes looks just like a floor with furniture, so the sign is left to custom.
    """
    for axis, sides in enumerate(_SIDES):
        walls = np.mean(layout.facing[sides].any(axis=0) & ~layout.inner[sides].all(axis=0))
        bottom, top = layout.end_covers(axis)
        if walls < 0.05 and _squatness(layout, axis) > 0.25 and abs(bottom - top) > 0.5:
            evidence = np.full((2, 3), -np.inf)
            evidence[:, axis] = 0
            return evidence.ravel()
    return None


def _squatness(layout: Layout, axis: int) -> float:
    return float(np.log(layout.extents).mean() - np.log(layout.extents[axis]))


def _share(mask: np.ndarray) -> float:
    return np.count_nonzero(mask) / len(mask)


def _custom(directions: np.ndarray, view: np.ndarray | None) -> np.ndarray:
    """Most files have z up and many y, but a camera that looks along z has y down."""
    if view is not None and view[2] > PARALLEL:
        return 3 * np.maximum(-directions[:, 1], 0)
    roughly, exactly = directions > math.cos(math.radians(35)), directions > math.cos(_WARP)
    return (0.5 * roughly + 0.5 * exactly) @ np.array([0, 0.6, 1.4])


def _view(surfaces: Surfaces) -> np.ndarray | None:
    """The direction of view if the scan is one depth frame: a cone from the origin, one surface per ray."""
    rays, ranges = _rays(surfaces)
    view = rays.mean(axis=0)
    if not math.cos(math.radians(50)) < np.linalg.norm(view) < math.cos(math.radians(10)):
        return None
    beside = nearest(rays, rays[::8], 2)[1][:, 1]
    layered = np.abs(ranges[beside] - ranges[::8]) > 4 * surfaces.spacing
    return unit(view) if layered.mean() < 0.13 else None


def _view_evidence(surfaces: Surfaces, directions: np.ndarray, view: np.ndarray) -> np.ndarray:
    """A camera looks level or somewhat down, sees level surfaces from above, and has a wide picture."""
    rays = _rays(surfaces)[0]
    pitch = directions @ view
    level = np.abs(directions @ surfaces.normals.T) > PARALLEL
    from_above = -(level * np.sign(directions @ rays.T)).sum(axis=1) / (
        level.sum(axis=1) + _HANDFUL * len(rays)
    )
    spread = np.std(directions @ rays.T, axis=1)
    awkward = np.maximum(pitch - 0.2, 0) + np.maximum(-pitch - 0.6, 0)
    return 1.5 * from_above - 16 * awkward - 10 * spread


def _rays(surfaces: Surfaces) -> tuple[np.ndarray, np.ndarray]:
    points = surfaces.points + surfaces.centre
    ranges = np.maximum(np.linalg.norm(points, axis=1), surfaces.spacing)
    return points / ranges[:, None], ranges


def _snap(up: np.ndarray, layout: Layout, axis: int) -> np.ndarray:
    """Small scans and drifting ones are level only to a few degrees, which turning them would not mend."""
    closest = np.abs(up).argmax()
    tilt = math.acos(min(abs(up[closest]), 1))
    rise = tilt * np.delete(layout.extents, axis).max() / 2 / layout.extents[axis]
    if tilt < _SNAP or (tilt < _WARP and rise < _WARP_RISE):
        return np.where(np.arange(3) == closest, np.sign(up), 0)
    return up


def _nearest_name(direction: np.ndarray) -> str:
    closest = np.abs(direction).argmax()
    return ("-" if direction[closest] < 0 else "") + "xyz"[closest]
