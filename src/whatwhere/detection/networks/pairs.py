"""The pairs of a centre and a member of its ball, on which the published encoders' layers run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from whatwhere.detection.networks.pooling import gather_max

_BALLS_AT_ONCE = 512


class Pairs(NamedTuple):
    """Half or more of a ball's slots only repeat its first member. On a CPU those are left out.

    An accelerator keeps them, as it would have to wait for their number.
    """

    centres: Tensor
    """(P,)."""
    members: Tensor
    """(P,)."""
    repeats: Tensor | None
    """(P,) the number of slots that each pair fills, if any fills several."""
    slots: Tensor
    """(M, K) the pair in each slot."""

    @staticmethod
    def of(groups: Tensor) -> Pairs:
        """From a ball query's (M, K) rows."""
        everyone = torch.arange(groups.numel(), device=groups.device)
        if groups.device.type != "cpu":
            return Pairs(everyone // groups.shape[1], groups.flatten(), None, everyone.view(groups.shape))
        fresh = groups != groups[:, :1]
        fresh[:, 0] = True
        numbers = fresh.flatten().cumsum(0).view(groups.shape) - 1
        slots = torch.where(fresh, numbers, numbers[:, :1])
        return Pairs(fresh.nonzero()[:, 0], groups[fresh], slots.flatten().bincount().float(), slots)

    def offsets(self, xyz: Tensor, centres: Tensor) -> Tensor:
        return xyz.index_select(0, self.members) - centres.index_select(0, self.centres)

    def grouped(self, values: Tensor) -> Tensor:
        """(M, K, C) from the pairs' (P, C) values."""
        filled = values if self.repeats is None else values.index_select(0, self.slots.flatten())
        return filled.view(*self.slots.shape, -1)

    def maximum(self, values: Tensor) -> Tensor:
        """(M, C) over each ball."""
        return self.grouped(values).amax(dim=1) if self.repeats is None else gather_max(values, self.slots)


def in_runs(
    pool: Callable[[Pairs, Tensor], Tensor], groups: Tensor, centres: Tensor, training: bool
) -> Tensor:
    """Pool all balls. Without batch statistics, a CPU takes them in runs that fit its cache."""
    if training or not groups.is_cpu:
        return pool(Pairs.of(groups), centres)
    return torch.cat(
        list(map(pool, map(Pairs.of, groups.split(_BALLS_AT_ONCE)), centres.split(_BALLS_AT_ONCE)))
    )
