"""Labelled scans, recognised from their folders."""

from __future__ import annotations

from pathlib import Path

from whatwhere.detection.datasets.folders import open_folder
from whatwhere.detection.datasets.mmdet3d import open_mmdet3d
from whatwhere.detection.datasets.scannet import open_raw_scannet, open_votenet_scannet
from whatwhere.detection.datasets.scans import Dataset, LabelledScan
from whatwhere.detection.datasets.simulated import SIMULATED, simulated_dataset
from whatwhere.detection.datasets.sunrgbd import open_raw_sunrgbd, open_votenet_sunrgbd
from whatwhere.errors import InputError

__all__ = ["Dataset", "LabelledScan", "open_dataset"]

# Preprocessed layouts come first, as their tools keep the raw release in the same folder.
_LAYOUTS = (
    open_mmdet3d,
    open_votenet_scannet,
    open_votenet_sunrgbd,
    open_raw_scannet,
    open_raw_sunrgbd,
    open_folder,
)


def open_dataset(data: str | Path, seed: int = 0, furniture: str | Path | None = None) -> Dataset:
    """A folder in a known layout, a benchmark's .pkl or .mat file, or "simulated" for the rooms of a seed."""
    path = Path(data)
    if data == SIMULATED and not path.is_dir():
        return simulated_dataset(seed, furniture)
    if not (path.is_dir() or (path.is_file() and path.suffix in (".pkl", ".mat"))):
        raise InputError(f"{data}: there is no such folder. Give one with labelled scans.")
    for layout in _LAYOUTS:
        if dataset := layout(path):
            return dataset
    raise InputError(f"{data}: holds no labelled scans. Put NAME.json with the boxes beside each scan.")
