"""Batch normalisation folded into the linear layer before it, in training too.

The mean and variance of a linear layer's output follow from its input's mean and covariance. Where the output
is wider than the input, or only its maximum is used, that spares storing it and several passes over it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn


def folded(
    weight: Tensor, norm: nn.BatchNorm1d | nn.BatchNorm2d, values: Tensor, repeats: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The weight and bias that give `norm(values @ weight.T)` for (..., C) values. In training it updates
    `norm`, counting each row as often as `repeats` says."""
    mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
    with torch.autocast(weight.device.type, enabled=False):
        if norm.training:
            rows, running = values.flatten(0, -2).to(weight.dtype), (mean, variance)
            total = len(rows) if repeats is None else repeats.sum()
            first, second = _Sums.apply(rows, repeats)
            centre = first / total
            covariance = second / total - centre.outer(centre)
            mean, variance = weight @ centre, (weight @ covariance * weight).sum(dim=1).clamp(min=0)
            for old, new in zip(running, (mean, variance * (total / (total - 1))), strict=True):
                old.lerp_(new.detach(), norm.momentum or 0)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return weight * scale.unsqueeze(1), norm.bias - mean * scale


class _Sums(torch.autograd.Function):
    """Of the rows and of their outer products. Autograd would not know that the second is symmetric."""

    @staticmethod
    def forward(context: Any, rows: Tensor, repeats: Tensor | None) -> tuple[Tensor, Tensor]:
        context.save_for_backward(rows, repeats)
        counted = rows if repeats is None else rows * repeats.unsqueeze(1)
        return counted.sum(dim=0), counted.T @ rows

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (rows, repeats), (first, second) = context.saved_tensors, gradients
        gradient = torch.addmm(first, rows, second + second.T)
        return gradient if repeats is None else gradient * repeats.unsqueeze(1), None
