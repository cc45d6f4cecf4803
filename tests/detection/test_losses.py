import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from whatwhere.detection.examples import Example, augment, make_batch
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.networks.binfree import BinFreeOutput
from whatwhere.detection.settings import PRESETS, Augmentation, Settings
from whatwhere.geometry import box_iou, points_in_boxes

SMALL = Settings(points=600, centres=(96, 64, 16, 8), widths=(8, 8, 8, 8), seed_width=16, proposals=32)
BOXES = np.array([[0.3, 0.2, 0.4, 0.9, 0.5, 0.6, 0.4], [-0.5, -0.4, 0.5, 0.4, 0.7, 0.8, -2.0]])


def example(boxes=BOXES, oriented=True):
    points = np.random.default_rng(0).uniform((-1, -1, 0), (1, 1, 1), (600, 3)).astype(np.float32)
    return Example(points, boxes, np.arange(len(boxes)), np.full(len(boxes), oriented), np.ones(2, bool))


def batch(examples, settings):
    torch.manual_seed(0)
    return DetectionNetwork(settings, ("a", "b")), *make_batch(examples, settings, np.random.default_rng(0))


def huber(x):
    return torch.where(x.abs() < 1, x * x / 2, x.abs() - 0.5)


def test_votenets_losses_beside_a_loop():
    network, pyramid, targets = batch(
        [example(), example(BOXES[:0]), example(BOXES[1:])], replace(SMALL, heading_bins=12)
    )
    means = network.head.mean_sizes.copy_(torch.tensor([[0.8, 0.6, 0.5], [0.5, 0.5, 0.9]]))
    out, seeds = network(pyramid), pyramid.levels[1]
    terms = {
        name: []
        for name in (
            "vote",
            "objectness",
            "to",
            "back",
            "heading_bin",
            "heading",
            "size_bin",
            "size",
            "class",
        )
    }
    for scan, (boxes, classes) in enumerate(
        zip(targets.boxes.split([2, 0, 1]), targets.classes.split([2, 0, 1]), strict=True)
    ):
        for seed, vote in zip(seeds.xyz.chunk(3)[scan], out.votes.chunk(3)[scan], strict=True):
            if (inside := points_in_boxes(seed[None].numpy(), boxes.numpy(), 0.015)[:, 0]).any():
                terms["vote"].append((boxes[inside, :3] - vote).abs().sum(1).min())
        terms["back"] += [(out.centres.chunk(3)[scan] - box[:3]).square().sum(1).min() for box in boxes]
        for p in range(32 * scan, 32 * scan + 32):
            distance, k = min(
                ((math.dist(box[:3], out.clusters[p].detach()), k) for k, box in enumerate(boxes)),
                default=(9, 0),
            )
            if distance > 0.6:
                terms["objectness"].append(-0.2 * out.objectness[p].log_softmax(0)[0])
            if distance >= 0.3:
                continue
            terms["objectness"].append(-0.8 * out.objectness[p].log_softmax(0)[1])
            terms["to"].append((boxes[:, :3] - out.centres[p]).square().sum(1).min())
            shifted = (math.pi / 12 - boxes[k, 6].item()) % (2 * math.pi)
            bin_, rest = int(shifted // (math.pi / 6)), shifted % (math.pi / 6) - math.pi / 12
            terms["heading_bin"].append(-out.heading_logits[p].log_softmax(0)[bin_])
            terms["heading"].append(huber(out.heading_residuals[p, bin_] - rest / (math.pi / 12)))
            c = classes[k]
            terms["size_bin"].append(-out.size_logits[p].log_softmax(0)[c])
            terms["size"].append(huber(out.size_residuals[p, c] - (boxes[k, 3:6] / means[c] - 1)).mean())
            terms["class"].append(-out.class_logits[p].log_softmax(0)[c])
    expected = {name: torch.stack(values).mean() for name, values in terms.items()}
    expected["centre"] = expected.pop("to") + expected.pop("back")
    weights = {"vote": 10, "objectness": 5, "centre": 10, "heading": 10, "size": 10}
    expected = {f"loss_{name}": weights.get(name, 1) * value for name, value in expected.items()}
    torch.testing.assert_close(network.head.losses(out, seeds, targets), expected, atol=1e-4, rtol=1e-4)


def test_votenet_decodes_what_it_is_taught():
    network, pyramid, _ = batch([example()], replace(SMALL, heading_bins=12))
    out = network(pyramid)
    out = out._replace(
        heading_logits=functional.one_hot(torch.full((32,), 4), 12).float(),
        heading_residuals=torch.full((32, 12), (2.0 - 4 * math.pi / 6) / (math.pi / 12)),
    )
    assert network.head.decode(out, pyramid.levels[1]).boxes[0, 6].item() == pytest.approx(-2.0)


@pytest.mark.parametrize("preset", ["rooms", "3dlg-scannet"])
def test_scans_without_boxes_reach_every_weight(preset):
    settings = PRESETS[preset].settings if preset == "rooms" else replace(SMALL, iou_loss=True)
    network, *labelled = batch([example(BOXES[:0])], settings)
    sum(network.losses(*labelled).values()).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())


def perfect_output(targets):
    x, y, z, length, width, height, yaw = targets.boxes[targets.owners[:, 0]].unbind(1)
    ratio = (length / width).log() / 2
    shapes = [
        height.log() + 0.4,
        (length * width).log() / 2 + 0.4,
        ratio * (2 * yaw).cos(),
        ratio * (2 * yaw).sin(),
    ]
    shapes = torch.stack([*shapes, (4 * yaw).cos(), (4 * yaw).sin()], 1).requires_grad_()
    centres = torch.stack([x, y, z], 1)
    return BinFreeOutput(centres, torch.zeros(len(x), 2), torch.zeros(len(x), 2), centres, shapes)


def test_the_bin_free_code_gives_back_its_boxes():
    network, pyramid, targets = batch([example()], replace(SMALL, head="bin-free"))
    output = perfect_output(targets)
    losses = network.head.losses(output, pyramid.levels[1], targets)
    assert max(losses[name].item() for name in ("loss_vote", "loss_box", "loss_heading")) < 1e-4
    decoded = network.head.decode(output, pyramid.levels[1]).boxes.detach().numpy()
    np.testing.assert_allclose(box_iou(decoded, BOXES).max(axis=1), 1, atol=1e-4)


def test_aligned_labels_teach_no_heading():
    network, pyramid, targets = batch([example(oriented=False)], replace(SMALL, head="bin-free"))
    output = perfect_output(targets._replace(boxes=targets.boxes + 0.2))
    sum(network.head.losses(output, pyramid.levels[1], targets).values()).backward()
    assert output.shapes.grad[:, :2].any()
    assert not output.shapes.grad[:, 4:].any()


def test_instance_masks_decide_the_votes():
    plain = example()
    masked = replace(plain, owners=np.where(plain.points[:, 0] > 0.5, 1, -1))
    _, pyramid, targets = batch([masked], SMALL)
    np.testing.assert_array_equal(targets.owners[:, 0], np.where(pyramid.levels[1].xyz[:, 0] > 0.5, 1, -1))
    np.testing.assert_allclose(targets.middles[1], (0.75, 0, 0.5), atol=0.03)


@pytest.mark.parametrize("seed", range(6))
def test_augmented_boxes_keep_their_points(seed):
    before = example()
    after = augment(before, Augmentation(rotate=30, spin=0.5, stretch=0.2), np.random.default_rng(seed))
    np.testing.assert_array_equal(
        points_in_boxes(after.points, after.boxes), points_in_boxes(before.points, before.boxes)
    )
