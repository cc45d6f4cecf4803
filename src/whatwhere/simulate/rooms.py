"""Furnished rooms as a scanner records them, with labels."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry import Box, Boxes
from whatwhere.io import write_boxes, write_cloud
from whatwhere.progress import tracked
from whatwhere.simulate.furnishing import furnish_row
from whatwhere.simulate.library import load_library
from whatwhere.simulate.pieces import Library, Spot, Workshop, assemble
from whatwhere.simulate.plan import Plan
from whatwhere.simulate.surfaces import turn
from whatwhere.simulate.visibility import View, visible

ROOM_CLASSES = (
    *("cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture", "counter"),
    *("desk", "curtain", "refrigerator", "shower_curtain", "toilet", "sink", "bathtub", "other_furniture"),
    *("night_stand", "dresser", "wardrobe", "trash_can", "monitor", "lamp", "plant"),
)
_FEWEST_POINTS = 35
_THINNEST = 0.05
_SILL = 0.4
"""Where less of a window or a door is seen, it could as well be a ledge."""


@dataclass(frozen=True)
class Room:
    points: np.ndarray
    """(N, 3) float32 metres, z up."""
    boxes: Boxes
    """Each encloses the scanned part of an object and follows its heading."""


def simulate_room(
    seed: int | str, library: Library | None = None, kind: str | None = None, thorough: bool = False
) -> Room:
    """One room of a given or random kind. A `thorough` scan covers all of it, as a careful person's would."""
    shop = Workshop(seed)
    shop.library = library or {}
    rng = np.random.default_rng(shop.getrandbits(63))
    while True:
        # Only in a scan of two rooms is a wall seen from both sides.
        root, rooms = furnish_row(shop, [kind] if kind or shop.chance(0.92) else [None, "bathroom"])
        scene = assemble(root, shop.getrandbits(31))
        surfaces, style = scene.surfaces, shop.u(0.15 * (len(rooms) > 1), 1)
        views = [
            view._replace(x=view.x + middle)
            for plan, middle in rooms
            for view in (_careful_walk(plan) if thorough else _views(plan, scene.objects, style))
        ]
        seen = np.flatnonzero(visible(surfaces.points, surfaces.normals, views))
        if not thorough:
            seen = seen[_returns(shop, rng, surfaces.points[seen], surfaces.owners[seen])]
        if len(seen) > 2000:
            break
    points, owners = _distort(shop, rng, surfaces.points[seen], surfaces.normals[seen]), surfaces.owners[seen]
    if not thorough:
        strays = np.vstack([_strays(shop, rng, points), _fuzz(shop, rng, points)])
        points, owners = np.vstack([points, strays]), np.append(owners, np.full(len(strays), -1))
    world = Spot(shop.within(3), shop.within(3), shop.within(0.1), shop.within(math.pi))
    points = turn(points, world.yaw) + np.array(world[:3], np.float32)
    boxes = label_points(points, owners, [(label, world.yaw + spot.yaw) for label, spot in scene.objects])
    return Room(points, boxes)


def simulate_rooms(
    folder: str | Path, count: int = 10, seed: int = 0, furniture: str | Path | None = None
) -> list[Path]:
    """Write scans with their labels beside them, and return the scans' paths.

    `furniture` is a folder of Sweet Home 3D libraries, whose models then join the parametric ones.
    """
    paths = [Path(folder, f"room{number:04}.ply") for number in range(count)]
    for path in paths:
        if path.exists() or path.with_suffix(".json").exists():
            raise InputError(f"{folder}: already holds {path.stem}. Choose an empty folder.")
    library = load_library(furniture) if furniture else None
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(tracked(paths, "Simulating")):
        room = simulate_room(f"written {seed} {number}", library)
        write_cloud(path, room.points)
        write_boxes(path.with_suffix(".json"), room.boxes)
    return paths


def _careful_walk(plan: Plan) -> list[View]:
    return [
        View(spot.x, spot.y, plan.shop.u(1.2, 1.7), highest=0.6, reach=5) for spot in plan.standpoints(16)
    ]


def _views(plan: Plan, objects: list[tuple[str, Spot]], style: float) -> list[View]:
    shop = plan.shop
    if style < 0.05:  # a laser scanner on a tripod
        return [View(spot.x, spot.y, 1.5, lowest=-1.05) for spot in plan.standpoints(shop.randint(1, 4))]
    if style < 0.15 and objects:  # one frame of a depth camera
        target = shop.choice(objects)[1]
        spot = min(plan.standpoints(5), key=lambda spot: abs(math.dist(spot[:2], target[:2]) - 2.6))
        heading, pitch = (
            math.atan2(target.y - spot.y, target.x - spot.x) + shop.within(0.2),
            shop.u(-0.5, -0.15),
        )
        return [View(spot.x, spot.y, shop.u(1.1, 1.6), heading, shop.u(1.0, 1.3), pitch - 0.42, pitch + 0.42)]
    # A hand-held scanner: some people never look up, and nobody looks everywhere.
    count = int(shop.u(3, 6) + plan.root.width * plan.root.depth * shop.u(0.05, 0.28))
    highest, reach, grazing = shop.u(-0.25, 0.6), shop.u(2.4, 4.2), shop.u(0.12, 0.35)
    return [
        View(
            *(spot.x, spot.y, shop.u(1.15, 1.75), shop.within(math.pi), shop.u(1.5, 5.5)),
            *(shop.u(-1.3, -0.8), highest + shop.within(0.2), shop.u(0.04, 0.16), reach, grazing),
        )
        for spot in plan.standpoints(count)
    ]


def _field(rng: np.random.Generator, points: np.ndarray, wavelength: float, channels: int) -> np.ndarray:
    """(N, channels) smooth random values of about unit spread."""
    waves = rng.normal(0, 2 * math.pi / wavelength / 1.7, (3, 6)).astype(np.float32)
    mix = rng.normal(0, 0.58, (6, channels)).astype(np.float32)
    return np.sin(points @ waves + rng.uniform(0, 7, 6).astype(np.float32)) @ mix


def _returns(shop: Workshop, rng: np.random.Generator, points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Mask without the holes of dark and shiny surfaces, thinned as scanners and exports thin."""
    darkness = np.append(rng.exponential(0.35, owners.max(initial=0) + 1), 0)[owners]
    kept = _field(rng, points, shop.u(0.35, 1.2), 1)[:, 0] + darkness < shop.u(1.6, 3.8)
    if shop.chance(0.5):
        density = shop.u(0.22, 1) ** 0.7 * np.where(owners < 0, shop.u(0.65, 1), 1)
        kept &= rng.random(len(points), np.float32) < density
    if shop.chance(0.25):  # a scan that ends in the middle of the room
        kept &= turn(points, shop.within(math.pi))[:, 0] < shop.u(0.3, 2)
    if shop.chance(0.12):  # one that ends half-way up the walls
        kept &= points[:, 2] + 0.2 * _field(rng, points, 3.0, 1)[:, 0] < shop.u(1.1, 2.0)
    return kept


def _distort(shop: Workshop, rng: np.random.Generator, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Add drift, ripple, noise and the doubled surfaces of a badly closed loop."""
    rough = shop.random() ** 3
    along = (0.001 + 0.008 * rough) * rng.standard_normal((len(points), 1), np.float32)
    along += (0.001 + 0.006 * rough) * _field(rng, points, 0.25, 1)
    # Fusing many depth frames fattens thin things.
    points = points + normals * (along + shop.choice((0, shop.u(0, 0.015))))
    # Tracking errors are mostly sideways, so they leave floors and table tops flat.
    sideways = np.array([1, 1, 0.25], np.float32)
    lost = shop.chance(0.12)  # Tracking was poor throughout.
    for _ in range(shop.randint(2, 4) if lost else shop.choice((0, 0, 0, 1, 2))):
        doubled = (_field(rng, points, 3.0, 1) > shop.u(-0.3, 1)) & (rng.random((len(points), 1)) < 0.4)
        points += doubled * sideways * rng.normal(0, shop.u(0.015, 0.06), 3).astype(np.float32)
    if lost or shop.chance(0.6):  # Patches that were seen from afar, or only briefly, are crumpled.
        crumpled = np.clip(_field(rng, points, 2.5, 1) + 0.4 * points[:, 2:] - shop.u(0, 1.2) + lost, 0, 1)
        points += crumpled * sideways * shop.u(0.008, 0.035) * _field(rng, points, shop.u(0.14, 0.4), 3)
    drift = shop.random() ** 2
    points[:, 2] += drift * (shop.within(0.035) * points[:, 0] + shop.within(0.035) * points[:, 1])
    return points + (0.004 + 0.04 * drift) * _field(rng, points, shop.u(3.5, 7), 3)


def _strays(shop: Workshop, rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """Points in mid-air: a few from dust and mixed pixels, or the fog of a failed reconstruction."""
    low, high = points.min(axis=0), points.max(axis=0)
    if shop.chance(0.04):
        low += (high - low) * rng.uniform(0, 0.7, 3) * (1, 1, 0.3) + (shop.side() * (high - low)[0], 0, 0)
        high = low + rng.uniform(1, 4, 3) * (1, 1, 0.7)
        count = np.prod(high - low) * shop.u(100, 1500)
    else:
        count = shop.chance(0.1) * shop.u(0, 0.01) * len(points)
    return rng.uniform(low, high, (int(count), 3)).astype(np.float32)


def _fuzz(shop: Workshop, rng: np.random.Generator, points: np.ndarray) -> np.ndarray:
    """Frames that were piled up without fusing make surfaces thick, the more so where seen from afar."""
    if shop.chance(0.9):
        return points[:0]
    spread = shop.u(0.008, 0.03) * np.clip(1 + 0.5 * _field(rng, points, 3.0, 1), 0.2, None)
    return points + spread * rng.standard_normal(points.shape, np.float32)


def label_points(points: np.ndarray, owners: np.ndarray, objects: list[tuple[str, float]]) -> Boxes:
    """A box around the points of each object, given by its label and yaw, that owns enough of them."""
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(len(objects) + 1))
    boxes = []
    for (label, yaw), start, end in zip(objects, starts, starts[1:], strict=False):
        if end - start < _FEWEST_POINTS:
            continue
        local = np.ascontiguousarray(turn(points[order[start:end]], -yaw).T)
        low, high = local.min(axis=1), local.max(axis=1)
        if label in ("window", "door") and high[2] - low[2] < _SILL:
            continue
        center, size = (
            turn((low + high) / 2, yaw).tolist(),
            np.maximum(high - low + 0.015, _THINNEST).tolist(),
        )
        boxes.append(Box(label, tuple(center), tuple(size), (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))))
    return Boxes(tuple(boxes))
