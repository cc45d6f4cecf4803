"""A room's outline, and finding free spots in it."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from whatwhere.geometry import box_iou
from whatwhere.simulate.pieces import Piece, Spot, Workshop
from whatwhere.simulate.surfaces import BOTTOM, FRONT, TOP, Block

_TRIES = 10
_LOW = 1.0


def _outline(shop: Workshop, width: float, depth: float) -> list[complex]:
    """Counter-clockwise corners of a rectangle with notches, slanted walls, pillars and alcoves."""
    rectangle = [complex(x * width, y * depth) / 2 for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    if shop.chance(0.12):
        rectangle[2] -= shop.u(0.1, 0.35) * width
    corners = []
    for k, corner in enumerate(rectangle):
        back, ahead = rectangle[k - 1] - corner, rectangle[(k + 1) % 4] - corner
        before, after, style = back * shop.u(0.07, 0.36), ahead * shop.u(0.07, 0.36), shop.random()
        if style < 0.2:
            corners += [corner + before, corner + before + after, corner + after]
        elif style < 0.25:
            corners += [corner + before, corner + after]
        else:
            corners.append(corner)
        if abs(ahead) > 3 and shop.chance(0.25):
            start, end = corner + ahead * shop.u(0.37, 0.47), corner + ahead * shop.u(0.53, 0.63)
            inward = 1j * ahead / abs(ahead) * shop.choice((shop.u(0.08, 0.45), -shop.u(0.2, 0.7)))
            corners += [start, start + inward, end + inward, end]
    return corners


class Plan:
    """A room that is being furnished. `root` holds its shell and all that has found a spot."""

    def __init__(self, shop: Workshop, width: float, depth: float) -> None:
        self.shop = shop
        self.root = Piece(None, width, depth, shop.u(2.35, 3.1))
        corners = _outline(shop, width, depth)
        self.edges = list(pairwise([*corners, corners[0]]))
        self.walls: list[tuple[Spot, float]] = []
        self.taken: list[tuple[float, ...]] = []
        self.open_ends: list[int] = []
        skirting = shop.choice((0, shop.u(0.06, 0.15)))
        for start, end in self.edges:
            middle, run = (start + end) / 2, end - start
            wall = Spot(middle.real, middle.imag, 0, math.atan2(run.imag, run.real))
            self.walls.append((wall, abs(run)))
            self._take(wall.then(0, -0.06, 0, 0), abs(run) - 0.02, 0.1, 4.0)
            dents, waves = shop.u(0, 0.008), shop.u(2, 7)
            self.root.block(
                abs(run), 0.001, self.root.height, *wall, dents=dents, waves=waves, faces=FRONT, cuttable=True
            )
            if skirting:
                self.root.block(abs(run), 0.03, skirting, *wall, faces=FRONT, cuttable=True)
        span = np.ptp([[corner.real, corner.imag] for corner in corners], axis=0)
        x = min(corner.real for corner in corners) + span[0] / 2
        y = min(corner.imag for corner in corners) + span[1] / 2
        self.root.block(*span, 0.001, x, y, faces=TOP)
        if shop.chance(0.5):
            self.root.block(*span, 0.001, x, y, self.root.height, faces=BOTTOM)

    def contains(self, x: float, y: float) -> bool:
        crossings = sum(
            (a.imag > y) != (b.imag > y) and x < a.real + (y - a.imag) * (b.real - a.real) / (b.imag - a.imag)
            for a, b in self.edges
        )
        return crossings % 2 == 1

    def against_wall(
        self, piece: Piece, clearance: float = 0.0, outer: bool = False, kept_clear: bool = True
    ) -> bool:
        """Stand or hang a piece with its back to a wall and `clearance` metres free before it.

        An `outer` wall has no other room behind it. Low things may stand before what is not `kept_clear`.
        """
        shop = self.shop
        walls = [(wall, length) for wall, length in self.walls if length > piece.width]
        for end in self.open_ends if outer else ():
            walls = [(wall, length) for wall, length in walls if end * math.sin(wall.yaw) < 0.5]
        if not walls:
            return False
        loose = piece.depth > 0 and piece.elevation == 0 and shop.chance(0.4)
        spots = []
        for wall, length in shop.choices(walls, [length for _, length in walls], k=_TRIES):
            slack = (length - piece.width) / 2 - 0.005
            x = shop.side() * slack if (piece.depth or outer) and shop.chance(0.35) else shop.within(slack)
            y = piece.depth / 2 + loose * shop.u(0.02, 0.15)
            spots.append(
                wall.then(x, y, piece.elevation, loose * shop.gauss(0, 0.04 / max(piece.width, 0.3)))
            )
        return self._settle(piece, spots, clearance, 0.0 if kept_clear else _LOW)

    def in_the_open(self, piece: Piece, square: float = 0.75) -> bool:
        """Stand a piece anywhere; it is parallel to the walls with probability `square`."""
        yaws = [self.shop.randrange(4) * math.pi / 2 + self.shop.gauss(0, 0.03) for _ in range(_TRIES)]
        skew = 0 if self.shop.chance(square) else self.shop.within(math.pi)
        return self._settle(piece, [Spot(*self._point(), 0, yaw + skew) for yaw in yaws], 0.0)

    def open_end(self, end: int) -> None:
        """Cut a doorway where the x axis leaves the room, on the side −1 or 1, and keep it clear."""
        spot, passage = Spot(end * self.root.width / 2), Piece(None, 1.6, 0.95, 2.1)
        passage.openings.append(Block(passage.width, passage.depth, passage.height))
        passage.block(0.5, passage.depth, 0.001, faces=TOP)
        self.open_ends.append(end)
        self.root.put(passage, *spot)
        self._take(spot, passage.width, passage.depth, passage.height)

    def standpoints(self, count: int) -> list[Spot]:
        """Places where a person could hold a scanner, best first."""
        spots = [Spot(*self._point()) for _ in range(6 * count)]
        crowding = box_iou(np.array([self._box(spot, 0.6, 0.6, 1.8) for spot in spots]), np.array(self.taken))
        return [spots[k] for k in np.argsort((crowding > 0).sum(axis=1), kind="stable")[:count]]

    def _point(self) -> tuple[float, float]:
        while True:
            x, y = self.shop.within(self.root.width / 2 - 0.3), self.shop.within(self.root.depth / 2 - 0.3)
            if self.contains(x, y):
                return x, y

    def _settle(self, piece: Piece, spots: list[Spot], clearance: float, left_free: float = 0.0) -> bool:
        size = piece.width - 0.02, max(piece.depth + clearance, 0.04), piece.height
        shifted = [spot.then(0, max(clearance, 0.04 - piece.depth) / 2, 0, 0) for spot in spots]
        overlaps = box_iou(np.array([self._box(spot, *size) for spot in shifted]), np.array(self.taken))
        free = np.flatnonzero(overlaps.max(axis=1) < 1e-5)
        if len(free):
            self.root.put(piece, *spots[free[0]])
            self._take(shifted[free[0]].then(0, 0, left_free, 0), *size[:2], piece.height - left_free)
        return len(free) > 0

    def _take(self, spot: Spot, width: float, depth: float, height: float) -> None:
        self.taken.append(self._box(spot, width, depth, height))

    @staticmethod
    def _box(spot: Spot, width: float, depth: float, height: float) -> tuple[float, ...]:
        return spot.x, spot.y, spot.z + height / 2, width, depth, height, spot.yaw
