"""The image branch's trunks: a grid of features, by ResNet-50 or by DINOv2."""

from __future__ import annotations

import os
import re

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate, max_pool2d

from whatwhere.errors import InputError
from whatwhere.places import dino
from whatwhere.places.picnet.folding import folded

REPOSITORY, REVISION = "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19"
LOCAL_COPY = "WHATWHERE_RESNET50"
_FILE, _BLOCKS, _GRID = "model.safetensors", (3, 4, 6, 3), 37
_DINO_LAYERS = (
    ("norm1", "norm1", None),
    ("self_attn.out_proj", "attention.output.dense", "layer_scale1"),
    ("norm2", "norm2", None),
    ("linear1", "mlp.fc1", None),
    ("linear2", "mlp.fc2", "layer_scale2"),
)


class _Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.normalization = nn.BatchNorm2d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        convolution, norm = self.convolution, self.normalization
        widens = convolution.kernel_size == (1, 1) and convolution.out_channels > convolution.in_channels
        if not (widens and self.training and values.is_cpu):
            return norm(convolution(values))
        step = convolution.stride[0]
        values = values.permute(0, 2, 3, 1)[:, ::step, ::step].contiguous()
        weight, bias = folded(convolution.weight.flatten(1), norm, values)
        return conv2d(values.permute(0, 3, 1, 2), weight[..., None, None], bias)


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


class Trunk(nn.Module):
    """(B, H, W, 3) uint8 images to (B, rows, columns, `width`) features."""

    width: int
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225]), persistent=False)

    def standardised(self, images: Tensor) -> Tensor:
        """(B, 3, H, W), with the channels still last in memory."""
        return ((images - self.mean) / self.deviation).permute(0, 3, 1, 2)


class ResNet50(Trunk):
    """He et al., 2016, without its pooling: (B, H, W, 3) uint8 to (B, H / 32, W / 32, 2048).

    Each stage fewer doubles the grid's sides and halves the width.
    """

    def __init__(self, stages: int = 4) -> None:
        super().__init__()
        self.stem, self.stages, self.width = _Convolution(3, 64, 7, 2), nn.Sequential(), 64
        for stage, blocks in enumerate(_BLOCKS[:stages]):
            first = _Bottleneck(self.width, 256 << stage, 2 if stage else 1)
            self.width = 256 << stage
            rest = (_Bottleneck(self.width, self.width, 1) for _ in range(blocks - 1))
            self.stages.append(nn.Sequential(first, *rest))

    def forward(self, images: Tensor) -> Tensor:
        values = self.stem(self.standardised(images)).relu_()
        return self.stages(max_pool2d(values, 3, 2, 1)).permute(0, 2, 3, 1)

    def load_published(self) -> None:
        """The ImageNet weights: the user's own copy, else the hub's, which is downloaded once."""
        from huggingface_hub import hf_hub_download

        try:
            path = os.environ.get(LOCAL_COPY) or hf_hub_download(REPOSITORY, _FILE, revision=REVISION)
        except Exception as error:  # The hub's client lets its HTTP library's own exceptions through.
            raise InputError(
                f"{REPOSITORY} could not be downloaded ({type(error).__name__}). Check the connection, "
                f"or set {LOCAL_COPY} to a copy of its {_FILE}."
            ) from error
        weights = {
            re.sub(r"resnet\.(encoder\.)?|layers\.", "", name.replace("embedder.embedder", "stem")): tensor
            for name, tensor in load_file(path).items()
        }
        self.load_state_dict({name: weights[name] for name in self.state_dict()})


class DINOv2(Trunk):
    """The small one's patch features, 384 wide, after the blocks that the default describer uses too."""

    def __init__(self) -> None:
        super().__init__()
        width = self.width = dino.WIDTH
        self.embed, self.norm = nn.Conv2d(3, width, dino.PATCH, dino.PATCH), nn.LayerNorm(width, 1e-6)
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, width, _GRID, _GRID))
        block = nn.TransformerEncoderLayer(width, dino.HEADS, 4 * width, 0, "gelu", 1e-6, True, True)
        self.blocks = nn.TransformerEncoder(block, dino.BLOCKS, enable_nested_tensor=False)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.embed(self.standardised(images))
        grid = patches.shape[2:]
        patches = patches + interpolate(self.positions, grid, mode="bicubic")
        tokens = torch.cat([self.token.expand(len(images), 1, -1), patches.flatten(2).mT], dim=1)
        return self.norm(self.blocks(tokens)[:, 1:]).unflatten(1, grid)

    def load_published(self) -> None:
        """A block's two layer scales become part of the linear layers before them."""
        theirs = load_file(dino.weights_file())
        positions = theirs["embeddings.position_embeddings"]
        ours = {
            "token": theirs["embeddings.cls_token"] + positions[:, :1],
            "positions": positions[:, 1:].mT.unflatten(2, (_GRID, _GRID)),
        }
        for part in ("weight", "bias"):
            ours[f"embed.{part}"] = theirs[f"embeddings.patch_embeddings.projection.{part}"]
            ours[f"norm.{part}"] = theirs[f"layernorm.{part}"]
            for block in range(dino.BLOCKS):
                to, at = f"blocks.layers.{block}.", f"encoder.layer.{block}."
                heads = [theirs[f"{at}attention.attention.{x}.{part}"] for x in ("query", "key", "value")]
                ours[f"{to}self_attn.in_proj_{part}"] = torch.cat(heads)
                for name, source, scale in _DINO_LAYERS:
                    weight = theirs[f"{at}{source}.{part}"]
                    factor = theirs[f"{at}{scale}.lambda1"] if scale else 1
                    ours[f"{to}{name}.{part}"] = (weight.movedim(0, -1) * factor).movedim(-1, 0)
        self.load_state_dict(ours)
