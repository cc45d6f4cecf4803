"""Losses on unit descriptors. Each also gives the share of its queries that still have something to learn."""

from __future__ import annotations

import torch
from torch import Tensor


def lazy_quadruplet(tuples: Tensor, positives: int, margins: tuple[float, ...]) -> tuple[Tensor, Tensor]:
    """PointNetVLAD's loss on (B, T, D) tuples: a query, its positives, its negatives and another one."""
    query, same, different, other = tuples.split([1, positives, tuples.shape[1] - positives - 2, 1], dim=1)
    closest = (same - query).square().sum(dim=2).amin(dim=1)
    first, second = (
        (margin + closest - (different - anchor).square().sum(dim=2).amin(dim=1)).relu()
        for margin, anchor in zip(margins, (query, other), strict=True)
    )
    return (first + second).mean(), (first > 0).float().mean()


def truncated_smooth_ap(
    vectors: Tensor, same: Tensor, different: Tensor, count: int, temperature: float
) -> tuple[Tensor, Tensor]:
    """Komorowski, 2022: one minus the smoothed average precision of each query's `count` nearest positives.

    Each of the (B, D) vectors is a query. The (B, B) masks mark its positives and its negatives.
    """
    with torch.autocast(vectors.device.type, enabled=False):
        distances = (2 - 2 * vectors @ vectors.T).clamp(min=1e-6).sqrt()
    # Unit vectors are at most 2 apart, so that 9 puts a frame behind every positive.
    nearest, columns = distances.masked_fill(~same, 9).topk(min(count, len(vectors)), largest=False)
    valid = same.gather(1, columns)

    def ahead(others: Tensor) -> Tensor:
        return ((nearest.unsqueeze(2) - others.unsqueeze(1)) / temperature).sigmoid().sum(dim=2)

    rank = 0.5 + ahead(nearest)  # A positive counts itself as a half.
    intruders = ahead(distances.masked_fill(~different, 9))
    precision = (valid * rank / (rank + intruders)).sum(dim=1) / valid.sum(dim=1).clamp(min=1)
    queries = valid.any(dim=1)
    total = queries.sum().clamp(min=1)
    return (queries * (1 - precision)).sum() / total, (queries & (precision < 0.99)).sum() / total
