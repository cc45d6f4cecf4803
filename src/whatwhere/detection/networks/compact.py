"""The compact encoder's stages, whose layers run on points and not on pairs of neighbours."""

from __future__ import annotations

from torch import Tensor, nn

from whatwhere.detection.networks.layers import NeighbourPooling, Pointwise, linear
from whatwhere.detection.pyramid import Level


class PeerBlock(nn.Module):
    """A residual exchange among a level's points, then a residual MLP."""

    def __init__(self, width: int, expansion: float, radius: float) -> None:
        super().__init__()
        hidden = max(round(width * expansion), 1)
        self.pooling = NeighbourPooling(width, width, radius)
        self.expand = Pointwise(width, hidden)
        self.project = nn.Linear(hidden, width, bias=False)
        nn.init.constant_(self.pooling.layer.norm.weight, 0.5)

    def forward(self, features: Tensor, xyz: Tensor, centres: Tensor, groups: Tensor) -> Tensor:
        features = features + self.pooling(features, xyz, centres, groups)
        return features + linear(self.expand(features), self.project.weight)


class PatchStage(nn.Module):
    """The first stage: an MLP on each centre's patch description."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Pointwise(inputs, width), Pointwise(width, width))

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        return self.layers(features)


class CompactStage(nn.Module):
    def __init__(self, inputs: int, width: int, radius: float, blocks: int, expansion: float) -> None:
        super().__init__()
        self.pooling = NeighbourPooling(inputs, width, radius)
        self.own = nn.Linear(inputs, width, bias=False)
        self.blocks = nn.ModuleList(PeerBlock(width, expansion, radius) for _ in range(blocks))

    def forward(self, features: Tensor, xyz: Tensor, level: Level) -> Tensor:
        features = self.pooling(features, xyz, level.xyz, level.groups) + self.own(
            features.index_select(0, level.rows)
        )
        for block in self.blocks:
            features = block(features, level.xyz, level.xyz, level.peers)
        return features
