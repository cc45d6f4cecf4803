"""A head without size or heading bins: every seed votes, pools the votes near its own, and gives a box."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from whatwhere.detection.networks.compact import PeerBlock
from whatwhere.detection.networks.layers import Pointwise, first_within, rows_per_scan
from whatwhere.detection.networks.targets import Proposals, Targets, aligned_iou, padded
from whatwhere.detection.pyramid import Level
from whatwhere.detection.settings import Settings

_CLUSTER = 16
_PRIOR = -4.0


class BinFreeOutput(NamedTuple):
    votes: Tensor
    """(M, 3)."""
    seed_logits: Tensor
    """(M, classes), before pooling. They only help the backbone to learn."""
    logits: Tensor
    """(M, classes)."""
    centres: Tensor
    shapes: Tensor
    """(M, 6): ln h, ½ ln lw, ½ ln(l/w) times (cos 2θ, sin 2θ), and (cos 4θ, sin 4θ).

    None of them changes when a box is written with its sides swapped and turned by a quarter,
    so there is no jump to learn, and a square box still has a heading.
    """


class BinFreeHead(nn.Module):
    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__()
        width, self.radius = settings.seed_width, settings.cluster_radius
        self.voting = Pointwise(width, width)
        self.offset = nn.Linear(width, 3)
        self.seed_classes = nn.Linear(width, classes)
        self.cluster = PeerBlock(width, settings.expansion, 2 * self.radius)
        self.proposal = Pointwise(width, width)
        self.classes = nn.Linear(width, classes)
        self.box = nn.Linear(width, 9)
        for layer in (self.offset, self.box, self.seed_classes, self.classes):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, _PRIOR * (layer in (self.classes, self.seed_classes)))

    def row_names(self, classes: Sequence[str]) -> dict[str, list[str]]:
        """What each row means, in the tensors whose shapes depend on the classes."""
        return {
            f"{layer}.{part}": list(classes)
            for layer in ("classes", "seed_classes")
            for part in ("weight", "bias")
        }

    def forward(self, features: Tensor, seeds: Level) -> BinFreeOutput:
        hidden = self.voting(features)
        votes = seeds.xyz + self.offset(hidden)
        fixed = votes.detach()
        clusters = first_within(fixed, seeds.counts, fixed, seeds.counts, self.radius, _CLUSTER)
        # Pooling the seeds' own positions lets a cluster measure its object.
        pooled = self.proposal(self.cluster(features + hidden, seeds.xyz, fixed, clusters))
        box = self.box(pooled).float()
        logits = self.seed_classes(hidden).float(), self.classes(pooled).float()
        return BinFreeOutput(votes, *logits, fixed + 0.5 * box[:, :3], box[:, 3:])

    def decode(self, output: BinFreeOutput, seeds: Level) -> Proposals:
        yaw, scores = _heading(output.shapes), output.logits.sigmoid()
        boxes = torch.cat([output.centres, _size(output.shapes, yaw), yaw[:, None]], dim=1)
        return Proposals(boxes, scores, scores.amax(dim=1), seeds.counts)

    def losses(self, output: BinFreeOutput, seeds: Level, targets: Targets) -> dict[str, Tensor]:
        owner = targets.owners[:, 0]
        positive = (owner >= 0).float()
        truth, oriented = padded(targets.boxes)[owner], padded(targets.oriented)[owner]
        # Large objects hold more seeds; the root keeps small ones from being drowned.
        members = positive.new_zeros(len(targets.boxes) + 1).index_add_(0, owner + 1, positive)
        weight = positive * members[owner + 1].clamp(min=1).rsqrt()
        total = weight.sum().clamp(min=2.0 * len(seeds.counts))

        shapes, yaw = output.shapes, truth[:, 6]
        # An aligned label is compared with the box's hull, at a heading that is taken as given.
        own_yaw = torch.where(oriented, yaw, _heading(shapes).detach())
        size = _hull(_size(shapes, own_yaw), own_yaw - yaw)
        offset = _turn(output.centres - truth[:, :3], -yaw)
        iou = aligned_iou(offset, size, truth[:, 3:6])
        span = torch.maximum((size + truth[:, 3:6]) / 2 + offset.abs(), torch.maximum(size, truth[:, 3:6]))
        box = 1 - iou + offset.square().sum(1) / span.square().sum(1)
        box = (
            box + 0.15 * (size / truth[:, 3:6].clamp(min=0.02)).log().abs().sum(1) + 0.3 * offset.abs().sum(1)
        )
        axes = torch.stack([(4 * yaw).cos(), (4 * yaw).sin()], dim=1)
        skew = shapes[:, 3] * (2 * yaw).cos() - shapes[:, 2] * (2 * yaw).sin()
        heading = 0.25 * functional.smooth_l1_loss(shapes[:, 4:], axes, reduction="none", beta=0.3).sum(1)

        classes = torch.arange(output.logits.shape[1], device=owner.device)
        is_class = (padded(targets.classes, -1)[owner, None] == classes).float()
        emphasis = torch.where(is_class > 0, 4 * weight[:, None], 1.0) * rows_per_scan(
            targets.known, seeds.counts
        )
        quality = is_class * (1.25 * iou.detach()).clamp(max=1)[:, None]
        return {
            "loss_vote": (weight * (output.votes - padded(targets.middles)[owner]).abs().sum(1)).sum()
            / total,
            "loss_box": 1.5 * (weight * box).sum() / total,
            "loss_heading": (weight * oriented * (heading + 0.3 * skew.abs())).sum() / total,
            "loss_class": 0.6 * (emphasis * _quality_focal(output.logits, quality)).sum() / total,
            "loss_seed_class": 0.2 * (emphasis * _quality_focal(output.seed_logits, is_class)).sum() / total,
            "iou": (weight * iou.detach()).sum() / total,
        }


def _heading(shapes: Tensor) -> Tensor:
    # Squaring the elongation as a complex number makes it a second estimate of 4θ.
    cos, sin = shapes[:, 2], shapes[:, 3]
    return torch.atan2(shapes[:, 5] + 2 * cos * sin, shapes[:, 4] + cos * cos - sin * sin) / 4


def _size(shapes: Tensor, yaw: Tensor) -> Tensor:
    elongation = shapes[:, 2] * (2 * yaw).cos() + shapes[:, 3] * (2 * yaw).sin()
    logs = torch.stack([shapes[:, 1] + elongation, shapes[:, 1] - elongation, shapes[:, 0]], dim=1)
    return (logs - 0.4).clamp(-6, 4).exp()


def _hull(size: Tensor, yaw: Tensor) -> Tensor:
    cos, sin = yaw.cos().abs(), yaw.sin().abs()
    return torch.stack(
        [cos * size[:, 0] + sin * size[:, 1], sin * size[:, 0] + cos * size[:, 1], size[:, 2]], 1
    )


def _turn(vectors: Tensor, yaw: Tensor) -> Tensor:
    x, y, z = vectors.unbind(1)
    return torch.stack([yaw.cos() * x - yaw.sin() * y, yaw.sin() * x + yaw.cos() * y, z], dim=1)


def _quality_focal(logits: Tensor, quality: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return entropy * (logits.sigmoid() - quality).square()
