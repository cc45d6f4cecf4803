"""An accelerator takes other paths than a CPU, and must give the same. These tests read no files."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from lightning_utilities import apply_to_collection

from whatwhere.detection.examples import Example, make_batch
from whatwhere.detection.frames import SCAN_FRAME
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.places.picnet import settings as picnet
from whatwhere.places.picnet.network import Inputs, PICNet
from whatwhere.places.picnet.objective import Batch, Objective
from whatwhere.simulate import ROOM_CLASSES, simulate_room
from whatwhere.weights import override

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"))
NARROW = {"widths": "16,16,32,32", "embedding": 8, "seed_width": 32}
FEW = {"points": 3000, "centres": "256,128,32,16", "proposals": 32}


def detection(preset, **changes):
    """A module, its batch, and how to get the losses from them."""
    torch.manual_seed(0)
    settings = override(PRESETS[preset].settings, NARROW | (FEW if preset != "rooms" else {}) | changes)
    room = simulate_room("parity", kind="bedroom", thorough=True)
    example = Example.of(room.points, room.boxes, SCAN_FRAME, ROOM_CLASSES).settled(settings)
    batch = make_batch([example] * 2, settings, np.random.default_rng(0))
    return DetectionNetwork(settings, ROOM_CLASSES), batch, lambda network, batch: network.losses(*batch)


def places(preset):
    torch.manual_seed(0)
    recipe = override(picnet.PRESETS[preset], {"positives": 1, "negatives": 1})
    clouds = torch.randn(4, 64, 3), torch.rand(4, 64, 10), torch.randint(64, (4, 64, 20))
    batch = Batch(Inputs(torch.randint(256, (4, 64, 64, 3), dtype=torch.uint8), None, *clouds), None, None)
    return Objective(PICNet(recipe.settings), recipe), batch, lambda objective, batch: objective(batch)


def step(module, batch, losses, device, mixed=False):
    module = copy.deepcopy(module).to(device).train()
    batch = apply_to_collection(batch, torch.Tensor, lambda values: values.to(device))
    with torch.autocast("cuda" if device == "cuda" else "cpu", torch.bfloat16, mixed):
        loss = sum(term for name, term in losses(module, batch).items() if name.startswith("loss"))
    loss.backward()
    return loss.detach(), torch.cat([w.grad.flatten() for w in module.parameters() if w.grad is not None])


@pytest.mark.parametrize("device", [CUDA])
@pytest.mark.parametrize(("make", "preset"), [*((detection, p) for p in PRESETS), (places, "pic-04-lpd")])
def test_a_training_step_agrees_with_the_cpu(make, preset, device):
    case = make(preset)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        (expected, direction), (loss, gradient) = step(*case, "cpu"), step(*case, device)
    assert loss.item() == pytest.approx(expected.item(), rel=0.01)
    assert torch.cosine_similarity(gradient.cpu(), direction, dim=0) > 0.95


@pytest.mark.parametrize("device", [CUDA])
@pytest.mark.parametrize("preset", PRESETS)
def test_bfloat16_keeps_a_detectors_loss(preset, device):
    case = detection(preset)
    (expected, _), (loss, gradient) = step(*case, "cpu"), step(*case, device, mixed=True)
    assert loss.item() == pytest.approx(expected.item(), rel=0.25)
    assert gradient.isfinite().all()


@pytest.mark.parametrize("preset", ["rooms", "3dlg-scannet"])
def test_a_step_with_the_bin_free_head_never_waits_for_a_value(monkeypatch, preset):
    """Tensors on the meta device have none, and take an accelerator's paths."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    case = detection(preset, head="bin-free")
    assert len(step(*case, "meta")[1]) == sum(weight.numel() for weight in case[0].parameters())
