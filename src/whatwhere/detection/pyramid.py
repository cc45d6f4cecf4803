"""Geometry first: every index that an encoder needs, worked out from the coordinates alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from whatwhere.detection.patches import describe_patches
from whatwhere.detection.settings import Settings
from whatwhere.geometry import ball_query, farthest_points, nearest

SEED_LEVEL = 1
_PEER_REACH = 1.6
"""The radius for neighbours within a level, relative to that for the level below."""


class Level(NamedTuple):
    """One stage's centres. The scans of a batch follow one another along the first axis."""

    xyz: Tensor
    """(M, 3)."""
    counts: tuple[int, ...]
    """Centres per scan."""
    rows: Tensor
    """(M,) where each centre stands in the level below."""
    groups: Tensor
    """(M, K) rows of the level below that lie in each centre's ball."""
    peers: Tensor
    """(M, K) rows of this level nearby; only the compact encoder has them."""
    above: Tensor
    """(M, 3) nearest rows of the level above, where features are propagated."""
    shares: Tensor
    """(M, 3) their weights."""


class Pyramid(NamedTuple):
    """A network's input. For the compact encoder, the first level already is `xyz` with its `features`."""

    xyz: Tensor
    features: Tensor
    levels: tuple[Level, ...]

    def to(self, device: torch.device) -> Pyramid:
        def move(value: Any) -> Any:
            return value.to(device, non_blocking=True) if isinstance(value, Tensor) else value

        return Pyramid(
            move(self.xyz), move(self.features), tuple(Level._make(map(move, v)) for v in self.levels)
        )


def build_pyramid(points: np.ndarray, settings: Settings) -> Pyramid:
    """From (N, 3) float32 points, or (N, 6) with colour, that are shuffled and have the floor at z = 0."""
    xyz, colours = np.ascontiguousarray(points[:, :3]), points[:, 3:]
    counts = [
        count if settings.points else min(max(len(xyz) * count // 40_000, 4), len(xyz))
        for count in settings.centres
    ]
    # Farthest points of farthest points are a prefix of them, so one sampling serves all stages.
    order = farthest_points(xyz, counts[0])
    layers = [xyz[order[:count]] for count in counts]
    levels = []
    for k, (below, centres) in enumerate(zip([xyz, *layers], layers, strict=False)):
        groups = ball_query(below, centres, settings.radii[k], settings.neighbours[k])
        peers = above = np.empty((len(centres), 0), np.int64)
        shares = np.empty((len(centres), 0), np.float32)
        if settings.encoder == "compact" and k:
            peers = ball_query(centres, centres, _PEER_REACH * settings.radii[k], settings.neighbours[k])
        if SEED_LEVEL <= k < len(layers) - 1:
            distances, above = nearest(layers[k + 1], centres, 3)
            shares = 1 / (distances.astype(np.float32) + 1e-8)
            shares /= shares.sum(axis=1, keepdims=True)
        indices = map(
            torch.from_numpy, (np.arange(len(centres)) if k else order, groups, peers, above, shares)
        )
        levels.append(Level(torch.from_numpy(centres), (len(centres),), *indices))
    if settings.encoder == "compact":
        patches = describe_patches(xyz, layers[0], levels[0].groups.numpy(), settings.radii[0])
        features = np.hstack([patches, colours[order]]) if settings.colour else patches
        levels[0] = levels[0]._replace(rows=torch.arange(len(order)), groups=levels[0].peers)
        return Pyramid(levels[0].xyz, torch.from_numpy(features), tuple(levels))
    return Pyramid(torch.from_numpy(xyz), torch.from_numpy(np.hstack([colours, xyz[:, 2:]])), tuple(levels))


def join_pyramids(pyramids: Sequence[Pyramid]) -> Pyramid:
    """One batch of single scans."""

    def shift(indices: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
        starts = np.cumsum([0, *map(len, targets)])
        return torch.cat([index + int(start) for index, start in zip(indices, starts, strict=False)])

    layers = [[pyramid.xyz for pyramid in pyramids]]
    layers += [[level.xyz for level in same] for same in zip(*(p.levels for p in pyramids), strict=True)]
    levels = []
    for k in range(len(layers) - 1):
        xyz, _, rows, groups, peers, above, shares = zip(
            *(pyramid.levels[k] for pyramid in pyramids), strict=True
        )
        indices = shift(rows, layers[k]), shift(groups, layers[k]), shift(peers, xyz)
        coarser = shift(above, layers[min(k + 2, len(layers) - 1)])
        levels.append(Level(torch.cat(xyz), tuple(map(len, xyz)), *indices, coarser, torch.cat(shares)))
    return Pyramid(torch.cat(layers[0]), torch.cat([pyramid.features for pyramid in pyramids]), tuple(levels))
