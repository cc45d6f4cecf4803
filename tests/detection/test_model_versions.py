"""Models that a release stored must open in every later one. The files are never written again."""

from pathlib import Path

import numpy as np
import pytest
import torch

import whatwhere as ww
from whatwhere.detection.pyramid import build_pyramid

FILES = sorted(Path(__file__).parent.glob("version-*/*.safetensors"))


@torch.no_grad()
def propose(path):
    network = ww.Detector.load(path, "cpu").network
    points = np.random.RandomState(0).uniform(0, 1.5, (600, 3)).astype(np.float32)
    return torch.cat(network.propose(build_pyramid(points, network.settings))[:2], dim=1).numpy()


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_detector_gives_its_stored_proposals(path):
    np.testing.assert_allclose(propose(path), np.load(path.with_suffix(".npy")), atol=1e-3)
