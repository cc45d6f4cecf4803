"""CycleGAN's generator and discriminator. Images are (B, 3, H, W) from −1 to 1."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from whatwhere.places.night.settings import Settings


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            *_normed(_reflecting(width, width, 3)), *_normed(_reflecting(width, width, 3))[:2]
        )

    def forward(self, values: Tensor) -> Tensor:
        return values + self.change(values)


class Generator(nn.Module):
    """Any size in, the same size out."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        widths = [settings.width * factor for factor in (1, 2, 4)]
        layers = _normed(_reflecting(3, widths[0], 7))
        for inputs, outputs in pairwise(widths):
            layers += _normed(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False))
        layers += [_Residual(widths[-1]) for _ in range(settings.blocks)]
        for inputs, outputs in pairwise(reversed(widths)):
            layers += _normed(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, 1, bias=False))
        self.layers, self.skip = (
            nn.Sequential(*layers, _reflecting(widths[0], 3, 7, bias=True)),
            settings.skip,
        )
        _initialise(self)
        if self.skip:
            nn.init.zeros_(self.layers.get_parameter(f"{len(layers)}.weight"))

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        values = self.layers(nn.functional.pad(images, (0, -width % 4, 0, -height % 4), "reflect"))
        values = values[..., :height, :width]
        return (values + (0.98 * images).atanh() if self.skip else values).tanh()


class Discriminator(nn.Sequential):
    """PatchGAN: one score for each 70 × 70 patch."""

    def __init__(self, width: int) -> None:
        layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2)]
        for factor, stride in ((1, 2), (2, 2), (4, 1)):
            convolution = nn.Conv2d(factor * width, 2 * factor * width, 4, stride, 1, bias=False)
            layers += [*_normed(convolution)[:2], nn.LeakyReLU(0.2)]
        super().__init__(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1))
        _initialise(self)


def resized(image: np.ndarray, side: int) -> np.ndarray:
    """An (H, W, 3) uint8 image whose shorter side is `side`."""
    height, width = (round(length * side / min(image.shape[:2])) for length in image.shape[:2])
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))


def to_tensor(images: np.ndarray) -> Tensor:
    """From (B, H, W, 3) uint8."""
    return torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 127.5 - 1


def _reflecting(inputs: int, outputs: int, size: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, padding_mode="reflect", bias=bias)


def _normed(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    """Instance norm without weights or running statistics. It would cancel a bias."""
    channels = convolution.out_channels
    return [convolution, nn.GroupNorm(channels, channels, affine=False), nn.ReLU()]


def _initialise(network: nn.Module) -> None:
    for weight in network.parameters():
        nn.init.normal_(weight, std=0.02 if weight.ndim > 1 else 0)
