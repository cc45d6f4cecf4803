"""Pieces of furniture as trees of blocks, and the random choices that shape them."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from whatwhere.simulate.surfaces import ALL_FACES, TOP, Block, Surfaces, sample_blocks, turn

ROUND = 9.0
"""A radius that rounds any block fully."""


class Spot(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0

    def then(self, x: float, y: float, z: float, yaw: float) -> Spot:
        """A spot given relative to this one, in this one's parent frame."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Spot(self.x + x * cos - y * sin, self.y + x * sin + y * cos, self.z + z, self.yaw + yaw)


def _placed(block: Block, spot: Spot) -> Block:
    return Block(*block[:3], *spot.then(*block[3:7]), *block[7:])


@dataclass
class Piece:
    """An object or a group. The origin is the middle of its footprint, and its front faces +y."""

    label: str | None
    width: float
    depth: float
    height: float
    elevation: float = 0.0
    """How far above the floor it hangs."""
    blocks: list[Block] = field(default_factory=list)
    children: list[tuple[Piece, Spot]] = field(default_factory=list)
    openings: list[Block] = field(default_factory=list)
    """Volumes that it removes from walls and counters."""
    model: np.ndarray | None = None
    """(N, 6) points and normals of a library model, in a footprint and height of 1."""

    def block(self, *size_and_place: float, **shape: float) -> None:
        self.blocks.append(Block(*size_and_place, **shape))

    def put(self, child: Piece, x: float = 0.0, y: float = 0.0, z: float = 0.0, yaw: float = 0.0) -> None:
        self.children.append((child, Spot(x, y, z, yaw)))

    def absorb(self, part: Piece, *place: float) -> None:
        """Make another piece's body, at a spot, a part of this one."""
        spot = Spot(*place)
        self.blocks += [_placed(block, spot) for block in part.blocks]
        self.children += [(child, spot.then(*where)) for child, where in part.children]

    def legs(self, width: float, depth: float, height: float, thickness: float, y: float = 0.0) -> None:
        for side in (-1, 1):
            for end in (-1, 1):
                x, offset = side * (width - thickness) / 2, end * (depth - thickness) / 2
                self.block(thickness, thickness, height, x, y + offset)

    def pair(
        self, width: float, depth: float, height: float, x: float, *place: float, **shape: float
    ) -> None:
        """Two blocks, at x and at −x."""
        self.block(width, depth, height, x, *place, **shape)
        self.block(width, depth, height, -x, *place, **shape)

    def vessel(self, outside: Block, rim: float, inner_depth: float, slope: float = 0.85) -> None:
        """A block with a hollow in its top."""
        self.blocks.append(outside._replace(rim=rim))
        self.blocks.append(
            outside._replace(
                width=outside.width - 2 * rim,
                depth=outside.depth - 2 * rim,
                height=inner_depth,
                z=outside.z + outside.height - inner_depth,
                corner=max(outside.corner, 1.5 * rim),
                taper=min(slope, outside.taper),
                facing=-1,
                faces=ALL_FACES & ~TOP,
            )
        )


class Model(NamedTuple):
    """A shape from a furniture library."""

    label: str | None
    size: tuple[float, float, float]
    surface: np.ndarray


Library = Mapping[str, Sequence[Model]]


class Workshop(random.Random):
    """Seeded choices, and the library models to choose from."""

    library: Library = MappingProxyType({})

    def u(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def within(self, limit: float) -> float:
        return self.u(-limit, limit)

    def side(self) -> int:
        return 1 if self.random() < 0.5 else -1

    def model(self, kind: str, share: float) -> Piece | None:
        """A stretched library model, in this share of the calls if the library has the kind."""
        if kind not in self.library or not self.chance(share):
            return None
        model = self.choice(self.library[kind])
        width, depth, height = (extent * self.u(0.87, 1.12) for extent in model.size)
        return Piece(model.label, width, depth, height, model=model.surface)


@dataclass(frozen=True)
class Scene:
    surfaces: Surfaces
    objects: list[tuple[str, Spot]]
    """Label and pose of each owner of points."""


def assemble(root: Piece, seed: int) -> Scene:
    blocks: list[Block] = []
    owners: list[int] = []
    openings: list[tuple[float, ...]] = []
    models: list[Surfaces] = []
    objects: list[tuple[str, Spot]] = []
    pending = [(root, Spot())]
    while pending:
        piece, spot = pending.pop()
        owner = len(objects) if piece.label else -1
        if piece.label:
            objects.append((piece.label, spot))
        blocks += [_placed(block, spot) for block in piece.blocks]
        owners += [owner] * len(piece.blocks)
        for opening in piece.openings:
            x, y, z, yaw = spot.then(*opening[3:7])
            openings.append((x, y, z + opening.height / 2, *opening[:3], yaw))
        if piece.model is not None:
            size = np.array([piece.width, piece.depth, piece.height], np.float32)
            points = turn(piece.model[:, :3] * size, spot.yaw) + np.array(spot[:3], np.float32)
            normals = turn(piece.model[:, 3:], spot.yaw)
            models.append(Surfaces(points, normals, np.full(len(points), owner, np.int32)))
        pending += [(child, spot.then(*place)) for child, place in piece.children]
    covered = sample_blocks(blocks, owners, np.array(openings).reshape(-1, 7), seed)
    return Scene(Surfaces.join([covered, *models]), objects)
