"""Surfaces as points with normals, and the one solid from which parametric shapes are made."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

SPACING = 0.033
"""Metres between neighbouring surface points."""

LEFT, RIGHT, BACK, FRONT, BOTTOM, TOP = (1 << face for face in range(6))
SIDES = LEFT | RIGHT | BACK | FRONT
ALL_FACES = SIDES | BOTTOM | TOP


class Block(NamedTuple):
    """A box that can be rounded, tapered and dented. It stands on (x, y, z), and its front faces +y."""

    width: float
    depth: float
    height: float
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    yaw: float = 0.0
    lean: float = 0.0
    """Radians by which the top tips backwards."""
    corner: float = 0.0
    """Radius of the vertical edges; a large one makes a cylinder."""
    soft: float = 0.0
    """Radius of all edges; a large one makes a ball."""
    taper: float = 1.0
    """Size of the bottom relative to the top."""
    dents: float = 0.0
    """Depth of the waves on the surface."""
    waves: float = 9.0
    """Radians of those waves per metre."""
    folds: float = 0.0
    """Non-zero if the waves run straight down: even pleats at 1, and near 0 a few ridges that flare."""
    porous: float = 0.0
    """Share of the surface that is missing."""
    rim: float = 0.0
    """If not zero, only a rim of this width remains of the top."""
    facing: float = 1.0
    """−1 for the inside of a vessel."""
    faces: float = ALL_FACES
    cuttable: float = 0.0
    """Non-zero if openings remove its points."""


@dataclass(frozen=True)
class Surfaces:
    points: np.ndarray
    """(N, 3) float32, metres."""
    normals: np.ndarray
    """(N, 3) float32, towards the side that can be seen."""
    owners: np.ndarray
    """(N,) int32: the labelled object that each point belongs to, or −1."""

    @staticmethod
    def join(parts: list[Surfaces]) -> Surfaces:
        return Surfaces(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.normals for part in parts]),
            np.concatenate([part.owners for part in parts]),
        )


def turn(points: np.ndarray, yaw: float) -> np.ndarray:
    """Rotate (N, 3) points counter-clockwise about z."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], points.dtype)


def sample_blocks(blocks: list[Block], owners: list[int], openings: np.ndarray, seed: int) -> Surfaces:
    """Cover blocks with points, except in `openings`: (K, 7) upright boxes."""
    table = np.array(blocks, np.float64).reshape(-1, len(Block._fields))
    cells = np.ceil(np.maximum(table[:, :3], 1e-6) / SPACING)
    capacity = int(2 * (cells * np.roll(cells, 1, axis=1)).sum())
    rows, sources = np.empty((capacity, 6), np.float32), np.empty(capacity, np.int32)
    cuts = np.column_stack([openings[:, :6], np.cos(openings[:, 6]), np.sin(openings[:, 6])])
    count = _cover(table, cells.astype(np.int64), cuts, seed, rows, sources)
    return Surfaces(
        rows[:count, :3].copy(), rows[:count, 3:].copy(), np.array(owners, np.int32)[sources[:count]]
    )


@njit(nogil=True, cache=True, fastmath=True)
def _rounded(
    x: float, y: float, z: float, half_x: float, half_y: float, half_z: float, radius: float
) -> tuple[float, float, float, float, float, float]:
    """The nearest point, and its normal, on a box with rounded edges."""
    dx = x - min(max(x, radius - half_x), half_x - radius)
    dy = y - min(max(y, radius - half_y), half_y - radius)
    dz = z - min(max(z, radius - half_z), half_z - radius)
    length = math.sqrt(dx * dx + dy * dy + dz * dz) + 1e-9
    pull = max(1 - radius / length, 0.0)
    return x - dx * pull, y - dy * pull, z - dz * pull, dx / length, dy / length, dz / length


@njit(nogil=True, cache=True, fastmath=True)
def _is_cut(x: float, y: float, z: float, cuts: np.ndarray) -> bool:
    for k in range(len(cuts)):
        dx, dy = x - cuts[k, 0], y - cuts[k, 1]
        if (
            2 * abs(dy * cuts[k, 6] - dx * cuts[k, 7]) < cuts[k, 4]
            and 2 * abs(dx * cuts[k, 6] + dy * cuts[k, 7]) < cuts[k, 3]
            and 2 * abs(z - cuts[k, 2]) < cuts[k, 5]
        ):
            return True
    return False


@njit(nogil=True, cache=True, fastmath=True)
def _cover(
    table: np.ndarray, cells: np.ndarray, cuts: np.ndarray, seed: int, rows: np.ndarray, sources: np.ndarray
) -> int:
    np.random.seed(seed)
    count = 0
    unit = np.empty(3)
    for b in range(len(table)):
        width, depth, height, at_x, at_y, at_z, yaw, lean, corner, soft = table[b, :10]
        taper, dents, waves, folds, porous, rim, facing, faces, cuttable = table[b, 10:]
        hx, hy, hz = width / 2, depth / 2, height / 2
        corner, soft = min(corner, hx, hy), min(soft, hx, hy, hz)
        cos, sin, cos_lean, sin_lean = math.cos(yaw), math.sin(yaw), math.cos(lean), math.sin(lean)
        phase = 100 * np.random.random()
        for face in range(6):
            # Nobody scans the underside of something low.
            if not int(faces) >> face & 1 or (face == 4 and at_z < 1.1 and facing > 0):
                continue
            axis, side = face // 2, face % 2 * 2.0 - 1
            first, second = (axis + 1) % 3, (axis + 2) % 3
            for i in range(cells[b, first]):
                for j in range(cells[b, second]):
                    draw = np.random.random()
                    if draw < porous:
                        continue
                    unit[axis] = side
                    unit[first] = (2 * i + 0.3 + 1.4 * (draw * 997 % 1)) / cells[b, first] - 1
                    unit[second] = (2 * j + 0.3 + 1.4 * (draw * 9973 % 1)) / cells[b, second] - 1
                    x, y, z = unit[0] * hx, unit[1] * hy, unit[2] * hz
                    nx, ny, nz = side * (axis == 0), side * (axis == 1), side * (axis == 2)
                    if face == 5 and rim > 0 and abs(x) < hx - rim and abs(y) < hy - rim:
                        continue
                    if soft > 0:
                        x, y, z, nx, ny, nz = _rounded(x, y, z, hx, hy, hz, soft)
                    if corner > soft:
                        x, y, _, out_x, out_y, _ = _rounded(x, y, 0.0, hx, hy, corner, corner)
                        level = math.sqrt(max(1 - nz * nz, 0.0))
                        nx, ny = out_x * level, out_y * level
                    scale = taper + (1 - taper) * (unit[2] + 1) / 2
                    x, y = x * scale, y * scale
                    if dents > 0:
                        wave = math.sin(waves * x + phase + 1.5 * math.sin(0.37 * waves * x + z + phase))
                        if folds == 0:
                            wave = 0.5 * (wave + math.sin(waves * (0.8 * y + 0.7 * z - 0.3 * x) - phase))
                        elif folds < 1:
                            gathered = 0.5 + 0.5 * math.sin(0.29 * waves * x - phase)
                            ridge = (0.5 + 0.5 * wave) ** 3 * gathered * (1.7 - unit[2])
                            wave = folds * wave + (1 - folds) * ridge
                        x, y, z = x + nx * dents * wave, y + ny * dents * wave, z + nz * dents * wave
                    y, z = y * cos_lean - (z + hz) * sin_lean, y * sin_lean + (z + hz) * cos_lean + at_z
                    ny, nz = ny * cos_lean - nz * sin_lean, ny * sin_lean + nz * cos_lean
                    x, y = at_x + x * cos - y * sin, at_y + x * sin + y * cos
                    if cuttable and _is_cut(x, y, z, cuts):
                        continue
                    rows[count, 0], rows[count, 1], rows[count, 2] = x, y, z
                    rows[count, 3] = facing * (nx * cos - ny * sin)
                    rows[count, 4] = facing * (nx * sin + ny * cos)
                    rows[count, 5] = facing * nz
                    sources[count] = b
                    count += 1
    return count
