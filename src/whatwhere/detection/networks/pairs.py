"""The pairs of a centre and a member of its ball, on which the published encoders' layers run."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from whatwhere.detection.networks.pooling import gather_max

_VALUES_AT_ONCE = 1 << 19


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

    def map(self, layers: Callable[[Pairs], tuple[Tensor, ...]], width: int, training: bool) -> list[Tensor]:
        """Run layers on all pairs. Without batch statistics, a CPU takes them in runs that fit its cache."""
        if training or self.repeats is None:
            return list(layers(self))
        count = max(_VALUES_AT_ONCE // width, 1)
        runs = zip(self.centres.split(count), self.members.split(count), strict=True)
        parts = (layers(Pairs(*run, None, self.slots)) for run in runs)
        return [torch.cat(same) for same in zip(*parts, strict=True)]

    def offsets(self, xyz: Tensor, centres: Tensor) -> Tensor:
        return xyz.index_select(0, self.members) - centres.index_select(0, self.centres)

    def grouped(self, values: Tensor) -> Tensor:
        """(M, K, C) from the pairs' (P, C) values."""
        filled = values if self.repeats is None else values.index_select(0, self.slots.flatten())
        return filled.view(*self.slots.shape, -1)

    def maximum(self, values: Tensor) -> Tensor:
        """(M, C) over each ball."""
        return self.grouped(values).amax(dim=1) if self.repeats is None else gather_max(values, self.slots)
