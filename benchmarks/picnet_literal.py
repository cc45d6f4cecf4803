"""PIC-Net with LPD-Net as its equations read, in eager torch: the reference for speed and results."""

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import entr
from torch import nn
from torch.nn import functional

from whatwhere.places.picnet.features import FLOOR


def looped_features(points):
    """The ten features as LPD-Net's paper defines them, a point at a time."""
    points, rows = points.astype(float), []
    for indices in KDTree(points).query(points, 100)[1]:
        choices = []
        for count in range(20, 101, 10):
            covariance = np.cov(points[indices[:count]].T)
            values = np.linalg.eigvalsh(covariance)
            c, b, a = np.maximum(values, FLOOR * values[2])
            choices.append((entr([(a - b) / a, (b - c) / a, c / a]).sum(), count, covariance, a, b, c))
        _, count, covariance, a, b, c = min(choices, key=lambda choice: choice[0])
        shares, heights = np.array([a, b, c]) / (a + b + c), points[indices[:count], 2]
        minor, major = np.linalg.eigvalsh(covariance[:2, :2])
        shape = shares[2], np.cbrt(shares.prod()), (a - b) / a, entr(shares).sum()
        density, normal = 3 * count / (4 * np.pi * a * b * c), np.linalg.eigh(covariance)[1][:, 0]
        level = major + minor, minor / major
        rows.append((*shape, density, *level, np.ptp(heights), heights.var(ddof=1), abs(normal[2])))
    rows = np.array(rows)
    rows[:, :9] = (rows[:, :9] - rows[:, :9].min(axis=0)) / np.ptp(rows[:, :9], axis=0)
    return rows


def layers(perceptron, values):
    """On (B, C, N, K), with 1×1 convolutions, as PointNet and its descendants lay out points."""
    for layer in perceptron:
        if isinstance(layer, nn.Linear):
            values = functional.conv2d(values, layer.weight[..., None, None], layer.bias)
        elif isinstance(layer, nn.BatchNorm1d):
            statistics = layer.running_mean, layer.running_var
            values = functional.batch_norm(values, *statistics, layer.weight, layer.bias, layer.training)
        else:
            values = layer(values)
    return values


def grouped(values, indices):
    """(B, C, N, K) from (B, C, N, 1)."""
    rows = values[..., 0].mT.contiguous()
    return rows[torch.arange(len(rows))[:, None, None], indices].permute(0, 3, 1, 2).contiguous()


def lpdnet(trunk, points, local, neighbours):
    net = trunk.align_points
    pooled = layers(net.points, points.mT.contiguous()[..., None])[..., 0].max(dim=2).values
    matrix = torch.eye(3, device=points.device) + net.change(net.whole(pooled)).view(-1, 3, 3)
    values = layers(trunk.early, torch.cat([points @ matrix, local], dim=2).mT.contiguous()[..., None])
    with torch.no_grad():
        rows = values[..., 0].mT
        distances = torch.baddbmm(rows.square().sum(dim=2)[:, None], rows, rows.mT, alpha=-2)
        alike = distances.topk(neighbours.shape[2], largest=False).indices
        del distances
    others = grouped(values, alike)
    edges = torch.cat([values.expand_as(others), others - values], dim=1)
    values = layers(trunk.feature_graph, edges).max(dim=3, keepdim=True).values
    values = layers(trunk.spatial_graph, grouped(values, neighbours.long())).max(dim=3, keepdim=True).values
    return layers(trunk.late, values)[..., 0].mT.contiguous()


def resnet(trunk, images):
    def normed(layer, values):
        return layer.normalization(layer.convolution(values))

    values = normed(trunk.stem, trunk.standardised(images).contiguous()).relu_()
    values = functional.max_pool2d(values, 3, 2, 1)
    for block in (block for stage in trunk.stages for block in stage):
        reduce, mix, expand = block.layer
        shortcut = values if isinstance(block.shortcut, nn.Identity) else normed(block.shortcut, values)
        values = normed(expand, normed(mix, normed(reduce, values).relu_()).relu_()).add_(shortcut).relu_()
    return values.flatten(2).mT.contiguous()


def head(own, features):
    vlad, features = own.pool, functional.normalize(features, dim=2)
    shares = vlad.assign(features).softmax(dim=2) * vlad.attend(features).sigmoid()
    residuals = shares.mT @ features - shares.sum(dim=1)[..., None] * vlad.centres
    pooled = functional.normalize(functional.normalize(residuals, dim=2).flatten(1), dim=1)
    return functional.normalize(own.local_attention(own.project(pooled)).float(), dim=1)


def describe(network, inputs):
    """The fused descriptors of a `pic-04-lpd`, with its weights."""
    image = head(network.image_head, resnet(network.image_trunk, inputs.pixels))
    points = lpdnet(network.cloud_trunk, inputs.points, inputs.local, inputs.neighbours)
    return network.fuse(image, head(network.cloud_head, points))
