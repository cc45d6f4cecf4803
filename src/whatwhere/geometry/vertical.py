"""Which way is up in an indoor scan of unknown scale.

One of the six main directions of the surfaces is up. Each collects evidence from the room's shape, from
the sensor's viewpoint if the scan is a single frame, and from what files usually do.
"""

from __future__ import annotations

import math

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.neighbours import nearest
from whatwhere.geometry.surfaces import END, PARALLEL, Layout, Surfaces, lay_out, main_axes, unit

_LEAST_MARGIN = 0.1
_SNAP = math.radians(2)
_WARP = math.radians(4)
# A warp is tolerated up to this rise from the middle of the floor to its edge, in room heights.
_WARP_RISE = 0.07


def infer_up(surfaces: Surfaces) -> np.ndarray:
    """The (3,) unit vector that points up: exactly an axis of the scan if it is close to one."""
    axes = main_axes(surfaces)
    layout = lay_out(surfaces, axes)
    directions = np.concatenate([axes, -axes])
    view = _view(surfaces)
    shape = np.array([_shape_evidence(layout, axis) for axis in range(3)]).T.ravel()
    evidence = shape + _custom(directions, view)
    if view is not None:
        evidence += _view_evidence(surfaces, directions, view) - shape / 2
    second, best = np.argsort(evidence)[-2:]
    up = _snap(directions[best], layout, best % 3)
    if evidence[best] - evidence[second] < _LEAST_MARGIN and up[2] != 1:
        names = " or ".join(_nearest_name(directions[choice]) for choice in (best, second))
        raise InputError(f"cannot tell whether {names} is up in this scan; say which with --up")
    return up


def _shape_evidence(layout: Layout, axis: int) -> tuple[float, float]:
    """For the axis and for its opposite. Rooms are low, stand on a floor, and hold their contents near it."""
    sides = [(axis + 1) % 3, (axis + 2) % 3]
    depth = 0.5 - layout.where[axis]
    inner = np.abs(layout.where - 0.5) < 0.5 - END
    level, wall = layout.facing[axis], layout.facing[sides].any(axis=0)
    bottom, top = depth > 0.5 - END, depth < END - 0.5

    def lowness(mask: np.ndarray) -> float:
        # The constant keeps a handful of points from deciding.
        return float(depth[mask].sum() / (np.count_nonzero(mask) + 0.02 * len(mask)))

    floor, ceiling = layout.cover(axis, bottom & level), layout.cover(axis, top & level)
    contents = 7 * lowness(inner.all(axis=0) & ~layout.facing.any(axis=0)) + 3 * lowness(inner[axis] & ~wall)
    table_tops = np.clip(10 * np.mean(depth * (inner[axis] & level)), -0.25, 0.25)
    signed = layout.cover(axis, bottom) - layout.cover(axis, top) + contents + 2 * table_tops
    # Without walls, a ceiling with pipes looks just like a floor with furniture.
    signed *= np.clip(np.mean(wall & ~inner[sides].all(axis=0)) / 0.08 - 0.25, 0, 1)
    squat = 1.5 * (np.log(layout.extents).mean() - np.log(layout.extents[axis]))
    # Scanners leave out ceilings far more often than walls.
    return squat + signed - 0.5 * ceiling + 0.0 * floor, squat - signed - 0.5 * floor


def _custom(directions: np.ndarray, view: np.ndarray | None) -> np.ndarray:
    """Most files have z up and many y, but a camera that looks along z has y down."""
    if view is not None and view[2] > PARALLEL:
        return np.maximum(-directions[:, 1], 0)
    roughly, exactly = directions > math.cos(math.radians(35)), directions > math.cos(_WARP)
    return (0.5 * roughly + 0.5 * exactly) @ np.array([0, 0.7, 1.0])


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
    from_above = -(level * np.sign(directions @ rays.T)).sum(axis=1) / (level.sum(axis=1) + 0.02 * len(rays))
    spread = np.std(directions @ rays.T, axis=1)
    awkward = np.maximum(pitch - 0.2, 0) + np.maximum(-pitch - 0.6, 0)
    return 0.5 * from_above - 8 * awkward - 4 * spread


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
