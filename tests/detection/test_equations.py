"""Each module beside a literal loop over the paper's equation."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from whatwhere.detection import networks
from whatwhere.detection.networks.backbone import Backbone, FeaturePropagation
from whatwhere.detection.networks.layers import NeighbourPooling, dense_ball_query, first_within
from whatwhere.detection.networks.pooling import gather_max
from whatwhere.detection.networks.stages import EncoderStage, SetAbstraction
from whatwhere.detection.patches import describe_patches
from whatwhere.detection.pyramid import build_pyramid, join_pyramids
from whatwhere.detection.settings import PRESETS, Settings
from whatwhere.geometry import ball_query

SMALL = Settings(
    points=200, centres=(24, 12, 6, 4), neighbours=(5, 4, 3, 3), widths=(8, 8, 8, 8), seed_width=8
)


def scrambled(module):
    """With random norms, so that none of them passes for the identity."""
    torch.manual_seed(0)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.LayerNorm):
            nn.init.uniform_(layer.weight, 0.5, 1.5)
            nn.init.normal_(layer.bias, std=0.3)
        if isinstance(layer, nn.BatchNorm1d):
            layer.running_mean.normal_(std=0.3)
            layer.running_var.uniform_(0.5, 2)
    return module.eval().requires_grad_(False)


def cloud(seed, count=200):
    return np.random.default_rng(seed).uniform(0, 0.8, (count, 3)).astype(np.float32)


@pytest.fixture
def pyramid():
    return join_pyramids([build_pyramid(cloud(seed), SMALL) for seed in (0, 1)])


def conv_norm(layer, x):
    norm = layer.norm
    return (layer.linear.weight @ x - norm.running_mean) / (
        norm.running_var + 1e-5
    ).sqrt() * norm.weight + norm.bias


def cbr(layer, x):
    return conv_norm(layer, x).clamp(min=0)


def maximum(vectors):
    return torch.stack(list(vectors)).max(0).values


def residual(block, x):
    return (conv_norm(block.project, cbr(block.expand, x)) + x).clamp(min=0)


def fourier(encoding, offset):
    h = encoding.projection.out_features // 2
    code = [
        (math.cos if i % 2 else math.sin)(2 * math.pi * v / 10_000 ** (2 * (i // 2) / h))
        for v in offset.tolist()
        for i in range(h)
    ]
    return encoding.projection.weight @ torch.tensor(code) + encoding.projection.bias


def interaction(dpi, queries, pooled):
    def norm_relu(norm, x):
        return ((x - x.mean()) / (x.var(correction=0) + 1e-5).sqrt() * norm.weight + norm.bias).clamp(min=0)

    c, generated = len(pooled), cbr(dpi.generate, pooled)
    key, value = generated[: c * c // 4].reshape(c, c // 4), generated[c * c // 4 :].reshape(c // 4, c)
    y = [norm_relu(dpi.value_norm, norm_relu(dpi.key_norm, query @ key) @ value) for query in queries]
    return (cbr(dpi.merge, torch.cat(y)) + pooled).clamp(min=0)


def same(actual, rows):
    torch.testing.assert_close(actual, torch.stack(list(rows)), atol=2e-4, rtol=1e-4)


def test_residual_points_learning():
    block, x = scrambled(networks.ResidualPointsLearning(8, 4)), torch.randn(5, 8)
    same(block(x), (residual(block, row) for row in x))


def test_fourier_position_encoding():
    encoding, offsets = scrambled(networks.FourierPositionEncoding(16)), torch.randn(5, 3)
    same(encoding(offsets), (fourier(encoding, offset) for offset in offsets))


def test_dynamic_points_interaction_on_its_own(monkeypatch):
    monkeypatch.setattr("whatwhere.detection.networks.interaction._GENERATED_AT_ONCE", 512)
    dpi, grouped = scrambled(networks.DynamicPointsInteraction(16, 5)), torch.randn(2, 7, 5, 16)
    result = dpi(grouped, grouped.amax(2))
    assert result.shape == (2, 7, 16)
    same(result.flatten(0, 1), (interaction(dpi, group, maximum(group)) for group in grouped.flatten(0, 1)))


@pytest.mark.parametrize("blocks", [0, 2])
def test_a_whole_stage(pyramid, blocks):
    stage, level = scrambled(EncoderStage(8, 16, 5, blocks, 1.0, "dpi")), pyramid.levels[0]
    features, expected = torch.randn(len(pyramid.xyz), 8), []
    for centre, members in zip(level.xyz, level.groups, strict=True):
        queries = [
            cbr(stage.lift, features[j] + fourier(stage.position, pyramid.xyz[j] - centre)) for j in members
        ]
        learnt = queries
        for block in stage.blocks:
            learnt = [residual(block, x) for x in learnt]
        expected.append(interaction(stage.interaction, queries, maximum(learnt)))
    same(stage(features, pyramid.xyz, level), expected)


def test_set_abstraction(pyramid):
    stage, level = scrambled(SetAbstraction(1, 8, 0.2)), pyramid.levels[0]

    def mlp(x):
        return cbr(stage.mlp.rest[1], cbr(stage.mlp.rest[0], cbr(stage.mlp.first, x)))

    expected = (
        maximum(mlp(torch.cat([(pyramid.xyz[j] - centre) / 0.2, pyramid.features[j]])) for j in members)
        for centre, members in zip(level.xyz, level.groups, strict=True)
    )
    same(stage(pyramid.features, pyramid.xyz, level), expected)


def test_global_context_aggregation(pyramid):
    gca = scrambled(networks.GlobalContextAggregation((8, 8, 8, 8), 16))
    stages, seeds, expected = (
        [torch.randn(len(level.xyz), 8) for level in pyramid.levels],
        torch.randn(24, 16),
        [],
    )
    for scan in (0, 1):
        pairs = zip(gca.compress, stages, strict=True)
        context = cbr(
            gca.merge, torch.cat([maximum(cbr(mlp, x) for x in f.chunk(2)[scan]) for mlp, f in pairs])
        )
        expected += [cbr(gca.embed, torch.cat([seed, context])) for seed in seeds.chunk(2)[scan]]
    same(gca(seeds, stages, pyramid.levels), expected)


def test_feature_propagation():
    _, fine, coarse, _ = build_pyramid(cloud(0), SMALL).levels
    propagation, above, own, expected = (
        scrambled(FeaturePropagation(4, 5, 6)),
        torch.randn(6, 4),
        torch.randn(12, 5),
        [],
    )
    for point, features in zip(fine.xyz, own, strict=True):
        distances, rows = (coarse.xyz - point).norm(dim=1).topk(3, largest=False)
        weights = 1 / (distances + 1e-8)
        merged = torch.cat([weights @ above[rows] / weights.sum(), features])
        expected.append(cbr(propagation.layers[1], cbr(propagation.layers[0], merged)))
    same(propagation(above, own, fine), expected)


def test_pooling_on_points_equals_pooling_on_pairs(pyramid):
    pooling, level = scrambled(NeighbourPooling(4, 8, 0.2)), pyramid.levels[0]
    features = torch.randn(len(pyramid.xyz), 4)
    expected = (
        pooling.layer.norm(
            maximum(
                pooling.layer.linear(features[j]) + pooling.position((pyramid.xyz[j] - centre) / 0.2)
                for j in rows
            )[None]
        )[0]
        for centre, rows in zip(level.xyz, level.groups, strict=True)
    )
    same(pooling(features, pyramid.xyz, level.xyz, level.groups), expected)


def test_gather_max_and_its_gradient():
    torch.manual_seed(0)
    values, groups, weights = (
        torch.randn(50, 19, requires_grad=True),
        torch.randint(50, (30, 6)),
        torch.randn(30, 19),
    )
    ours, plain = gather_max(values, groups), values[groups].amax(1)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad((y * weights).sum(), values)[0] for y in (ours, plain)))


def test_the_search_among_votes_is_a_ball_query_within_each_scan():
    first, second = cloud(0, 90), cloud(1, 60)
    points, centres = (
        torch.tensor(np.vstack([first, second])),
        torch.tensor(np.vstack([first[:9], second[:5]])),
    )
    expected = np.vstack(
        [ball_query(first, first[:9], 0.25, 8), 90 + ball_query(second, second[:5], 0.25, 8)]
    )
    np.testing.assert_array_equal(first_within(points, (90, 60), centres, (9, 5), 0.25, 8), expected)
    np.testing.assert_array_equal(dense_ball_query(points[:90], centres[:9], 0.25, 8), expected[:9])


def test_a_patch_holds_its_planes_normal_and_all_its_points():
    normal = np.array([2, -1, 2]) / 3
    points = cloud(0, 60) / 4 - 0.1
    points = (points - np.outer(points @ normal, normal)).astype(np.float32)
    (patch,) = describe_patches(points, points[:1], np.arange(60)[None], 0.3)
    assert np.square(patch[:125]).sum() == pytest.approx(12, rel=1e-4)
    np.testing.assert_allclose(patch[134:137], normal**2, atol=0.04)


@pytest.mark.parametrize(("preset", "millions"), [("3dlg-scannet", 96), ("3dlg-sunrgbd", 93)])
def test_published_sizes(preset, millions):
    with torch.device("meta"):
        backbone = Backbone(PRESETS[preset].settings)
    assert round(sum(weight.numel() for weight in backbone.parameters()) / 1e6) == millions
    assert (
        round(sum(stage.interaction.generate.linear.weight.numel() for stage in backbone.stages) / 1e6) == 85
    )


@pytest.mark.parametrize(
    "settings",
    [
        SMALL,
        replace(SMALL, interaction="attention", head="bin-free"),
        replace(SMALL, encoder="votenet", heading_bins=12),
        PRESETS["rooms"].settings,
    ],
)
def test_a_scans_result_does_not_depend_on_its_batch(settings):
    network = scrambled(networks.DetectionNetwork(settings, ("a", "b")))
    pyramids = [
        build_pyramid(cloud(seed, 200 if settings.points else 300 + 99 * seed), settings) for seed in (0, 1)
    ]
    together, apart = network.propose(join_pyramids(pyramids)), [network.propose(one) for one in pyramids]
    torch.testing.assert_close(
        together.scores, torch.cat([one.scores for one in apart]), atol=1e-4, rtol=1e-3
    )
    torch.testing.assert_close(together.boxes, torch.cat([one.boxes for one in apart]), atol=1e-3, rtol=1e-3)
