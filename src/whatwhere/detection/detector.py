"""Points in, labelled boxes out."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from whatwhere.detection.frames import Frame, level, network_columns, sample, settle, thin
from whatwhere.detection.networks.network import DetectionNetwork
from whatwhere.detection.pyramid import build_pyramid
from whatwhere.detection.selection import Candidates, Found, join_tiles, long_side_first, select, tight_hulls
from whatwhere.detection.tiles import Tile, tiles
from whatwhere.errors import InputError, naming
from whatwhere.geometry import Box, Boxes
from whatwhere.geometry.blas import serial_blas
from whatwhere.io import Cloud, as_cloud, read_cloud
from whatwhere.weights.devices import choose_device
from whatwhere.weights.threads import map_on_cores

Selector = Callable[[Candidates], Found]

_DENSE = 300_000
_FAMILIAR, _FLAT = 0.4, 0.3
_APPLE_GPU = threading.Lock()
"""Torch can drive it from only one thread at a time."""
# Shifts of half a voxel give other voxels. Mirroring in x comes first, as every preset is trained with it.
_LOOKS = tuple(
    Frame(
        np.array([0.025 * (k & 1), 0.0125 * (k & 2), 0]), np.diag([1 - 2 * (k & 1), 1 - (k & 2), 1.0]), scale
    )
    for k, scale in enumerate((1, 1, 0.95, 1.05, 1.05, 0.95, 1, 1))
)


class Detector:
    """Finds objects in scans. Load it once and call it many times."""

    def __init__(self, network: DetectionNetwork) -> None:
        self.network = network

    @classmethod
    def load(cls, model: str | Path = "rooms", device: str | None = None) -> Detector:
        """`model` is a shipped name, a run folder, a weights file or `hf://owner/name`."""
        return cls(DetectionNetwork.load(model).to(choose_device(device)))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.classes

    def __call__(
        self,
        scan: Any,
        *,
        min_score: float | None = None,
        aligned: bool = False,
        up: str | None = None,
        units: str | float | None = None,
        looks: int | None = None,
    ) -> Boxes:
        """The objects in a file, an (N, 3) array or tensor, or a `Cloud`: best first, in its frame and units.

        With `aligned`, boxes follow the scan's axes and not the objects'. `up` is an axis such as "y" or
        "-z", and `units` is "m", "cm", "mm", "ft", "in" or metres per unit; a model of rooms infers both.
        With several `looks`, the network sees mirrored and shifted copies too, which is slower and better.
        """
        confident = self.network.settings.min_score
        threshold = confident if min_score is None else min_score
        if not 0 <= threshold <= 1:
            raise InputError(f"--min-score must lie between 0 and 1, not {min_score}.")
        looks = self.network.settings.looks if looks is None else looks
        if not 1 <= looks <= len(_LOOKS):
            raise InputError(f"--looks must lie between 1 and {len(_LOOKS)}, not {looks}.")

        aligned = aligned or not self.network.settings.has_heading

        def for_users(candidates: Candidates) -> Found:
            found = select(candidates, threshold, confident)
            return found._replace(
                boxes=tight_hulls(found.boxes, candidates.points) if aligned else long_side_first(found.boxes)
            )

        return self.run(scan, for_users, aligned, up, units, looks)

    @serial_blas()
    def run(
        self,
        scan: Any,
        selector: Selector,
        aligned: bool,
        up: str | None = None,
        units: str | float | None = None,
        looks: int = 1,
    ) -> Boxes:
        """Detect with another way of choosing among the proposals."""
        settings, is_file = self.network.settings, isinstance(scan, str | PathLike)
        cloud = read_cloud(scan) if is_file else _as_cloud(scan)
        with naming(scan if is_file else None):
            if not len(cloud.points):
                raise InputError("the scan has no finite points. Export it again.")
            points = network_columns(cloud, settings)
            frame = level(points, settings, up, units, lambda frame: self._familiarity(frame.points(points)))
        search = partial(self._detect_in, selector=selector, looks=looks)
        parts = list(map_on_cores(search, tiles(frame.points(points), settings)))
        found = join_tiles([found for found, _ in parts], settings.min_score)
        # The lowest storey's, without being misled by a few fragments below it.
        floor = np.quantile([floor for _, floor in parts] or [0], 0.1, method="nearest")
        places = (map(tuple, values.tolist()) for values in frame.restore(found.boxes))
        labels = [self.classes[number] for number in found.classes]
        return Boxes(
            tuple(map(Box, labels, *places, found.scores.tolist())),
            aligned,
            units=frame.scale / settings.scale,
            up=tuple((frame.rotation[2] + 0.0).tolist()),
            floor=float(floor / frame.scale + frame.rotation[2] @ frame.origin),
        )

    def _familiarity(self, points: np.ndarray) -> float:
        """Evidence, roughly in log-odds, that level points are the right way up: objects are found there."""
        settings = self.network.settings
        selector = partial(select, min_score=_FAMILIAR, confident=0)
        found = (self._detect_in(tile, selector)[0] for tile in islice(tiles(points, settings), 2))
        # A door or a window can be seen in any flat surface, whichever way up.
        solid = (part.scores[part.boxes[:, 3:5].min(axis=1) > _FLAT] for part in found)
        return 2 * math.log1p(3 * sum((scores - _FAMILIAR).sum() for scores in solid))

    def _detect_in(self, tile: Tile, selector: Selector, looks: int = 1) -> tuple[Found, float]:
        """A tile's own objects and its floor's height, in the frame of its points."""
        settings = self.network.settings
        points = (
            thin(tile.points, settings.voxel / 2)
            if settings.voxel and len(tile.points) > _DENSE
            else tile.points
        )
        frame = settle(points, settings)
        parts = map_on_cores(partial(self._look_at, points, frame), range(looks))
        found = selector(Candidates(*map(np.concatenate, zip(*parts, strict=True))))
        own = np.flatnonzero(
            ((found.boxes[:, :2] >= tile.low) & (found.boxes[:, :2] < tile.high)).all(axis=1)
        )
        return found.take(own), frame.origin[2]

    @torch.inference_mode()
    def _look_at(self, points: np.ndarray, settled: Frame, look: int) -> Candidates:
        settings, device = self.network.settings, next(self.network.parameters()).device
        frame = settled.then(_LOOKS[look])
        sampled = sample(frame.points(points), settings, look)
        pyramid = build_pyramid(sampled, settings)
        with _APPLE_GPU if device.type == "mps" else nullcontext():
            proposals = self.network.propose(pyramid.to(device))
            boxes, scores, objectness = (values.cpu().double().numpy() for values in proposals[:3])
        solid, back = (boxes[:, 3:6] > 0).all(axis=1), frame.inverse()
        seen = back.points(sampled[:, :3])
        return Candidates(
            back.boxes(boxes[solid]), scores[solid], objectness[solid], seen, np.full(solid.sum(), look)
        )


def detect(scan: Any, model: str | Path = "rooms", device: str | None = None, **options: Any) -> Boxes:
    """The objects in one scan. `options` are those of calling a `Detector`."""
    return Detector.load(model, device)(scan, **options)


def _as_cloud(scan: Any) -> Cloud:
    if isinstance(scan, torch.Tensor):
        scan = scan.detach().cpu().double().numpy()
    return as_cloud(scan.points, scan.colors) if isinstance(scan, Cloud) else as_cloud(scan)
