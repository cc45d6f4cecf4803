"""From local features to one descriptor: VLAD, and the paper's three kinds of attention."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from whatwhere.places.picnet.clouds import BatchNorm


def inverse_lengths(features: Tensor) -> Tensor:
    return features.norm(dim=-1, keepdim=True).clamp(min=1e-12).reciprocal()


class NetVLAD(nn.Module):
    """Arandjelović et al., 2016, as PointNetVLAD has it: (B, N, width) to (B, clusters × width)."""

    def __init__(self, width: int, clusters: int) -> None:
        super().__init__()
        self.assign = nn.Sequential(nn.Linear(width, clusters, bias=False), BatchNorm(clusters))
        self.centres = nn.Parameter(torch.randn(clusters, width) / width**0.5)

    def forward(self, features: Tensor) -> Tensor:
        # Features count as unit vectors. Their products are scaled instead, being far fewer numbers.
        scales = inverse_lengths(features)
        shares = self.shares(features, scales)
        # Eq. 3, without a residual for every pair of a feature and a centre.
        residuals = (shares * scales).mT @ features - shares.sum(dim=1).unsqueeze(2) * self.centres
        return normalize(normalize(residuals, dim=2).flatten(1), dim=1)

    def shares(self, features: Tensor, scales: Tensor) -> Tensor:
        """(B, N, clusters): how much each feature counts for each centre."""
        weigh, norm = self.assign
        return norm(weigh(features) * scales).softmax(dim=2)


class AttentionVLAD(NetVLAD):
    """Eq. 2 and 3: each point or pixel also has a weight, the sigmoid of a 1×1 convolution."""

    def __init__(self, width: int, clusters: int) -> None:
        super().__init__(width, clusters)
        self.attend = nn.Linear(width, 1)

    def shares(self, features: Tensor, scales: Tensor) -> Tensor:
        return super().shares(features, scales) * self.attention(features, scales)

    def attention(self, features: Tensor, scales: Tensor) -> Tensor:
        """(..., 1) weights from 0 to 1, of features and their `inverse_lengths`."""
        return (linear(features, self.attend.weight) * scales + self.attend.bias).sigmoid()


class ChannelAttention(nn.Module):
    """Eq. 4 and 5, with the sigmoid that they omit: without it, G and −G would give the same result.

    Local attention has the batch norm of PointNetVLAD's gate, and global attention a bias.
    """

    def __init__(self, width: int, norm: bool) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(width, width, bias=not norm), *[BatchNorm(width)] * norm)

    def forward(self, values: Tensor) -> Tensor:
        return values * self.weigh(values).sigmoid()


class MeanPooling(nn.Module):
    """ResNet's own, for the baseline of Table 8."""

    def forward(self, features: Tensor) -> Tensor:
        return features.mean(dim=1)
