"""Batch normalisation, a shortcut and ReLU in one step on a CPU, for rows that may stand for several."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn


def normalise(
    rows: Tensor, norm: nn.BatchNorm1d, relu: bool, shortcut: Tensor | None, repeats: Tensor | None
) -> Tensor:
    """What training gives for (N, C) float32 rows if each is there `repeats` times. It updates `norm`."""
    counts = np.ones(len(rows), np.float32) if repeats is None else repeats.numpy()
    rows, sums, total = rows.contiguous(), np.zeros((2, rows.shape[1])), float(counts.sum(dtype=np.float64))
    _moments(rows.detach().numpy(), counts, sums)
    mean, square = torch.from_numpy(sums / total)
    mean, variance = mean.float(), (square - mean.square()).clamp_(min=0).float()
    for running, value in ((norm.running_mean, mean), (norm.running_var, variance * (total / (total - 1)))):
        running.lerp_(value, norm.momentum)  # type: ignore[union-attr, arg-type]
    return _Normalise.apply(
        rows, norm.weight, norm.bias, shortcut, mean, (variance + norm.eps).rsqrt(), counts, relu
    )


def apply_norm(rows: Tensor, norm: nn.BatchNorm1d, relu: bool, shortcut: Tensor | None) -> Tensor:
    """What inference gives for (N, C) float32 rows, with no gradient."""
    mean, variance = norm.running_mean, norm.running_var
    assert mean is not None and variance is not None
    scale = norm.weight * (variance + norm.eps).rsqrt_()
    return _scaled(rows.contiguous(), scale, norm.bias - mean * scale, shortcut, relu)


def _scaled(rows: Tensor, scale: Tensor, shift: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    out, added = torch.empty_like(rows), rows[:0] if shortcut is None else shortcut.contiguous()
    _run(_apply, rows, scale, shift, added, out, np.float32(0 if relu else -np.inf))
    return out


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        rows, weight, bias, shortcut, mean, slope, context.counts, context.relu = inputs
        scale = weight * slope
        out = _scaled(rows, scale, bias - mean * scale, shortcut, context.relu)
        context.save_for_backward(rows, out if context.relu else rows[:0], scale, mean, slope)
        context.has_shortcut = shortcut is not None
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, out, scale, mean, slope = context.saved_tensors
        passed, sums = torch.empty_like(rows), np.zeros((2, rows.shape[1]))
        _run(_gate, gradients[0].contiguous(), rows, out, mean, passed, sums)
        of_bias, of_weight = torch.from_numpy(sums).float()
        of_weight, share = of_weight * slope, scale / float(context.counts.sum(dtype=np.float64))
        of_rows = torch.empty_like(rows) if context.has_shortcut else passed
        level, tilt = share * of_bias, share * of_weight * slope
        _run(_correct, passed, rows, mean, scale, level, tilt, of_rows, context.counts)
        return of_rows, of_weight, of_bias, passed if context.has_shortcut else None, *[None] * 4


def _run(kernel: Any, *values: Any) -> None:
    kernel(*(value.detach().numpy() if isinstance(value, Tensor) else value for value in values))


@njit(nogil=True, cache=True)
def _moments(rows: np.ndarray, counts: np.ndarray, sums: np.ndarray) -> None:
    first, second = sums[0], sums[1]
    for i in range(len(rows)):
        count = np.float64(counts[i])
        for c in range(rows.shape[1]):
            first[c] += count * rows[i, c]
            second[c] += count * rows[i, c] * rows[i, c]


@njit(nogil=True, cache=True)
def _apply(
    rows: np.ndarray, scale: np.ndarray, shift: np.ndarray, added: np.ndarray, out: np.ndarray, least: float
) -> None:
    for i in range(len(rows)):
        for c in range(rows.shape[1]):
            value = rows[i, c] * scale[c] + shift[c] + (added[i, c] if len(added) else np.float32(0))
            out[i, c] = least if value < least else value


@njit(nogil=True, cache=True)
def _gate(
    gradient: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    mean: np.ndarray,
    passed: np.ndarray,
    sums: np.ndarray,
) -> None:
    first, second = sums[0], sums[1]
    for i in range(len(rows)):
        for c in range(rows.shape[1]):
            passed[i, c] = gradient[i, c] * (np.float32(out[i, c] > 0) if len(out) else np.float32(1))
        for c in range(rows.shape[1]):
            first[c] += passed[i, c]
            second[c] += passed[i, c] * (rows[i, c] - mean[c])


@njit(nogil=True, cache=True)
def _correct(
    passed: np.ndarray,
    rows: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    level: np.ndarray,
    tilt: np.ndarray,
    out: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Every copy of a row moves the statistics, though the copies share one gradient."""
    line = np.empty_like(mean)  # `out` may be `passed`, which would keep one loop from vectorising.
    for i in range(len(rows)):
        count = counts[i]
        for c in range(rows.shape[1]):
            line[c] = passed[i, c] * scale[c] - count * (level[c] + tilt[c] * (rows[i, c] - mean[c]))
        for c in range(rows.shape[1]):
            out[i, c] = line[c]
