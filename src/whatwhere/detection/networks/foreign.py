"""VoteNet weights as the torch-pointcloud package saves them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file

from whatwhere.detection.benchmarks import SCANNET, SUNRGBD
from whatwhere.detection.settings import PRESETS, Settings
from whatwhere.errors import InputError

_OUTPUT = "proposal.mlp.lins.2.bias"
_BY_OUTPUTS = {97: ("votenet-scannet", SCANNET), 79: ("votenet-sunrgbd", SUNRGBD)}
# Applied in turn to each of its names.
_RENAMES = (
    (r"^vgen\.mlp\.lins\.2", "head.vote"),
    (r"^proposal\.mlp\.lins\.2", "head.output"),
    (r"lins\.(\d)", r"\1.linear"),
    (r"norms\.(\d)\.module", r"\1.norm"),
    (r"convs\.0\.local_nn\.0", "mlp.first"),
    (r"convs\.0\.local_nn\.1", "mlp.rest.0"),
    (r"convs\.0\.local_nn\.2", "mlp.rest.1"),
    (r"sa_modules", "stages"),
    (r"fp_modules\.(\d)\.mlp", r"propagation.\1.layers"),
    (r"^vgen\.mlp", "head.voting"),
    (r"^proposal\.vote_aggr\.mlp", "head.aggregation"),
    (r"^proposal\.mlp", "head.proposal"),
)


class Imported(NamedTuple):
    settings: Settings
    classes: tuple[str, ...]
    weights: dict[str, torch.Tensor]


def import_votenet(path: Path) -> Imported | None:
    """None if the file is anything else. It stores no settings, so its number of outputs names the preset."""
    try:
        with safe_open(path, "pt") as file:
            outputs = len(file.get_tensor(_OUTPUT))
    except SafetensorError:
        return None
    if outputs not in _BY_OUTPUTS:
        raise InputError(
            f"{path}: this VoteNet has the classes of neither ScanNet nor SUN RGB-D. Give one that has."
        )
    preset, sizes = _BY_OUTPUTS[outputs]
    weights = {"head.mean_sizes": torch.tensor(list(sizes.values()))}
    for name, weight in load_file(path).items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        weights[name] = weight
    return Imported(PRESETS[preset].settings, tuple(sizes), weights)
