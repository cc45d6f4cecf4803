"""The image branch's trunks: a grid of features, by ResNet-50 or by DINOv2."""

from __future__ import annotations

import os
import re

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

REPOSITORY, REVISION = "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"
LOCAL_COPY = "WHATWHERE_RESNET50"
_BLOCKS = (3, 4, 6, 3)


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.normalization = nn.BatchNorm2d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        return self.normalization(self.convolution(values))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        narrow = outputs // 4
        self.layer = nn.ModuleList(
            [
                _Convolution(inputs, narrow),
                _Convolution(narrow, narrow, 3, stride),
                _Convolution(narrow, outputs),
            ]
        )
        self.shortcut = _Convolution(inputs, outputs, 1, stride) if inputs != outputs else nn.Identity()

    def forward(self, values: Tensor) -> Tensor:
        reduce, mix, expand = self.layer
        return expand(mix(reduce(values).relu_()).relu_()).add_(self.shortcut(values)).relu_()


class ResNet50(nn.Module):
    """He et al., 2016, without its pooling: (B, H, W, 3) uint8 to (B, H / 32, W / 32, 2048).

    Each stage fewer doubles the grid's sides and halves the width.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, stages: int = 4) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]), persistent=False)
        self.stem, self.stages, self.width = _Convolution(3, 64, 7, 2), nn.Sequential(), 64
        for stage, blocks in enumerate(_BLOCKS[:stages]):
            first = _Bottleneck(self.width, 256 << stage, 2 if stage else 1)
            self.width = 256 << stage
            rest = (_Bottleneck(self.width, self.width, 1) for _ in range(blocks - 1))
            self.stages.append(nn.Sequential(first, *rest))

    def forward(self, images: Tensor) -> Tensor:
        values = self.stem(((images - self.mean) / self.deviation).permute(0, 3, 1, 2)).relu_()
        return self.stages(nn.functional.max_pool2d(values, 3, 2, 1)).permute(0, 2, 3, 1)

    def load_published(self) -> None:
        """The ImageNet weights: the user's own copy, else the hub's, which is downloaded once."""
        from huggingface_hub import hf_hub_download

        path = os.environ.get(LOCAL_COPY) or hf_hub_download(
            REPOSITORY, "model.safetensors", revision=REVISION
        )
        weights = {
            re.sub(r"resnet\.(encoder\.)?|layers\.", "", name.replace("embedder.embedder", "stem")): tensor
            for name, tensor in load_file(path).items()
        }
        self.load_state_dict({name: weights[name] for name in self.state_dict()})
