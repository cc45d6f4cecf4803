"""The whole network of Figure 2."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from whatwhere.places.picnet.attention import AttentionVLAD, ChannelAttention, MeanPooling, NetVLAD
from whatwhere.places.picnet.clouds import BatchNorm, LPDNet, PointNet
from whatwhere.places.picnet.images import DINOv2, ResNet50
from whatwhere.places.picnet.settings import Settings

FUSED = "image+cloud"


class Inputs(NamedTuple):
    """A batch of frames. What a sensor has not given is None."""

    pixels: Tensor | None = None
    """(B, H, W, 3) uint8 RGB."""
    patches: Tensor | None = None
    """(B, T, D): the image trunk's output, in place of `pixels`."""
    points: Tensor | None = None
    """(B, N, 3) from −1 to 1."""
    local: Tensor | None = None
    """(B, N, 10), for LPD-Net."""
    neighbours: Tensor | None = None
    """(B, N, K) indices, for LPD-Net."""


class Head(nn.Module):
    """One branch's (B, N, width) local features to its (B, descriptor) unit vectors."""

    def __init__(self, width: int, settings: Settings, attention: bool, vlad: bool = True) -> None:
        super().__init__()
        size, clusters = settings.descriptor, settings.clusters if vlad else 1
        self.pool = (AttentionVLAD if attention else NetVLAD)(width, clusters) if vlad else MeanPooling()
        self.project = nn.Sequential(nn.Linear(clusters * width, size, bias=False), BatchNorm(size))
        self.local_attention = ChannelAttention(size, True) if settings.local_attention else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return normalize(self.local_attention(self.project(self.pool(features))).float(), dim=1)


class PICNet(nn.Module):
    """With random weights. `image_trunk.load_published()` fetches the pretrained ones."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        if "cloud" in settings.sensors:
            self.cloud_trunk = LPDNet(settings) if settings.cloud == "lpd" else PointNet(settings)
            self.cloud_head = Head(self.cloud_trunk.width, settings, settings.point_attention)
        if "image" in settings.sensors:
            self.image_trunk = DINOv2() if settings.image == "dinov2" else ResNet50(settings.stages)
            vlad = settings.image_pooling == "vlad"
            self.image_head = Head(self.image_trunk.width, settings, settings.pixel_attention, vlad)
        gated = settings.global_attention and len(settings.sensors) == 2
        self.global_attention = ChannelAttention(2 * settings.descriptor, False) if gated else nn.Identity()

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        """Unit descriptors of the sensors given: "image", "cloud", and with both "image+cloud"."""
        vectors = {sensor: self.head(sensor)(local) for sensor, local in self.features(inputs)}
        if len(vectors) == 2:
            vectors[FUSED] = self.fuse(vectors["image"], vectors["cloud"])
        return vectors

    def features(self, inputs: Inputs) -> Iterator[tuple[str, Tensor]]:
        """By sensor: (B, N, D) for the points, and then (B, T, D) for the image's grid, row by row.

        The cloud branch has the larger temporaries. If it is pooled before the image trunk starts, both its
        passes run while nothing of the image's is held.
        """
        if inputs.points is not None:
            graph = (inputs.local, inputs.neighbours) if self.settings.cloud == "lpd" else ()
            yield "cloud", self.cloud_trunk(inputs.points, *graph)
        if inputs.patches is not None:
            yield "image", inputs.patches.float()
        elif inputs.pixels is not None:
            yield "image", self.image_trunk(inputs.pixels).flatten(1, 2)

    def head(self, sensor: str) -> Head:
        return self.image_head if sensor == "image" else self.cloud_head

    def fuse(self, image: Tensor, cloud: Tensor) -> Tensor:
        """Concatenation, global channel attention and L2 normalisation."""
        return normalize(self.global_attention(torch.cat([image, cloud], dim=1)).float(), dim=1)
