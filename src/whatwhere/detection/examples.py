"""From labelled scans to the batches that a network learns from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from whatwhere.detection.frames import Frame, about_z, sample, settle
from whatwhere.detection.networks.targets import Targets
from whatwhere.detection.pyramid import SEED_LEVEL, Pyramid, build_pyramid, join_pyramids
from whatwhere.detection.settings import Augmentation, Settings
from whatwhere.geometry import Boxes, box_hulls, points_in_boxes

_MARGIN = 0.015
_FLOOR = 0.05
_OWNERS = 3


@dataclass(frozen=True)
class Example:
    """A labelled scan, level and in the network's units."""

    points: np.ndarray
    """(N, 3) float32, or (N, 6) with colour."""
    boxes: np.ndarray
    """(G, 7)."""
    classes: np.ndarray
    oriented: np.ndarray
    """(G,) false for a box that says nothing about heading."""
    known: np.ndarray
    """(classes,) false for a class whose objects may be present without a label."""
    owners: np.ndarray | None = None
    """(N,) each point's box or −1, where instance masks say so."""

    @staticmethod
    def of(
        points: np.ndarray,
        labels: Boxes,
        level: Frame,
        classes: Sequence[str],
        owners: np.ndarray | None = None,
    ) -> Example:
        """Labels of other classes are left out."""
        numbers = np.array(
            [classes.index(box.label) if box.label in classes else -1 for box in labels], np.int64
        )
        oriented, known = np.full(len(labels), not labels.aligned), np.ones(len(classes), bool)
        example = Example(level.points(points), level.upright(labels), numbers, oriented, known, owners)
        return example._subset(slice(None), numbers >= 0)

    def with_boxes_of(self, other: Example) -> Example:
        names = ("boxes", "classes", "oriented")
        return replace(
            self, **{name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in names}
        )

    def _subset(self, points: np.ndarray | slice, boxes: np.ndarray) -> Example:
        renumbered = np.append(np.where(boxes, boxes.cumsum() - 1, -1), -1)
        owners = None if self.owners is None else renumbered[self.owners[points]]
        labels = self.boxes[boxes], self.classes[boxes], self.oriented[boxes]
        return Example(self.points[points], *labels, self.known, owners)

    def moved(self, frame: Frame) -> Example:
        return replace(self, points=frame.points(self.points), boxes=frame.boxes(self.boxes))

    def settled(self, settings: Settings) -> Example:
        return self.moved(settle(self.points, settings))

    def cropped(self, settings: Settings, rng: np.random.Generator) -> Example:
        """At most one tile, around a random point or object."""
        xy, side = self.points[:, :2], settings.tile
        if not side or max(np.ptp(xy[:, 0]), np.ptp(xy[:, 1])) <= side:
            return self
        middle = xy[rng.integers(len(xy))]
        if len(self.boxes) and rng.random() < 0.7:
            target = rng.choice(self.boxes)[:2] + rng.uniform(-side / 3, side / 3, 2)
            middle = xy[np.abs(xy - target).sum(axis=1).argmin()]
        return self._subset(
            *((np.abs(places - middle) < side / 2).all(axis=1) for places in (xy, self.boxes[:, :2]))
        ).settled(settings)


def augment(example: Example, changes: Augmentation, rng: np.random.Generator) -> Example:
    flips = [-1 if flip and rng.random() < 0.5 else 1 for flip in (changes.flip_x, changes.flip_y)]
    yaw = math.radians(changes.rotate) * rng.uniform(-1, 1)
    if changes.spin:
        yaw += math.pi / 2 * (rng.integers(4) + rng.random() * (rng.random() < changes.spin))
    rotation = about_z(yaw) @ np.diag([*flips, 1])
    # For small angles a shear is a tilt that leaves the boxes upright.
    rotation[2, :2] = math.radians(changes.tilt) * rng.uniform(-1, 1, 2) * rng.random()
    shift = rng.uniform(-0.02, 0.02, 3) * (changes.tilt > 0)
    return example.moved(Frame(shift, rotation, 1 + changes.stretch * rng.uniform(-1, 1)))


def make_batch(
    examples: Sequence[Example], settings: Settings, rng: np.random.Generator
) -> tuple[Pyramid, Targets]:
    pyramids: list[Pyramid] = []
    boxes: list[np.ndarray] = []
    owners, middles = [], []
    for example in examples:
        pyramid, own, middle = _prepare(example, settings, int(rng.integers(1 << 62)))
        middles.append(middle)
        owners.append(np.where(own < 0, -1, own + sum(map(len, boxes))))
        # A head without headings can only give the hulls of turned boxes.
        boxes.append(example.boxes if settings.has_heading else box_hulls(example.boxes))
        pyramids.append(pyramid)
    targets = Targets(
        torch.from_numpy(np.concatenate(boxes)).float(),
        torch.from_numpy(np.concatenate([example.classes for example in examples])),
        tuple(map(len, boxes)),
        torch.from_numpy(np.concatenate([example.oriented for example in examples])),
        torch.from_numpy(np.concatenate(owners)),
        torch.from_numpy(np.concatenate(middles)).float(),
        torch.from_numpy(np.stack([example.known for example in examples])),
    )
    return join_pyramids(pyramids), targets


def _prepare(example: Example, settings: Settings, salt: int) -> tuple[Pyramid, np.ndarray, np.ndarray]:
    """The network's input, the seeds' owners, and the point that each object's seeds vote for."""
    middles = example.boxes[:, :3].copy()
    if example.owners is None or settings.voxel:
        pyramid = build_pyramid(sample(example.points, settings, salt), settings)
        seeds = pyramid.levels[SEED_LEVEL].xyz.numpy()
        return pyramid, _owners(seeds, example.boxes, with_floor=settings.head == "votenet"), middles
    sampled = sample(np.column_stack([example.points, example.owners.astype(np.float32)]), settings, salt)
    pyramid, instances = build_pyramid(sampled[:, :-1], settings), sampled[:, -1].astype(np.int64)
    for number in np.unique(instances[instances >= 0]):
        own = sampled[instances == number, :3]
        middles[number] = (own.min(axis=0) + own.max(axis=0)) / 2
    owners = np.full((len(pyramid.levels[SEED_LEVEL].xyz), _OWNERS), -1)
    owners[:, 0] = instances[pyramid.levels[0].rows[: len(owners)].numpy()]
    return pyramid, owners, middles


def _owners(seeds: np.ndarray, boxes: np.ndarray, with_floor: bool) -> np.ndarray:
    """(M, 3): the smallest boxes that hold each seed."""
    inside = points_in_boxes(seeds, boxes, _MARGIN)
    if not with_floor:
        inside &= (np.abs(seeds[:, 2]) > _FLOOR) | (boxes[:, 2:3] + boxes[:, 5:6] / 2 < 3 * _FLOOR)
    volumes = np.where(inside, boxes[:, 3:6].prod(axis=1)[:, None], np.inf)
    volumes = np.vstack([volumes, np.full((_OWNERS, len(seeds)), np.inf)])
    smallest = np.argsort(volumes, axis=0)[:_OWNERS]
    return np.where(np.isfinite(np.take_along_axis(volumes, smallest, 0)), smallest, -1).T
