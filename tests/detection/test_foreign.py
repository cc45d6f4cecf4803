"""VoteNet weights from the torch-pointcloud package."""

import pytest
import torch
from safetensors.torch import save_file

import whatwhere as ww
from whatwhere.detection.networks import DetectionNetwork


def their_weights(outputs):
    """Random ones, under that package's names."""
    inner = "convs.0.local_nn"
    chains = {
        f"backbone.sa_modules.0.{inner}": (4, 64, 64, 128),
        f"backbone.sa_modules.1.{inner}": (131, 128, 128, 256),
    }
    chains |= {f"backbone.sa_modules.{k}.{inner}": (259, 128, 128, 256) for k in (2, 3)}
    chains |= {f"backbone.fp_modules.{k}.mlp": (512, 256, 256) for k in (0, 1)}
    chains |= {f"proposal.vote_aggr.{inner}": (259, 128, 128, 128)}
    heads = {"vgen.mlp": (256, 256, 256, 259), "proposal.mlp": (128, 128, 128, outputs)}
    weights = {}
    for name, widths in (chains | heads).items():
        for k in range(len(widths) - 1):
            weights |= torch.nn.Linear(*widths[k : k + 2], name in heads).state_dict(
                prefix=f"{name}.lins.{k}."
            )
            if name not in heads or k < 2:
                weights |= torch.nn.BatchNorm1d(widths[k + 1]).state_dict(prefix=f"{name}.norms.{k}.module.")
    return weights


@pytest.mark.parametrize(("outputs", "first", "bins"), [(97, "cabinet", 1), (79, "bed", 12)])
def test_the_file_is_recognised(tmp_path, outputs, first, bins):
    save_file(weights := their_weights(outputs), tmp_path / "model.safetensors")
    network = DetectionNetwork.load(tmp_path)
    assert (network.classes[0], network.settings.heading_bins) == (first, bins)
    assert torch.equal(
        network.head.aggregation.rest[1].linear.weight,
        weights["proposal.vote_aggr.convs.0.local_nn.lins.2.weight"],
    )


def test_other_classes_are_refused(tmp_path):
    save_file(their_weights(20), tmp_path / "model.safetensors")
    with pytest.raises(ww.InputError, match="neither ScanNet nor SUN"):
        DetectionNetwork.load(tmp_path)
