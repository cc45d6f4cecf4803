"""The maximum over gathered rows, without the gathered copy."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn import functional


def gather_max(values: Tensor, groups: Tensor) -> Tensor:
    """`values[groups].amax(1)` for (N, C) float32 values and (M, K) rows."""
    if values.device.type == "cpu":  # where torch's fused version does not vectorise
        return _GatherMax.apply(values.contiguous(), groups.contiguous())
    return functional.embedding_bag(groups, values, mode="max")


class _GatherMax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, groups: Tensor) -> Tensor:
        maxima = values.new_empty(len(groups), values.shape[1])
        context.winners, context.rows = np.empty(maxima.shape, np.int32), len(values)
        _maxima(values.detach().numpy(), groups.numpy(), maxima.numpy(), context.winners)
        return maxima

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        sums = gradient.new_zeros(context.rows, gradient.shape[1])
        _scatter(gradient.contiguous().numpy(), context.winners, sums.numpy())
        return sums, None


@njit(nogil=True, cache=True, fastmath=True)
def _maxima(values: np.ndarray, groups: np.ndarray, maxima: np.ndarray, winners: np.ndarray) -> None:
    for m in range(len(groups)):
        first = groups[m, 0]
        for c in range(values.shape[1]):
            maxima[m, c], winners[m, c] = values[first, c], first
        for k in range(1, groups.shape[1]):
            row = np.int32(groups[m, k])
            if row != first:
                for c in range(values.shape[1]):
                    value, best, winner = values[row, c], maxima[m, c], winners[m, c]
                    # Arithmetic in place of a branch, which would become a slow masked store.
                    winners[m, c] = winner ^ ((winner ^ row) & -np.int32(value > best))
                    maxima[m, c] = max(value, best)


@njit(nogil=True, cache=True)
def _scatter(gradient: np.ndarray, winners: np.ndarray, sums: np.ndarray) -> None:
    for m in range(len(gradient)):
        for c in range(gradient.shape[1]):
            sums[np.uint32(winners[m, c]), c] += gradient[m, c]
