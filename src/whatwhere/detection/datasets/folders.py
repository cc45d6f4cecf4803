"""Scans with label files of the same names: our own, labelCloud's or SUSTechPOINTS's."""

from __future__ import annotations

import logging
from collections import Counter
from functools import partial
from pathlib import Path

from whatwhere.detection.datasets.scans import Contents, Dataset, LabelledScan
from whatwhere.errors import InputError
from whatwhere.io import CLOUD_SUFFIXES, read_cloud, read_labels

_PLACES = ("", "labels", "label", "../labels", "../label")
"""Where a scan's labels may lie, seen from its folder."""

log = logging.getLogger(__name__)


def open_folder(folder: Path) -> Dataset | None:
    files = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in CLOUD_SUFFIXES)
    labels = {path: _labels_of(path) for path in files}
    uses = Counter(filter(None, labels.values()))
    labels = {path: found for path, found in labels.items() if path.resolve() not in uses}
    for found, count in Counter(filter(None, labels.values())).items():
        if count > 1:
            rivals = " and ".join(str(path) for path in labels if labels[path] == found)
            raise InputError(f"{found}: could label {rivals}. Keep one of them.")
    if uses and (bare := [path.name for path, found in labels.items() if not found]):
        log.warning("Left out %d files without labels: %s.", len(bare), ", ".join(bare[:5]))
    scans = [LabelledScan(str(path), partial(_read, path, found)) for path, found in labels.items() if found]
    return Dataset("scans with box files", scans) if scans else None


def _labels_of(scan: Path) -> Path | None:
    paths = (
        scan.parent / place / f"{scan.stem}{suffix}" for suffix in (".json", ".csv") for place in _PLACES
    )
    return next((path.resolve() for path in paths if path.is_file() and not path.samefile(scan)), None)


def _read(scan: Path, labels: Path) -> Contents:
    return Contents(read_cloud(scan), read_labels(labels))
