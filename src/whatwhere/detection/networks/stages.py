"""The published encoders' stages, which run on every pair of a centre and a neighbour."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from whatwhere.detection.networks.interaction import DynamicPointsInteraction, PooledSelfAttention
from whatwhere.detection.networks.layers import Pointwise, linear, pointwise_layers, recomputed
from whatwhere.detection.networks.pairs import Pairs, in_runs
from whatwhere.detection.pyramid import Level


class SharedMLP(nn.Module):
    """PointNet++'s layers on [offset / radius, feature] of each member of a ball."""

    def __init__(self, inputs: int, widths: tuple[int, ...], radius: float) -> None:
        super().__init__()
        self.first = Pointwise(3 + inputs, widths[0])
        self.rest = pointwise_layers(*widths)
        self.radius = radius

    def project(self, features: Tensor) -> Tensor:
        """The first layer commutes with grouping, so the features pass it once per point."""
        return linear(features, self.first.linear.weight[:, 3:])

    def forward(self, projected: Tensor, xyz: Tensor, centres: Tensor, pairs: Pairs) -> Tensor:
        """(pairs, widths[-1])."""
        placed = linear(pairs.offsets(xyz, centres) / self.radius, self.first.linear.weight[:, :3])
        rows = self.first.finish(placed.add_(projected.index_select(0, pairs.members)), pairs.repeats)
        for layer in self.rest:
            rows = layer(rows, pairs.repeats)
        return rows


class SetAbstraction(nn.Module):
    """A stage of VoteNet's backbone, optionally with DPI added."""

    def __init__(self, inputs: int, width: int, radius: float, interacting_neighbours: int = 0) -> None:
        super().__init__()
        self.mlp = SharedMLP(inputs, (width // 2, width // 2, width), radius)
        self.interaction = (
            DynamicPointsInteraction(width, interacting_neighbours) if interacting_neighbours else None
        )

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        projected = self.mlp.project(features)

        def pool(pairs: Pairs, centres: Tensor) -> Tensor:
            rows = self.mlp(projected, xyz, centres, pairs)
            pooled = pairs.maximum(rows)
            return self.interaction(pairs.grouped(rows), pooled) if self.interaction else pooled

        return in_runs(pool, level.groups, level.xyz, self.training)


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
        self.project = Pointwise(hidden, width)

    def forward(self, features: Tensor, repeats: Tensor | None = None) -> Tensor:
        """Of (..., width) features. `repeats` weighs them in the batch statistics."""
        rows = features.flatten(0, -2)
        return self.project(self.expand(rows, repeats), repeats, shortcut=rows).view(features.shape)


class EncoderStage(nn.Module):
    """A stage of 3DLG-Detector: sample and group, position encoding (Eq. 2), RPL, max pooling and DPI."""

    def __init__(
        self, inputs: int, width: int, neighbours: int, blocks: int, expansion: float, interaction: str
    ) -> None:
        super().__init__()
        self.position = FourierPositionEncoding(inputs)
        self.lift = Pointwise(inputs, width)
        hidden = max(round(width * expansion), 1)
        self.blocks = nn.ModuleList(ResidualPointsLearning(width, hidden) for _ in range(blocks))
        self.interaction = DynamicPointsInteraction(width, neighbours) if interaction == "dpi" else None
        self.attention = PooledSelfAttention(width) if interaction == "attention" else None

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        # lift(feature + position) is linear before its norm, so only one product runs on every pair.
        lift, position = self.lift.linear.weight, self.position.projection
        projected, of_waves = linear(features + position.bias, lift), lift @ position.weight

        def pool(pairs: Pairs, centres: Tensor) -> Tensor:
            placed = linear(self.position.waves(pairs.offsets(xyz, centres)), of_waves)
            rows = queries = self.lift.finish(
                projected.index_select(0, pairs.members).add_(placed), pairs.repeats
            )
            for block in self.blocks:
                rows = (
                    recomputed(block, block, rows, pairs.repeats)
                    if self.training
                    else block(rows, pairs.repeats)
                )
            pooled = pairs.maximum(rows)
            return self.interaction(pairs.grouped(queries), pooled) if self.interaction else pooled

        pooled = in_runs(pool, level.groups, level.xyz, self.training)
        return self.attention(pooled, level.counts) if self.attention else pooled
