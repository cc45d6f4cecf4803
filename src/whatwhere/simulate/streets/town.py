"""A town along one winding route: blocks of houses, trees and lamps, and the cars of one day."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from whatwhere.simulate.streets.solids import CAR, FACADE, FOLIAGE, LAMP, MATERIAL, PLAIN, YAW, Colour, Solid

KERB = 5.2
"""Metres from the middle of the road."""
_MARGIN = 60
_TWINS, _SAME_PAINT = 0.2, 0.2


@dataclass(frozen=True)
class Block:
    """One straight street with both its sides. Two with the same `shape` are alike to a LiDAR."""

    x: float
    y: float
    heading: float
    length: float
    shape: int
    paint: int


@dataclass(frozen=True, eq=False)
class Town:
    blocks: tuple[Block, ...]
    route: np.ndarray
    """(M, 2) points on the middle of the road, a metre apart."""
    solids: np.ndarray

    def at(self, metres: float, left: float = 0.0) -> tuple[float, float, float]:
        """x, y and heading, so far along the route and so far to its left."""
        row, share = divmod(metres + _MARGIN, 1)
        start, end = self.route[int(row) : int(row) + 2]
        (x, y), heading = start + share * (end - start), math.atan2(*(end - start)[::-1])
        return x - left * math.sin(heading), y + left * math.cos(heading), heading

    def with_cars(self, rng: Random) -> np.ndarray:
        """The solids, and vehicles parked anew."""
        cars, free = [], rng.uniform(5, 16)
        for side in (-1, 1):
            along = -_MARGIN + 1.0
            while (along := along + 6.5 + rng.expovariate(1 / free)) < len(self.route) - _MARGIN - 2:
                x, y, heading = self.at(along, side * (KERB - rng.uniform(0.9, 1.2)))
                paint = _colour(rng, 0.9)
                if rng.random() < 0.15:
                    tall = rng.uniform(1, 1.5)
                    cars.append(Solid(x, y, tall + 0.2, 3, 1, tall, PLAIN, *paint, yaw=heading))
                else:
                    cars.append(Solid(x, y, 0.55, 2.1, 0.88, 0.38, PLAIN, *paint, yaw=heading))
                    cars.append(Solid(x, y, 1.2, 1.15, 0.8, 0.28, CAR, *paint, yaw=heading))
        return np.vstack([self.solids, *cars])


def build_town(metres: float, seed: str) -> Town:
    """A town whose route is at least so long. Some blocks repeat an earlier one's shapes or its paint."""
    rng, x, y, turn = Random(seed), 0.0, 0.0, 0.0
    bearing, blocks, route = rng.uniform(-math.pi, math.pi), list[Block](), list[tuple[float, float]]()
    while len(route) < metres + 2 * _MARGIN + 2:
        earlier = blocks[:-2]
        shape = rng.choice(earlier).shape if earlier and rng.random() < _TWINS else rng.getrandbits(48)
        paint = rng.choice(earlier).paint if earlier and rng.random() < _SAME_PAINT else rng.getrandbits(48)
        length, heading = Random(shape).randint(50, 90), bearing + turn
        blocks.append(Block(x, y, heading, length, shape, paint))
        route += [(x + step * math.cos(heading), y + step * math.sin(heading)) for step in range(length)]
        x, y = x + length * math.cos(heading), y + length * math.sin(heading)
        # Bounded, so that the route never crosses itself.
        turn = float(np.clip(turn + rng.choice((0.15, 0.5, 1.3)) * rng.uniform(-1, 1), -1.1, 1.1))
    middle = gaussian_filter1d(np.array(route), 3, axis=0, mode="nearest")
    solids = np.vstack([_placed(block) for block in blocks])
    return Town(tuple(blocks), middle, solids[_clear_of(middle, solids)])


def _placed(block: Block) -> np.ndarray:
    shape, paint = Random(block.shape), Random(block.paint)
    solids = np.array([part for side in (-1, 1) for part in _side(side, block.length, shape, paint)], float)
    solids[:, :2] = _turned(solids[:, :2], block.heading) + np.array([block.x, block.y])
    solids[:, YAW] += block.heading
    return solids


def _side(side: int, length: float, shape: Random, paint: Random) -> Iterator[Solid]:
    u, lawn = shape.uniform, shape.choice((0.0, 0.0, 2.0, 6.0))
    height, gap, trees = u(5, 16), shape.choice((0.05, 2, 6)), shape.choice((12, 30, 80))
    along = u(3, 7)
    while along < length - 10:
        width, depth = min(u(7, 22), length - 3 - along), u(7, 14)
        x, front, tall = along + width / 2, KERB + 2.2 + lawn + u(0, 3), height * u(0.6, 1.4)
        wall, style = _colour(paint, 0.55), paint.random()
        if shape.random() < 0.15:
            for _ in range(shape.randint(1, 4)):
                yield from _tree(along + u(0, width), side * (front + u(0, 12)), shape)
        else:
            roof, yaw = shape.choice((0, u(0.4, 0.9))), shape.choice((0, 0, u(-0.15, 0.15)))
            y = side * (front + depth / 2)
            yield Solid(x, y, tall / 2, width / 2, depth / 2, tall / 2, FACADE, *wall, roof, style, yaw)
            if shape.random() < 0.4:  # a bay, a porch or a tower
                top = tall * u(0.3, 1.4)
                x, y = along + u(2, width - 2), side * (front + 0.5)
                yield Solid(x, y, top / 2, u(1.2, 2.4), u(1.2, 2), top / 2, FACADE, *wall, 0, style)
        if lawn and shape.random() < 0.5:  # a garden wall
            top = u(0.8, 2.2)
            yield Solid(
                along + width / 2, side * (KERB + 2), top / 2, width / 2.2, 0.2, top / 2, PLAIN, *wall
            )
        along += width + shape.expovariate(1 / gap)
    for _ in range(int(length / trees + shape.random())):
        yield from _tree(u(4, length - 4), side * (KERB + u(0.9, 1.6 + lawn)), shape)
    for x in np.arange(u(4, 30), length, u(28, 45)).tolist():
        yield Solid(x, side * (KERB + 0.6), 3, 0.08, 0.08, 3, PLAIN, 0.2, 0.2, 0.22)
        yield Solid(x, side * (KERB + 0.5), 6.1, 0.3, 0.3, 0.2, LAMP, 0.8, 0.8, 0.75)
    for _ in range(shape.randint(0, 2)):  # signs
        x, y, size = u(4, length - 4), side * (KERB + 1.5), u(0.4, 0.9)
        yield Solid(x, y, 1.2, 0.05, 0.05, 1.2, PLAIN, 0.3, 0.3, 0.3)
        yield Solid(x, y, 2.4 + size, 0.06, size, size, PLAIN, *_colour(paint, 1))


def _tree(x: float, y: float, rng: Random) -> Iterator[Solid]:
    trunk, radius, tall = rng.uniform(2.8, 4.5), rng.uniform(1.2, 3.2), rng.uniform(1.5, 4)
    leaves = colorsys.hsv_to_rgb(rng.uniform(0.17, 0.36), 0.65, rng.uniform(0.25, 0.5))
    yield Solid(x, y, trunk / 2 + 0.3, 0.2, 0.2, trunk / 2 + 0.3, PLAIN, 0.28, 0.2, 0.13)
    yield Solid(x, y, trunk + tall, radius, radius, tall, FOLIAGE, *leaves)


def _colour(rng: Random, saturation: float) -> Colour:
    hue = rng.random() if rng.random() < saturation else rng.uniform(0.02, 0.13)
    return colorsys.hsv_to_rgb(hue, saturation * rng.uniform(0.1, 1), rng.uniform(0.35, 0.95))


def _turned(points: np.ndarray, yaw: float | np.ndarray) -> np.ndarray:
    x, y = points.T
    return np.column_stack([x * np.cos(yaw) - y * np.sin(yaw), x * np.sin(yaw) + y * np.cos(yaw)])


def _clear_of(route: np.ndarray, solids: np.ndarray) -> np.ndarray:
    """Inside a bend, one street's houses would stand on the next."""
    road, clear = KDTree(route), np.ones(len(solids), bool)
    for corner in np.mgrid[-1:2, -1:2].reshape(2, -1).T:
        outline = solids[:, :2] + _turned(solids[:, 3:5] * corner, solids[:, YAW])
        clear &= road.query(outline)[0] > KERB - 0.5
    return clear | (solids[:, MATERIAL] == FOLIAGE)
