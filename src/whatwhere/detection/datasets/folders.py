"""Scans with box files of the same names beside them."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path

from whatwhere.detection.datasets.scans import Contents, Dataset, LabelledScan
from whatwhere.io import CLOUD_SUFFIXES, read_cloud, read_labels

log = logging.getLogger(__name__)


def open_folder(folder: Path) -> Dataset | None:
    clouds = sorted(path for path in folder.rglob("*") if path.suffix.lower() in CLOUD_SUFFIXES)
    labelled = [path for path in clouds if path.with_suffix(".json").is_file()]
    if labelled and (bare := [path.name for path in clouds if not path.with_suffix(".json").is_file()]):
        log.warning("Left out %d files without labels: %s.", len(bare), ", ".join(bare[:5]))
    scans = [LabelledScan(str(path), partial(_read, path)) for path in labelled]
    return Dataset("scans with box files", scans) if scans else None


def _read(path: Path) -> Contents:
    return Contents(read_cloud(path), read_labels(path.with_suffix(".json")))
