"""What heads learn from and what they give. Boxes are (..., 7): centre, full sizes, counter-clockwise yaw."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor


class Targets(NamedTuple):
    """The labels of a batch. The scans follow one another along the first axes."""

    boxes: Tensor
    """(G, 7)."""
    classes: Tensor
    """(G,)."""
    counts: tuple[int, ...]
    """Boxes per scan."""
    oriented: Tensor
    """(G,) false where a box follows the scan's axes and not the object's."""
    owners: Tensor
    """(M, 3) up to three boxes that each seed belongs to, smallest first, padded with −1."""
    middles: Tensor
    """(G, 3) what each object's seeds vote for."""
    known: Tensor
    """(scans, classes) false for a class whose objects may be present without a label."""


class Proposals(NamedTuple):
    boxes: Tensor
    """(P, 7)."""
    scores: Tensor
    """(P, classes)."""
    objectness: Tensor
    """(P,)."""
    counts: tuple[int, ...]
    """Proposals per scan."""


def padded(values: Tensor, filler: float = 1) -> Tensor:
    """With one more row, so that the index −1 is harmless, also in a batch without boxes."""
    return torch.cat([values, values.new_full((1, *values.shape[1:]), filler)])


def aligned_iou(offset: Tensor, size: Tensor, other: Tensor) -> Tensor:
    """IoU of parallel boxes with (..., 3) sizes whose centres are `offset` apart."""
    overlap = torch.minimum((size + other) / 2 - offset.abs(), torch.minimum(size, other)).clamp(min=0)
    common = _volume(overlap)
    return common / (_volume(size) + _volume(other) - common + 1e-9)


def _volume(size: Tensor) -> Tensor:
    # The gradient of prod() looks for zeros, which stalls a GPU.
    return size[..., 0] * size[..., 1] * size[..., 2]
