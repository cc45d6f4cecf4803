"""Encoder stages, feature propagation and global context: from a pyramid to the seeds' features."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from whatwhere.detection.networks.compact import CompactStage, PatchStage, PeerBlock
from whatwhere.detection.networks.layers import Pointwise, pointwise_layers, rows_per_scan
from whatwhere.detection.networks.stages import EncoderStage, SetAbstraction
from whatwhere.detection.patches import PATCH_WIDTH
from whatwhere.detection.pyramid import SEED_LEVEL, Level, Pyramid
from whatwhere.detection.settings import Settings


class FeaturePropagation(nn.Module):
    """Interpolates a level's features onto the level below, and merges them with that level's own."""

    def __init__(self, coarse: int, fine: int, width: int, layers: int = 2) -> None:
        super().__init__()
        self.layers = pointwise_layers(coarse + fine, *[width] * layers)

    def forward(self, coarse: Tensor, fine: Tensor, level: Level) -> Tensor:
        shares = level.shares.to(coarse.dtype)
        spread = functional.embedding_bag(level.above, coarse, mode="sum", per_sample_weights=shares)
        return self.layers(torch.cat([spread, fine], dim=1))


class GlobalContextAggregation(nn.Module):
    """GCA (Eqs. 7 and 8): each stage's global maximum, merged and appended to every seed."""

    def __init__(self, widths: Sequence[int], seed_width: int, across_scans: bool = True) -> None:
        super().__init__()
        width = seed_width // 4
        self.compress = nn.ModuleList(Pointwise(stage, width) for stage in widths)
        self.merge: nn.Module = Pointwise(width * len(widths), width)
        if not across_scans:  # The statistics of a few scans are too noisy for batch normalisation.
            self.merge = nn.Sequential(nn.Linear(width * len(widths), width), nn.LayerNorm(width), nn.ReLU())
        self.embed = Pointwise(seed_width + width, seed_width)

    def forward(self, seeds: Tensor, stages: Sequence[Tensor], levels: Sequence[Level]) -> Tensor:
        maxima = [
            torch.stack([scan.max(dim=0).values for scan in compress(features).split(list(level.counts))])
            for compress, features, level in zip(self.compress, stages, levels, strict=True)
        ]
        context = self.merge(torch.cat(maxima, dim=1))
        return self.embed(torch.cat([seeds, rows_per_scan(context, levels[SEED_LEVEL].counts)], dim=1))


class Backbone(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        compact, widths, width = settings.encoder == "compact", settings.widths, settings.seed_width
        self.embedding, self.stages = _encoder(settings)
        fine = widths[SEED_LEVEL:-1][::-1]
        coarse = [widths[-1], *[width] * len(fine)]
        self.propagation = nn.ModuleList(
            FeaturePropagation(above, own, width, 1 if compact else 2)
            for above, own in zip(coarse, fine, strict=False)
        )
        self.context = GlobalContextAggregation(widths, width, not compact) if settings.context else None
        self.refinement = (
            PeerBlock(width, settings.expansion, settings.radii[SEED_LEVEL]) if compact else None
        )

    def forward(self, pyramid: Pyramid) -> Tensor:
        """(M, seed_width) features of the centres of `pyramid.levels[SEED_LEVEL]`."""
        features, xyz, stages = self.embedding(pyramid.features), pyramid.xyz, []
        for stage, level in zip(self.stages, pyramid.levels, strict=True):
            features, xyz = stage(features, xyz, level), level.xyz
            stages.append(features)
        for k, propagation in zip(range(len(stages) - 2, 0, -1), self.propagation, strict=True):
            features = propagation(features, stages[k], pyramid.levels[k])
        if self.context:
            features = self.context(features, stages, pyramid.levels)
        seeds = pyramid.levels[SEED_LEVEL]
        return self.refinement(features, seeds.xyz, seeds.xyz, seeds.peers) if self.refinement else features


def _encoder(settings: Settings) -> tuple[nn.Module, nn.ModuleList]:
    widths, colours = settings.widths, 3 * settings.colour
    if settings.encoder == "votenet":
        inputs = (1 + colours, *widths)
        interacting = [count * (settings.interaction == "dpi") for count in settings.neighbours]
        return nn.Identity(), nn.ModuleList(map(SetAbstraction, inputs, widths, settings.radii, interacting))
    if settings.encoder == "3dlg":
        sizes = zip((settings.embedding, *widths), widths, settings.neighbours, strict=False)
        options = settings.blocks, settings.expansion, settings.interaction
        return Pointwise(1 + colours, settings.embedding), nn.ModuleList(
            EncoderStage(*s, *options) for s in sizes
        )
    later = zip(widths, widths[1:], settings.radii[1:], strict=False)
    stages = [CompactStage(*sizes, settings.blocks, settings.expansion) for sizes in later]
    return nn.Identity(), nn.ModuleList([PatchStage(PATCH_WIDTH + colours, widths[0]), *stages])
