"""Leaving out padding, fusing and recomputing must not change what training does."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from whatwhere.detection.networks.layers import linear
from whatwhere.detection.networks.stages import EncoderStage
from whatwhere.detection.pyramid import build_pyramid
from whatwhere.detection.settings import Settings

LiteralStage = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/literal.py"))["LiteralStage"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("training", [True, False])
def test_a_stage_equals_the_literal_one(monkeypatch, training, device):
    monkeypatch.setattr("whatwhere.detection.networks.pairs._BALLS_AT_ONCE", 7)
    torch.manual_seed(0)
    settings = Settings(points=200, centres=(40, 12, 6, 4), neighbours=(12, 4, 3, 3))
    pyramid = build_pyramid(np.random.default_rng(0).uniform(0, 1, (200, 3)).astype("f4"), settings)
    assert (pyramid.levels[0].groups[:, -1] == pyramid.levels[0].groups[:, 0]).float().mean() > 0.5
    stage, features = EncoderStage(8, 16, 12, 2, 1.0, "dpi").train(training), torch.randn(200, 8)
    outcomes, emphasis = [], torch.randn(40, 16)
    for module, place in ((LiteralStage(copy.deepcopy(stage)), "cpu"), (stage.to(device), device)):
        inputs, moved = features.to(place).requires_grad_(), pyramid.to(place)
        result = module(inputs, moved.xyz, moved.levels[0])
        gradients = torch.autograd.grad(result, [inputs, *module.parameters()], emphasis.to(place))
        outcomes.append([value.cpu() for value in (result, *gradients, *module.buffers())])
    torch.testing.assert_close(*outcomes, atol=1e-3, rtol=1e-3)


def test_inference_without_gradients_equals_the_literal_stage(monkeypatch):
    monkeypatch.setattr("whatwhere.detection.networks.pairs._BALLS_AT_ONCE", 7)
    monkeypatch.setattr("whatwhere.detection.networks.layers._LARGE_PRODUCT", 0)
    torch.manual_seed(0)
    settings = Settings(points=200, centres=(40, 12, 6, 4), neighbours=(12, 4, 3, 3))
    pyramid = build_pyramid(np.random.default_rng(0).uniform(0, 1, (200, 3)).astype("f4"), settings)
    stage = EncoderStage(8, 16, 12, 2, 1.0, "dpi")
    inputs = torch.randn(200, 8), pyramid.xyz, pyramid.levels[0]
    with torch.no_grad():
        stage(*inputs)  # This moves the running statistics.
        torch.testing.assert_close(stage.eval()(*inputs), LiteralStage(stage)(*inputs), atol=1e-4, rtol=1e-4)


def test_a_large_product():
    torch.manual_seed(0)
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((5000, 96), (128, 96), (128,))]
    emphasis, results = torch.randn(5000, 128), (linear(*inputs), torch.nn.functional.linear(*inputs))
    torch.testing.assert_close(
        *([y, *torch.autograd.grad(y, inputs, emphasis)] for y in results), atol=1e-2, rtol=1e-4
    )
