"""Labelled scans, recognised from their folders."""

from __future__ import annotations

from pathlib import Path

from whatwhere.detection.datasets.folders import open_folder
from whatwhere.detection.datasets.scans import Dataset, LabelledScan
from whatwhere.detection.datasets.simulated import SIMULATED, simulated_dataset
from whatwhere.errors import InputError

__all__ = ["Dataset", "LabelledScan", "open_dataset"]


def open_dataset(folder: str | Path, seed: int = 0, furniture: str | Path | None = None) -> Dataset:
    """A folder in any known layout, or "simulated" for the rooms of a seed and a furniture library."""
    if folder == SIMULATED and not Path(folder).is_dir():
        return simulated_dataset(seed, furniture)
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: there is no such folder. Give one with labelled scans.")
    if dataset := open_folder(Path(folder)):
        return dataset
    raise InputError(f"{folder}: holds no labelled scans. Put NAME.json with the boxes beside each scan.")
