"""The published encoders' stages, which run on every pair of a centre and a neighbour."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from whatwhere.detection.networks.interaction import DynamicPointsInteraction, PooledSelfAttention
from whatwhere.detection.networks.layers import Pointwise, pointwise_layers
from whatwhere.detection.pyramid import Level


def group(values: Tensor, groups: Tensor) -> Tensor:
    """(M, K, C) from (N, C) values and (M, K) rows. Unlike indexing, this has a quick gradient."""
    return values.index_select(0, groups.flatten()).view(*groups.shape, -1)


class SharedMLP(nn.Module):
    """PointNet++'s layers on [offset / radius, feature] of each member of a ball."""

    def __init__(self, inputs: int, widths: tuple[int, ...], radius: float) -> None:
        super().__init__()
        self.first = Pointwise(3 + inputs, widths[0])
        self.rest = pointwise_layers(*widths)
        self.radius = radius

    def forward(self, features: Tensor, xyz: Tensor, centres: Tensor, groups: Tensor) -> Tensor:
        """(M, K, widths[-1])."""
        weight, offsets = self.first.linear.weight, (group(xyz, groups) - centres[:, None]) / self.radius
        # The first layer commutes with grouping, so the features pass it once per point.
        projected = group(functional.linear(features, weight[:, 3:]), groups)
        return self.rest(self.first.finish(projected + functional.linear(offsets, weight[:, :3])))


class SetAbstraction(nn.Module):
    """A stage of VoteNet's backbone, optionally with DPI added."""

    def __init__(self, inputs: int, width: int, radius: float, interacting_neighbours: int = 0) -> None:
        super().__init__()
        self.mlp = SharedMLP(inputs, (width // 2, width // 2, width), radius)
        self.interaction = (
            DynamicPointsInteraction(width, interacting_neighbours) if interacting_neighbours else None
        )

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        grouped = self.mlp(features, xyz, level.xyz, level.groups)
        pooled = grouped.amax(dim=1)
        return self.interaction(grouped, pooled) if self.interaction else pooled


class FourierPositionEncoding(nn.Module):
    """Eqs. 5 and 6, on the offset from the centre in metres. Frequencies fall from 1 to 1/10,000."""

    frequencies: Tensor
    phases: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        channels = torch.arange(width // 2)
        self.register_buffer(
            "frequencies", 2 * torch.pi / 10_000 ** (channels // 2 * 2 / len(channels)), False
        )
        self.register_buffer("phases", channels % 2 * torch.pi / 2, False)  # A cosine is a shifted sine.
        self.projection = nn.Linear(3 * len(channels), width)

    def waves(self, offsets: Tensor) -> Tensor:
        return torch.addcmul(self.phases, offsets[..., None], self.frequencies).sin_().flatten(-2)

    def forward(self, offsets: Tensor) -> Tensor:
        return self.projection(self.waves(offsets))


class ResidualPointsLearning(nn.Module):
    """One residual block of the RPL module (Eq. 1)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = Pointwise(width, hidden)
        self.project = Pointwise(hidden, width, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        return (self.project(self.expand(features)) + features).relu_()


class EncoderStage(nn.Module):
    """A stage of 3DLG-Detector: sample and group, position encoding (Eq. 2), RPL, max pooling and DPI."""

    def __init__(
        self, inputs: int, width: int, neighbours: int, blocks: int, expansion: float, interaction: str
    ) -> None:
        super().__init__()
        self.position = FourierPositionEncoding(inputs)
        self.lift = Pointwise(inputs, width)
        hidden = max(round(width * expansion), 1)
        self.blocks = nn.Sequential(*(ResidualPointsLearning(width, hidden) for _ in range(blocks)))
        self.interaction = DynamicPointsInteraction(width, neighbours) if interaction == "dpi" else None
        self.attention = PooledSelfAttention(width) if interaction == "attention" else None

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        waves = self.position.waves(group(xyz, level.groups) - level.xyz[:, None])
        # lift(feature + position) is linear before its norm, so only one product runs on every pair.
        lift, position = self.lift.linear, self.position.projection
        projected = group(lift(features + position.bias), level.groups)
        queries = self.lift.finish(projected + functional.linear(waves, lift.weight @ position.weight))
        pooled = self.blocks(queries).amax(dim=1)
        if self.attention:
            return self.attention(pooled, level.counts)
        return self.interaction(queries, pooled) if self.interaction else pooled
