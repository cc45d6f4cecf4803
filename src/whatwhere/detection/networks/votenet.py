"""VoteNet's voting and proposal head (Qi et al., 2019), which 3DLG-Detector keeps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from whatwhere.detection.networks.layers import first_within, pointwise_layers, rows_per_scan
from whatwhere.detection.networks.pairs import Pairs
from whatwhere.detection.networks.stages import SharedMLP
from whatwhere.detection.networks.targets import Proposals, Targets, aligned_iou, padded
from whatwhere.detection.pyramid import Level
from whatwhere.detection.settings import Settings
from whatwhere.geometry import farthest_points

_CLUSTER = 16
_NEAR, _FAR = 0.3, 0.6
_ELSEWHERE = 1e6
"""The squared distance between things in different scans."""


class VoteNetOutput(NamedTuple):
    votes: Tensor
    """(M, 3)."""
    clusters: Tensor
    """(P, 3) the votes around which proposals are made."""
    counts: tuple[int, ...]
    objectness: Tensor
    """(P, 2) logits."""
    centres: Tensor
    heading_logits: Tensor
    heading_residuals: Tensor
    """(P, bins), in half bins."""
    size_logits: Tensor
    size_residuals: Tensor
    """(P, classes, 3), relative to each class's mean size."""
    class_logits: Tensor


class VoteNetHead(nn.Module):
    mean_sizes: Tensor

    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__()
        width, half, self.bins = settings.seed_width, settings.seed_width // 2, settings.heading_bins
        self.settings = settings
        self.parts = [2, 3, self.bins, self.bins, classes, 3 * classes, classes]
        self.voting = pointwise_layers(width, width, width, bias=True)
        self.vote = nn.Linear(width, 3 + width)
        self.aggregation = SharedMLP(width, (half, half, half), settings.cluster_radius)
        self.proposal = pointwise_layers(half, half, half, bias=True)
        self.output = nn.Linear(half, sum(self.parts))
        self.register_buffer("mean_sizes", torch.ones(classes, 3))

    def row_names(self, classes: Sequence[str]) -> dict[str, list[str]]:
        """What each row means, in the tensors whose shapes depend on the classes."""
        rows = [f"box {k}" for k in range(5)] + [f"heading {k} of {self.bins}" for k in range(2 * self.bins)]
        rows += [f"size {name}" for name in classes] + [
            f"{axis} {name}" for name in classes for axis in "lwh"
        ]
        rows += [f"class {name}" for name in classes]
        return {"output.weight": rows, "output.bias": rows, "mean_sizes": list(classes)}

    def forward(self, features: Tensor, seeds: Level) -> VoteNetOutput:
        change = self.vote(self.voting(features)).float()
        votes, features = seeds.xyz + change[:, :3], functional.normalize(features + change[:, 3:], dim=1)
        counts = tuple(min(count, self.settings.proposals) for count in seeds.counts)
        clusters = votes.index_select(0, self._choose(votes, seeds.counts, counts))
        groups = first_within(votes, seeds.counts, clusters, counts, self.settings.cluster_radius, _CLUSTER)
        pairs = Pairs.of(groups)
        pooled = pairs.maximum(self.aggregation(self.aggregation.project(features), votes, clusters, pairs))
        objectness, offsets, *rest, sizes, classes = (
            self.output(self.proposal(pooled)).float().split(self.parts, 1)
        )
        headings, residuals, size_logits = rest
        return VoteNetOutput(
            *(votes, clusters, counts, objectness, clusters + offsets),
            *(headings, residuals, size_logits, sizes.unflatten(1, (-1, 3)), classes),
        )

    def _choose(self, votes: Tensor, seeds: Sequence[int], counts: Sequence[int]) -> Tensor:
        """Farthest votes when training. Otherwise farthest seeds, which are simply the first."""
        starts, chosen = np.cumsum([0, *seeds]), [np.arange(count) for count in counts]
        if self.training:
            scans = np.split(votes.detach().nan_to_num().cpu().numpy(), starts[1:-1])
            chosen = list(map(farthest_points, scans, counts))
        rows = np.concatenate([rows + start for rows, start in zip(chosen, starts, strict=False)])
        return torch.from_numpy(rows).to(votes.device, non_blocking=True)

    def decode(self, output: VoteNetOutput, seeds: Level) -> Proposals:
        rows = torch.arange(len(output.centres), device=output.centres.device)
        bin_, kind = output.heading_logits.argmax(1), output.size_logits.argmax(1)
        # VoteNet's headings are clockwise.
        yaw = -(2 * bin_ + output.heading_residuals[rows, bin_]) * math.pi / self.bins * (self.bins > 1)
        size = self.mean_sizes[kind] * (1 + output.size_residuals[rows, kind])
        objectness = output.objectness.softmax(1)[:, 1]
        scores = objectness[:, None] * output.class_logits.softmax(1)
        return Proposals(
            torch.cat([output.centres, size, yaw[:, None]], 1), scores, objectness, output.counts
        )

    def losses(self, output: VoteNetOutput, seeds: Level, targets: Targets) -> dict[str, Tensor]:
        """With the published weights. A scan without boxes teaches that all its clusters are background."""
        errors = (output.votes[:, None] - padded(targets.middles)[targets.owners]).abs().sum(2)
        vote = _mean(errors.masked_fill(targets.owners < 0, _ELSEWHERE).amin(1), targets.owners[:, 0] >= 0)

        boxes, scans = padded(targets.boxes), torch.arange(len(output.counts), device=errors.device)[:, None]
        apart = rows_per_scan(scans, output.counts) != padded(rows_per_scan(scans, targets.counts), -1).T

        def squared_distances(points: Tensor) -> Tensor:
            return (points[:, None] - boxes[:, :3]).square().sum(2).masked_fill(apart, _ELSEWHERE)

        distance, nearest = squared_distances(output.clusters.detach()).min(1)
        positive, negative = distance < _NEAR**2, distance > _FAR**2
        entropy = functional.cross_entropy(output.objectness, positive.long(), reduction="none")
        objectness = _mean(entropy * torch.where(positive, 0.8, 0.2), positive | negative)
        to_truth = squared_distances(output.centres)
        centre = _mean(to_truth.amin(1), positive) + to_truth.amin(0)[:-1].sum() / max(len(targets.boxes), 1)

        truth, kind = boxes[nearest], padded(targets.classes, 0)[nearest]
        rows = torch.arange(len(kind), device=kind.device)
        turns = -truth[:, 6] * self.bins / (2 * math.pi)
        bin_, with_heading = turns.round().long() % self.bins, positive & padded(targets.oriented)[nearest]
        heading_error = output.heading_residuals[rows, bin_] - 2 * (turns - turns.round())
        size = self.mean_sizes[kind] * (1 + output.size_residuals[rows, kind])

        def cross_entropy(logits: Tensor, target: Tensor, mask: Tensor = positive) -> Tensor:
            return _mean(functional.cross_entropy(logits, target, reduction="none"), mask)

        losses = {
            "loss_vote": 10 * vote,
            "loss_objectness": 5 * objectness,
            "loss_centre": 10 * centre,
            "loss_heading_bin": cross_entropy(output.heading_logits, bin_, with_heading),
            "loss_heading": 10 * _mean(_huber(heading_error), with_heading),
            "loss_size_bin": cross_entropy(output.size_logits, kind),
            "loss_size": 10 * _mean(_huber((size - truth[:, 3:6]) / self.mean_sizes[kind]).mean(1), positive),
            "loss_class": cross_entropy(output.class_logits, kind),
        }
        if self.settings.iou_loss:
            iou = aligned_iou(output.centres - truth[:, :3], size.clamp(min=0), truth[:, 3:6])
            losses["loss_iou"] = 10 / 3 * _mean(1 - iou, positive)
        return losses


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _huber(errors: Tensor) -> Tensor:
    return functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")
