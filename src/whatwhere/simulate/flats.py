"""A flat of several rooms, and walks through it with a LiDAR."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from whatwhere.geometry import Boxes
from whatwhere.geometry.poses import as_pose, invert, planar, transform
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.simulate.furnishing import furnish_row
from whatwhere.simulate.pieces import Workshop, assemble
from whatwhere.simulate.rooms import label_points
from whatwhere.simulate.surfaces import Surfaces
from whatwhere.simulate.visibility import View, visible

_STOPS = 8
"""Frames a room and walk."""
_NOISE = 0.005


@dataclass(frozen=True)
class Flat:
    walks: tuple[Recording, ...]
    """With poses in one frame. Every second one goes the other way."""
    boxes: Boxes
    """Each encloses what the first walk saw of an object."""


def simulate_flat(
    seed: int | str, kinds: Sequence[str] = ("bedroom", "living room", "kitchen"), walks: int = 2
) -> Flat:
    """Rooms in a row along x, joined by doorways."""
    shop = Workshop(seed)
    root, rooms = furnish_row(shop, kinds)
    routes: list[list[View]] = [[] for _ in range(walks)]
    for plan, middle in rooms:
        for route in routes:
            stops = sorted(plan.standpoints(_STOPS), key=lambda spot: math.atan2(spot.y, -spot.x) % math.tau)
            route += [View(middle + spot.x, spot.y, shop.u(1.3, 1.5), 0, lowest=-1.05) for spot in stops]
            if 1 in plan.open_ends:
                route.append(View(middle + plan.root.width / 2, shop.within(0.2), 1.4, lowest=-1.05))
    scene = assemble(root, shop.getrandbits(31))
    surfaces = scene.surfaces
    seen = visible(surfaces.points, surfaces.normals, routes[0])
    objects = [(label, spot.yaw) for label, spot in scene.objects]
    return Flat(
        tuple(_walk(shop, surfaces, f"walk{k + 1}", route[:: (-1) ** k]) for k, route in enumerate(routes)),
        label_points(surfaces.points[seen], surfaces.owners[seen], objects),
    )


def _walk(shop: Workshop, surfaces: Surfaces, name: str, route: list[View]) -> Recording:
    shots = []
    for number, view in enumerate(route):
        world_from_sensor = planar(shop.within(math.pi), view[:3])
        read = partial(_scan, surfaces, view, invert(world_from_sensor), shop.getrandbits(63))
        shots.append(Shot(f"{name}-{number:02}", read, as_pose(world_from_sensor)))
    return Recording(name, name, tuple(shots))


def _scan(surfaces: Surfaces, view: View, sensor_from_world: np.ndarray, seed: int) -> Frame:
    rng, seen = np.random.default_rng(seed), visible(surfaces.points, surfaces.normals, [view])
    points = transform(sensor_from_world, surfaces.points[seen])
    return Frame(cloud=(points + rng.normal(0, _NOISE, points.shape)).astype(np.float32))
