"""Each equation beside a literal loop, and the network's invariants."""

from copy import deepcopy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.nn.functional import normalize
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from whatwhere.io.frames import Frame
from whatwhere.places.picnet.attention import AttentionVLAD, ChannelAttention, NetVLAD
from whatwhere.places.picnet.clouds import LPDNet, PointNet, nearest_features
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.places.picnet.features import local_features
from whatwhere.places.picnet.losses import lazy_quadruplet, truncated_smooth_ap
from whatwhere.places.picnet.mining import Tuples
from whatwhere.places.picnet.network import Inputs, PICNet
from whatwhere.places.picnet.objective import Batch, Objective
from whatwhere.places.picnet.settings import PRESETS, Recipe, Settings
from whatwhere.simulate.streets import simulate_drives
from whatwhere.weights import override


def scrambled(module):
    """With no weight at its starting value, so that none can be left out unnoticed."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point() and "image_trunk" not in name:
            tensor += 0.1 * (torch.rand_like(tensor) if "running_var" in name else torch.randn_like(tensor))
    return module.eval().requires_grad_(False)


def unit(vector):
    return vector / vector.norm()


@pytest.mark.parametrize("kind", [NetVLAD, AttentionVLAD])
def test_vlad_is_equations_2_and_3(kind):
    vlad, features = scrambled(kind(6, 3)), torch.randn(2, 7, 6)
    for cloud, result in zip(features, vlad(features), strict=True):
        rows = []
        for k, centre in enumerate(vlad.centres):
            total = torch.zeros(6)
            for f in map(unit, cloud):
                s = (
                    torch.sigmoid(vlad.attend.weight[0] @ f + vlad.attend.bias)
                    if kind is AttentionVLAD
                    else 1
                )
                logits = vlad.assign(f[None])[0]
                total += s * logits[k].exp() / logits.exp().sum() * (f - centre)
            rows.append(unit(total))
        assert_close(result, unit(torch.cat(rows)))


@pytest.mark.parametrize("bias", [-3.0, 0.0, 2.0])
def test_constant_attention_equals_netvlad(bias):
    attentive, plain, features = scrambled(AttentionVLAD(8, 4)), NetVLAD(8, 4).eval(), torch.randn(2, 30, 8)
    plain.load_state_dict(attentive.state_dict(), strict=False)
    assert not torch.allclose(attentive(features), plain(features), atol=1e-4)
    attentive.attend.weight.zero_()
    attentive.attend.bias.fill_(bias)
    assert_close(attentive(features), plain(features))


@pytest.mark.parametrize("local", [True, False])
def test_channel_attention_is_equations_4_and_5_with_a_sigmoid(local):
    gate, g = scrambled(ChannelAttention(5, local)), torch.randn(5)
    for j, result in enumerate(gate(g[None])[0]):
        logit = sum(g[i] * gate.weigh[0].weight[j, i] for i in range(5))
        if local:
            norm = gate.weigh[1]
            logit = (logit - norm.running_mean[j]) / (norm.running_var[j] + norm.eps).sqrt() * norm.weight[j]
        assert_close(result, g[j] / (1 + torch.exp(-logit - gate.weigh[-1].bias[j])))


def test_pointnet_aligns_twice_and_treats_each_point_alike():
    network, points = scrambled(PointNet(Settings(widths=(6, 8, 16)))), torch.randn(9, 3)

    def aligned(net, rows):
        pooled = torch.stack([net.points(row[None])[0] for row in rows]).amax(0)
        matrix = torch.eye(len(rows[0])) + net.change(net.whole(pooled[None])).view(len(rows[0]), -1)
        return [row @ matrix for row in rows]

    early = [network.early(point) for point in aligned(network.align_points, points)]
    expected = [network.late(row) for row in aligned(network.align_features, early)]
    assert_close(network(points[None])[0], torch.stack(expected))


def test_lpdnet_equals_its_edges_built_one_by_one():
    network = scrambled(LPDNet(Settings(widths=(8, 8, 16))))
    points, local = torch.randn(2, 25, 3), torch.rand(2, 25, 10)
    spatial = torch.cdist(points, points).argsort()[..., :4]
    for cloud, result in enumerate(network(points, local, spatial)):
        x = network.early(torch.cat([network.align_points(points[cloud][None])[0], local[cloud]], 1))
        first = []
        for own in x:
            alike = x[(x - own).norm(dim=1).argsort()[:4]]
            first.append(
                network.feature_graph(torch.stack([torch.cat([own, n - own]) for n in alike])).amax(0)
            )
        second = [
            network.spatial_graph(torch.stack([first[j] for j in row])).amax(0) for row in spatial[cloud]
        ]
        assert_close(result, network.late(torch.stack(second)))


def test_the_feature_graph_of_4096_points_is_exact_and_never_whole():
    sizes, values = [], torch.randn(1, 4096, 8)

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **(options or {}))
            sizes.append(result.numel() if torch.is_tensor(result) else 0)
            return result

    network = LPDNet(Settings(widths=(8, 8, 16))).eval()
    with Watch():
        network(torch.randn(1, 4096, 3), torch.rand(1, 4096, 10), torch.randint(4096, (1, 4096, 20)))
    assert max(sizes) <= 4096**2 / 16
    expected = torch.cdist(values[0, ::50].double(), values[0].double()).argsort()[:, :20]
    assert torch.equal(nearest_features(values, 20)[0, ::50].sort().values, expected.sort().values)


@pytest.fixture
def literal(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("picnet_literal")


def test_training_gives_the_gradients_and_statistics_of_the_literal_network(literal, tiny):
    ours = PICNet(override(PRESETS["pic-04-lpd"], tiny | {"stages": 2}).settings)
    ours = scrambled(ours).requires_grad_().double().train()
    theirs, direction = deepcopy(ours), torch.randn(6, 32)
    cloud = torch.randn(6, 40, 3).double(), torch.rand(6, 40, 10).double(), torch.randint(40, (6, 40, 4))
    inputs = Inputs(torch.randint(256, (6, 36, 44, 3), dtype=torch.uint8), None, *cloud)
    for network in (ours, theirs):
        network.global_attention.float()
    results = []
    for network, vectors in ((ours, ours(inputs)["image+cloud"]), (theirs, literal.describe(theirs, inputs))):
        gradients = torch.autograd.grad((vectors * direction).sum(), list(network.parameters()))
        results.append(
            (vectors, gradients, [one for name, one in network.named_buffers() if "running" in name])
        )
    assert_close(*results, atol=1e-4, rtol=1e-3)


def test_local_features_equal_a_loop(literal):
    rng = np.random.default_rng(0)
    shapes = [
        rng.normal(size=(110, 3)) * scale + rng.normal(size=3)
        for scale in ((1, 1, 0.02), (0.03, 0.02, 1), 0.3)
    ]
    points = np.vstack(shapes).astype(np.float32)
    np.testing.assert_allclose(local_features(points)[0], literal.looped_features(points), atol=1e-4)


@pytest.mark.parametrize(("scale", "upright"), [((1, 1, 0), 1), ((1, 0, 1), 0), ((1, 0, 0), None), (0, None)])
def test_local_features_of_exact_planes_lines_and_points_are_finite(scale, upright):
    features = local_features((np.random.default_rng(0).random((200, 3)) * scale).astype(np.float32))[0]
    assert ((features >= 0) & (features <= 1)).all()
    assert upright is None or np.allclose(features[:, 9], upright, atol=1e-3)


def test_lazy_quadruplet_equals_a_loop():
    tuples, losses = normalize(torch.randn(20, 9, 3), dim=2), []
    for query, *rest, other in tuples:
        closest = min((query - positive).square().sum() for positive in rest[:2])
        first = max(max(0.5 + closest - (query - n).square().sum(), 0) for n in rest[2:])
        losses.append(first + max(max(0.2 + closest - (other - n).square().sum(), 0) for n in rest[2:]))
    assert_close(lazy_quadruplet(tuples, 2, (0.5, 0.2))[0], sum(losses) / 20)


@pytest.mark.parametrize("temperature", [0.1, 1e-5])
def test_smooth_ap_equals_a_loop_and_tends_to_average_precision(temperature):
    vectors, places = normalize(torch.randn(14, 4), dim=1), torch.tensor([0] * 6 + [1] * 2 + [3] * 5 + [9])
    gaps = (places[:, None] - places).abs()
    same, different, precisions = (gaps == 0) & ~torch.eye(14, dtype=bool), gaps > 1, []
    step = (lambda x: torch.sigmoid(x / temperature)) if temperature > 0.01 else (lambda x: float(x > 0))
    for q in range(13):
        d = (vectors - vectors[q]).norm(dim=1)
        positives, terms = sorted(same[q].nonzero()[:, 0], key=lambda i: d[i])[:4], []
        for i in positives:
            rank = 1 + sum(step(d[i] - d[j]) for j in positives if j != i)
            terms.append(rank / (rank + sum(step(d[i] - other) for other in d[different[q]])))
        precisions.append(float(sum(terms) / len(terms)))
    loss = truncated_smooth_ap(vectors, same, different, 4, temperature)[0]
    assert loss.item() == pytest.approx(1 - np.mean(precisions), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_tuples_keep_their_distances_and_hold_the_hardest_negatives(seed):
    rng = np.random.default_rng(seed)
    positions = rng.random((300, 3)) * (900, 10, 0) + (620_000, 5_735_000, 0)
    tuples, vectors = Tuples(positions, Recipe()), rng.normal(size=(300, 8))
    for query in tuples.queries[::15]:
        first, *rest, other = tuples.quadruplet(query, rng, vectors)
        gaps, positives, negatives = np.linalg.norm(positions - positions[query], axis=1), rest[:2], rest[2:]
        assert first == query
        assert query not in positives
        assert gaps[positives].max() <= 10 < 50 < gaps[negatives].min()
        assert len(set(negatives)) == 18
        assert (
            negatives[:10]
            == sorted(np.flatnonzero(gaps > 50), key=lambda n: -vectors[n] @ vectors[query])[:10]
        )
        assert np.linalg.norm(positions[[query, *negatives]] - positions[other], axis=1).min() > 10


@pytest.mark.parametrize("preset", ["pic-04-pv", "pic-04-lpd", "compact"])
def test_a_descriptor_depends_on_neither_point_order_nor_batch(preset, tiny):
    model = scrambled(PICNetDescriber(PICNet(override(PRESETS[preset], tiny).settings)))
    frames = [shot.read() for shot in simulate_drives(3, drives=1)[0]]
    prepared = [model.prepare(frame) for frame in frames]
    together, order = model.describe_all(prepared), np.random.default_rng(0).permutation(128)
    shuffled_scan = Frame(frames[0].image, np.random.default_rng(0).permutation(frames[0].cloud))
    shuffled_points = prepared[0] | {"points": prepared[0]["points"][order]}
    if "local" in shuffled_points:
        shuffled_points["local"] = prepared[0]["local"][order]
        shuffled_points["neighbours"] = order.argsort()[prepared[0]["neighbours"][order]]
    for arrays in (prepared[0], model.prepare(shuffled_scan), shuffled_points):
        (alone,) = model.describe_all([arrays])
        assert_close(alone, together[0], atol=1e-5, rtol=0)
    assert np.abs(together[0]["cloud"] - together[2]["cloud"]).max() > 1e-4


@pytest.mark.parametrize("preset", PRESETS)
def test_every_weight_of_every_preset_gets_a_gradient(preset, tiny):
    recipe = override(PRESETS[preset], tiny)
    objective, has = Objective(PICNet(recipe.settings), recipe).train(), recipe.settings.sensors
    batch = random_batch()
    absent = {
        field: None for sensor, field in (("image", "pixels"), ("cloud", "points")) if sensor not in has
    }
    terms = objective(batch._replace(inputs=batch.inputs._replace(**absent)))
    sum(term for name, term in terms.items() if name.startswith("loss")).backward()
    assert {f"active {sensor}" for sensor in has} <= terms.keys()
    assert all(w.grad.isfinite().all() for w in objective.parameters() if w.requires_grad)


def random_batch():
    same = torch.arange(14)[:, None] // 2 == torch.arange(14) // 2
    cloud = torch.randn(14, 20, 3), torch.rand(14, 20, 10), torch.randint(20, (14, 20, 4))
    pixels = torch.randint(256, (14, 32, 32, 3), dtype=torch.uint8)
    return Batch(Inputs(pixels, None, *cloud), same & ~torch.eye(14, dtype=bool), ~same)


@pytest.mark.parametrize("preset", ["pic-04-lpd", "compact"])
def test_a_step_never_waits_for_a_value(preset, tiny):
    """Fake tensors have none, and raise where a GPU would have to synchronise."""
    recipe = override(PRESETS[preset], tiny)
    with FakeTensorMode():
        objective = Objective(PICNet(recipe.settings), recipe).train()
        objective(random_batch())["loss image+cloud"].backward()
    assert objective.network.cloud_head.pool.centres.grad.shape == (4, 16)


@pytest.mark.parametrize("preset", ["pic-04-lpd", "compact"])
def test_bfloat16_keeps_the_losses(preset, tiny):
    recipe = override(PRESETS[preset], tiny | {"sensor_dropout": 0, "wrong_images": 0, "patch_dropout": 0})
    objective, batch = Objective(PICNet(recipe.settings), recipe).train(), random_batch()
    with torch.autocast("cpu", torch.bfloat16):
        loss = objective(batch)["loss image+cloud"]
    loss.backward()
    assert_close(loss, objective(batch)["loss image+cloud"], atol=0.05, rtol=0.1)
    assert all(weight.grad.isfinite().all() for weight in objective.network.cloud_trunk.parameters())


def test_fusion_sees_missing_sensors_and_wrong_images_in_the_shares_that_were_set(tiny, monkeypatch):
    changes = {"sensor_dropout": 0.2, "wrong_images": 0.3, "patch_dropout": 0, "truncation": 1}
    recipe = override(PRESETS["compact"], tiny | changes)
    network, seen = PICNet(recipe.settings).eval(), []
    inputs, masks = (
        Inputs(None, torch.randn(600, 2, 256), torch.randn(600, 2, 3)),
        torch.ones(2, 600, 600) > 0,
    )
    true, fuse = network(inputs)["image"], network.fuse
    monkeypatch.setattr(network, "fuse", lambda *both: seen.extend(both) or fuse(*both))
    Objective(network, recipe)(Batch(inputs, *masks))
    has_image, has_cloud = (vectors.any(dim=1) for vectors in seen)
    assert (has_image | has_cloud).all()
    assert [(~has).sum() for has in (has_image, has_cloud)] == pytest.approx([60, 60], abs=20)
    wrong = (seen[0] != true).any(dim=1) & has_image
    assert wrong.sum() == pytest.approx(0.3 * 540, abs=30)
    sources = torch.cdist(seen[0][wrong], true).argmin(dim=1)
    assert (sources // 3 != wrong.nonzero()[:, 0] // 3).all()


def test_recomputing_in_chunks_keeps_the_gradient(tiny):
    recipe = override(PRESETS["pn-attvlad"], tiny)
    network, gradients = PICNet(recipe.settings).eval(), []
    batch = Batch(Inputs(points=torch.randn(14, 20, 3)), None, None)
    for chunk in (0, 4):
        loss = Objective(network, override(recipe, {"chunk": chunk}))(batch)["loss cloud"]
        gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_the_presets_are_table_2_at_the_references_sizes():
    for number, (spatial, gated) in enumerate(
        [(False, False), (True, False), (False, True), (True, True)], 1
    ):
        for suffix, trunk in (("pv", PointNet), ("lpd", LPDNet)):
            with torch.device("meta"):
                network = PICNet(PRESETS[f"pic-0{number}-{suffix}"].settings)
            assert type(network.cloud_trunk) is trunk
            assert isinstance(network.global_attention, nn.Identity) != gated
            for head, width in ((network.cloud_head, 1024), (network.image_head, 2048)):
                assert isinstance(head.pool, AttentionVLAD) == spatial
                assert head.project[0].weight.shape == (256, 64 * width)
