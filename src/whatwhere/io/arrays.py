"""Clouds saved as bare arrays."""

from pathlib import Path

import numpy as np

from whatwhere.io.cloud import Cloud, cloud_from_rows


def read_npy(path: Path) -> Cloud:
    return cloud_from_rows(np.load(path, allow_pickle=False))


def read_npz(path: Path) -> Cloud:
    with np.load(path, allow_pickle=False) as archive:
        return cloud_from_rows(archive["points" if "points" in archive else archive.files[0]])


def write_npy(path: Path, cloud: Cloud) -> None:
    with path.open("wb") as file:
        np.save(file, cloud.points if cloud.colors is None else np.hstack([cloud.points, cloud.colors]))
