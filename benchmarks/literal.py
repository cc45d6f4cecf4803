"""3DLG-Detector's stages as its equations read, in eager torch: the reference for speed and results."""

import torch
from torch import nn
from torch.nn import functional

from whatwhere.detection.networks.stages import EncoderStage


def conv_norm(layer, features):
    """On (1, C, M, K), as PointNet++ and its descendants lay out groups."""
    norm, convolved = layer.norm, functional.conv2d(features, layer.linear.weight[..., None, None])
    statistics = norm.running_mean, norm.running_var
    return functional.batch_norm(convolved, *statistics, norm.weight, norm.bias, norm.training, norm.momentum)


def cbr(layer, features):
    return conv_norm(layer, features).relu_()


class LiteralStage(nn.Module):
    def __init__(self, stage):
        super().__init__()
        self.stage = stage

    def forward(self, features, xyz, level):
        stage, dpi = self.stage, self.stage.interaction
        grouped = features[level.groups] + stage.position(xyz[level.groups] - level.xyz[:, None])
        learnt = queries = cbr(stage.lift, grouped.permute(2, 0, 1).contiguous()[None])
        for block in stage.blocks:
            learnt = (conv_norm(block.project, cbr(block.expand, learnt)) + learnt).relu_()
        pooled = learnt.max(dim=3, keepdim=True).values
        keys, values = cbr(dpi.generate, pooled)[0, :, :, 0].T.contiguous().chunk(2, dim=1)
        narrow = dpi.key_norm(queries[0].permute(1, 2, 0) @ keys.view(-1, dpi.width, dpi.narrow)).relu_()
        wide = dpi.value_norm(narrow @ values.view(-1, dpi.narrow, dpi.width)).relu_()
        merged = cbr(dpi.merge, wide.flatten(1).T.contiguous()[None, :, :, None])
        return torch.relu(merged + pooled)[0, :, :, 0].T


def make_literal(network):
    """Swap a 3DLG network's stages for literal ones with the same weights."""
    stages = network.backbone.stages
    assert all(isinstance(stage, EncoderStage) for stage in stages)
    network.backbone.stages = nn.ModuleList(map(LiteralStage, stages))
    return network
