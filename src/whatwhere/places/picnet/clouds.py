"""The cloud branch's trunks: a feature for each point, by PointNet or by LPD-Net."""

from __future__ import annotations

from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from whatwhere.places.picnet import features
from whatwhere.places.picnet.folding import folded
from whatwhere.places.picnet.settings import Settings

_DISTANCES_ON_CPU, _DISTANCES_ELSEWHERE = 2**20, 2**28


class BatchNorm(nn.BatchNorm1d):
    """Over the last axis."""

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).view_as(values)


def perceptron(*widths: int, norm: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs, bias=not norm), *[BatchNorm(outputs)] * norm, nn.ReLU(True)]
    for layer in layers:
        if isinstance(layer, nn.Linear):
            # Torch's default would shrink the signal at each of the layers that have no batch norm.
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    return nn.Sequential(*layers)


def folded_layer(
    layers: nn.Sequential, number: int, values: Tensor, repeats: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The weight and bias of one layer of a normed `perceptron`, for these inputs and without its ReLU."""
    first, norm, _ = list(layers)[3 * number : 3 * number + 3]
    return folded(first.get_parameter("weight"), cast(BatchNorm, norm), values, repeats)


class TransformNet(nn.Module):
    """PointNet's T-Net: multiplies (B, N, size) by a matrix that it predicts, at first the identity."""

    def __init__(self, size: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        last = widths[-1]
        self.points = perceptron(size, *widths, norm=True)
        self.whole = perceptron(last, last // 2, last // 4, norm=True)
        self.change = nn.Linear(last // 4, size * size)
        nn.init.zeros_(self.change.weight)
        nn.init.zeros_(self.change.bias)

    def forward(self, values: Tensor) -> Tensor:
        hidden = self.points[:-3](values)
        weight, bias = folded_layer(self.points, 2, hidden)
        # Only the point that wins a channel's maximum has a gradient there.
        with torch.no_grad():
            winners = torch.stack([(weight @ cloud.T).argmax(dim=1) for cloud in hidden])
        pooled = ((gather(hidden, winners) * weight).sum(dim=2) + bias).relu()
        change = self.change(self.whole(pooled))
        return values + values @ change.unflatten(1, (values.shape[2], -1))


class PointNet(nn.Module):
    """Qi et al., 2017, without its pooling: (B, N, 3) points to (B, N, width) features."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        early, middle, self.width = settings.widths
        self.align_points, self.align_features = (
            TransformNet(size, settings.widths) if settings.transforms else nn.Identity()
            for size in (3, early)
        )
        self.early = perceptron(3, early, early, norm=settings.batch_norm)
        self.late = perceptron(early, early, middle, self.width, norm=settings.batch_norm)

    def forward(self, points: Tensor) -> Tensor:
        return self.late(self.align_features(self.early(self.align_points(points))))


class LPDNet(nn.Module):
    """Liu et al., 2019, with its two graphs in series and without its pooling.

    The reference's second T-Net only chooses neighbours. No gradient reaches it and it stays the identity,
    so it is left out.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        early, middle, self.width = settings.widths
        self.align_points = TransformNet(3, settings.widths) if settings.transforms else nn.Identity()
        self.early = perceptron(3 + features.COUNT, early, early, norm=settings.batch_norm)
        self.feature_graph = perceptron(2 * early, early, early, norm=True)
        self.spatial_graph = perceptron(early, early, early, norm=True)
        self.late = perceptron(early, early, middle, self.width, norm=settings.batch_norm)

    def forward(self, points: Tensor, local: Tensor, neighbours: Tensor) -> Tensor:
        """(B, N, 3) points, their (B, N, 10) local features and (B, N, K) neighbours in space."""
        values = self.early(torch.cat([self.align_points(points), local], dim=2))
        alike = nearest_features(values, neighbours.shape[2])
        # The first layer of an edge [x, neighbour − x] is linear, so it runs on the points and is gathered.
        own, other = self.feature_graph.get_parameter("0.weight").chunk(2, dim=1)
        edges = gather(values @ other.T, alike) + (values @ (own - other).T).unsqueeze(2)
        edges = self.feature_graph[1:3](edges)
        weight, bias = folded_layer(self.feature_graph, 1, edges)
        values = (linear(edges, weight).max(dim=2).values + bias).relu()
        # These edges hold only the neighbour's features, so both layers run on the points. In the batch's
        # statistics a point counts once for each edge that it is on.
        ends = neighbours.long().flatten(1)
        repeats = ends.new_zeros(points.shape[:2]).scatter_add_(1, ends, torch.ones_like(ends))
        for number in range(2):
            values = linear(
                values, *folded_layer(self.spatial_graph, number, values, repeats.flatten())
            ).relu()
        return self.late(gather(values, neighbours.long()).max(dim=2).values)


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """(B, ..., C) rows of (B, N, C) values, by (B, ...) indices."""
    starts = torch.arange(len(values), device=values.device).unsqueeze(1) * values.shape[1]
    return (
        values.flatten(0, 1).index_select(0, (indices.flatten(1) + starts).flatten()).view(*indices.shape, -1)
    )


@torch.no_grad()
def nearest_features(values: Tensor, count: int) -> Tensor:
    """(B, N, count) indices of each point's nearest among (B, N, C) features, a few rows at a time."""
    batch, points, _ = values.shape
    if values.device.type == "cpu":
        clouds, rows = 1, max(_DISTANCES_ON_CPU // points, 1)
    else:
        clouds, rows = batch, max(_DISTANCES_ELSEWHERE // (batch * points), 1)
    found = []
    with torch.autocast(values.device.type, enabled=False):
        for some in values.float().split(clouds):
            some = some - some.mean(dim=1, keepdim=True)
            lengths = some.square().sum(dim=2).unsqueeze(1)
            distances = (torch.baddbmm(lengths, part, some.mT, alpha=-2) for part in some.split(rows, dim=1))
            found.append(torch.cat([d.topk(count, largest=False, sorted=False)[1] for d in distances], dim=1))
    return torch.cat(found)
