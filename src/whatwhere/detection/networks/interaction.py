"""Dynamic points interaction, and the self-attention that the paper compares it with."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from whatwhere.detection.networks.layers import Pointwise, linear, recomputed

_GENERATED_AT_ONCE = 1 << 19


class DynamicPointsInteraction(nn.Module):
    """DPI (Eqs. 3 and 4): gives a pooled feature back what max pooling lost from its group.

    It fits into any backbone that groups and pools: `pooled = dpi(grouped, grouped.amax(-2))`.
    The result depends on the order of a group's members, as the paper's does.
    """

    def __init__(self, width: int, neighbours: int, reduction: int = 4) -> None:
        super().__init__()
        self.width, self.narrow = width, max(width // reduction, 1)
        self.generate = Pointwise(width, 2 * width * self.narrow)
        self.key_norm = nn.LayerNorm(self.narrow)
        self.value_norm = nn.LayerNorm(width)
        self.merge = Pointwise(neighbours * width, width)

    def forward(self, queries: Tensor, pooled: Tensor) -> Tensor:
        """(..., neighbours, width) grouped features and (..., width) pooled ones give (..., width)."""
        groups, centres = queries.reshape(-1, *queries.shape[-2:]), pooled.reshape(-1, self.width)
        if self.training:
            # The generated matrices outweigh all else in memory.
            wide = recomputed(
                self, lambda *inputs: self._interact(inputs[0], self._generate(inputs[1])), groups, centres
            )
        else:
            generated = self._generate(centres)
            count = max(_GENERATED_AT_ONCE // generated.shape[1], 1) if groups.is_cpu else len(groups)
            wide = torch.cat(list(map(self._interact, groups.split(count), generated.split(count))))
        return (self.merge(wide).view(pooled.shape) + pooled).relu_()

    def _interact(self, queries: Tensor, generated: Tensor) -> Tensor:
        keys, values = self.generate.finish(generated).chunk(2, dim=1)
        narrow = self.key_norm(queries @ keys.view(-1, self.width, self.narrow)).relu_()
        return self.value_norm(narrow @ values.view(-1, self.narrow, self.width)).relu_().flatten(1)

    def _generate(self, centres: Tensor) -> Tensor:
        return linear(centres, self.generate.linear.weight)


class PooledSelfAttention(nn.Module):
    """Table V's alternative to DPI: attention among the pooled features of each scan."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, 4 if width % 4 == 0 else 1)
        self.norm = nn.LayerNorm(width)

    def forward(self, pooled: Tensor, counts: Sequence[int]) -> Tensor:
        attended = [
            self.attention(scan, scan, scan, need_weights=False)[0] for scan in pooled.split(list(counts))
        ]
        return self.norm(pooled + torch.cat(attended))
