"""Layers and searches that the encoders and heads share. Features are (rows, channels)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from whatwhere.detection.networks.normalising import apply_norm, normalise
from whatwhere.detection.networks.pooling import gather_max
from whatwhere.geometry import ball_query

_PAIRS_AT_ONCE = 1 << 22
_LARGE_PRODUCT = 1 << 25


class Pointwise(nn.Module):
    """A pointwise convolution, batch normalisation and ReLU: the papers' shared MLP layer."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False, relu: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias)
        self.norm = nn.BatchNorm1d(outputs)
        self.relu = relu

    def forward(self, rows: Tensor, repeats: Tensor | None = None, shortcut: Tensor | None = None) -> Tensor:
        """Of (N, inputs) rows. `repeats` weighs them in the statistics; `shortcut` is added before ReLU."""
        return self.finish(linear(rows, self.linear.weight, self.linear.bias), repeats, shortcut)

    def finish(self, rows: Tensor, repeats: Tensor | None = None, shortcut: Tensor | None = None) -> Tensor:
        """All but the linear map, for callers that can apply it more cheaply."""
        # A single row has no statistics, so one scan's global features use the running ones.
        norm, learning = self.norm, self.norm.training and len(rows) > 1
        if learning and rows.device.type == "cpu":
            return normalise(rows.float(), norm, self.relu, shortcut, repeats)
        if rows.device.type == "cpu" and not torch.is_grad_enabled():
            return apply_norm(rows.float(), norm, self.relu, shortcut)
        rows = functional.batch_norm(
            rows, norm.running_mean, norm.running_var, norm.weight, norm.bias, learning, norm.momentum or 0.0
        )
        rows = rows if shortcut is None else rows.add_(shortcut)
        return rows.relu_() if self.relu else rows


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A large product goes to oneDNN as a convolution, which is twice as fast as MKL on AMD processors."""
    if rows.device.type != "cpu" or len(rows) * weight.numel() < _LARGE_PRODUCT or weight.shape[1] < 16:
        return functional.linear(rows, weight, bias)
    if len(rows) < len(weight) // 4 and not torch.is_grad_enabled() and torch.backends.mkldnn.is_available():
        # A convolution would first copy so large a weight into another order.
        return torch.ops.mkldnn._linear_pointwise(rows.contiguous(), weight, bias, "none", [], "none")
    # The dilation changes nothing, but without it a single thread would fall back to MKL.
    image = functional.conv2d(rows[None, None].permute(0, 3, 1, 2), weight[..., None, None], bias, dilation=2)
    return image.permute(0, 2, 3, 1).flatten(0, 2)


def recomputed(module: nn.Module, function: Callable[..., Tensor], *inputs: Tensor | None) -> Tensor:
    """Call a function of a module's layers, and again in the backward pass instead of keeping its values."""

    @contextmanager
    def statistics_frozen() -> Iterator[None]:
        momenta = {norm: norm.momentum for norm in module.modules() if isinstance(norm, nn.BatchNorm1d)}
        for norm in momenta:
            norm.momentum = 0.0
        try:
            yield
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum

    return checkpoint(
        function, *inputs, use_reentrant=False, context_fn=lambda: (nullcontext(), statistics_frozen())
    )


def pointwise_layers(*widths: int, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(*(Pointwise(a, b, bias) for a, b in itertools.pairwise(widths)))


class NeighbourPooling(nn.Module):
    """The maximum over neighbours j of one linear layer on [feature j, offset from the centre to j].

    The layer commutes with grouping, so it runs on points and never on pairs.
    """

    def __init__(self, inputs: int, outputs: int, radius: float) -> None:
        super().__init__()
        self.layer = Pointwise(inputs, outputs, relu=False)
        self.position = nn.Linear(3, outputs, bias=False)
        self.radius = radius

    def forward(self, features: Tensor, xyz: Tensor, centres: Tensor, groups: Tensor) -> Tensor:
        projected = linear(features, self.layer.linear.weight).float()
        # Offsets are differences of large terms here, which half precision would lose.
        with torch.autocast(xyz.device.type, enabled=False):
            slopes = self.position.weight.T / self.radius
            pooled = gather_max(torch.addmm(projected, xyz, slopes), groups)
            return self.layer.finish(torch.addmm(pooled, centres, slopes, alpha=-1))


def rows_per_scan(values: Tensor, counts: Sequence[int]) -> Tensor:
    """Repeat each scan's row of `values` for each of its `counts` points."""
    return torch.cat([row.expand(count, -1) for row, count in zip(values, counts, strict=True)])


@torch.no_grad()
def first_within(
    points: Tensor,
    counts: Sequence[int],
    centres: Tensor,
    centre_counts: Sequence[int],
    radius: float,
    count: int,
) -> Tensor:
    """A ball query for points that a network has moved, on their own device: (M, count) rows of `points`.

    It takes the first hits in order and pads with the first; a centre with none gets its scan's first point.
    """
    found, start = [], 0
    for scan, scan_centres in zip(
        points.float().split(list(counts)), centres.float().split(list(centre_counts)), strict=True
    ):
        if scan.device.type == "cpu":
            cloud, targets = (values.detach().nan_to_num(0, 0, 0).numpy() for values in (scan, scan_centres))
            found.append(torch.from_numpy(ball_query(cloud, targets, radius, count).clip(0)) + start)
        else:
            chunks = scan_centres.split(max(_PAIRS_AT_ONCE // len(scan), 1))
            found += [dense_ball_query(scan, chunk, radius, count) + start for chunk in chunks]
        start += len(scan)
    return torch.cat(found)


def dense_ball_query(points: Tensor, centres: Tensor, radius: float, count: int) -> Tensor:
    """From the distances of all pairs, which an accelerator works out without waiting for the host."""
    with torch.autocast(points.device.type, enabled=False):
        limits = radius**2 - centres.square().sum(1, keepdim=True)
        near = torch.addmm(points.square().sum(1), centres, points.T, alpha=-2) < limits
    ranks = torch.arange(1, count + 1, dtype=torch.int32, device=points.device)
    rows = torch.searchsorted(near.cumsum(1, dtype=torch.int32), ranks.repeat(len(centres), 1))
    return torch.where(rows < len(points), rows, rows[:, :1] % len(points))
