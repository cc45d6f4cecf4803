"""ScanNet and SUN RGB-D as mmdetection3d preprocesses them: info files that list binary clouds."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.detection.benchmarks import SCANNET, SUNRGBD
from whatwhere.detection.datasets.releases import Entry, benchmark, find, owners_by_fit, upright_boxes
from whatwhere.detection.datasets.scans import Contents, Dataset
from whatwhere.detection.datasets.survey import coverage
from whatwhere.detection.frames import SCAN_FRAME
from whatwhere.errors import InputError
from whatwhere.io.cloud import cloud_from_rows
from whatwhere.io.files import reading
from whatwhere.io.pickles import read_pickle

_BENCHMARKS = {"scannet": ("ScanNet", SCANNET, 6), "sunrgbd": ("SUN RGB-D", SUNRGBD, 7)}
_FRAMES_TO_FIT = 30


@dataclass(frozen=True)
class _Frame:
    cloud: Path
    width: int
    boxes: np.ndarray
    labels: list[str]
    alignment: Any
    instances: Path | None

    def read(self) -> Contents:
        with reading(self.cloud, "mmdetection3d cloud"):
            rows = np.fromfile(self.cloud, "<f4").reshape(-1, self.width)
            if self.alignment is not None:
                matrix = np.asarray(self.alignment)
                rows[:, :3] = rows[:, :3] @ matrix[:3, :3].T + matrix[:3, 3]
            contents = Contents(cloud_from_rows(rows), upright_boxes(self.boxes, self.labels))
        if not (self.instances and self.instances.is_file()):
            return contents
        with reading(self.instances, "mmdetection3d mask"):
            owners = owners_by_fit(contents.cloud.points, np.fromfile(self.instances, "<i8"), self.boxes)
        return contents._replace(owners=owners)


def open_mmdet3d(source: Path) -> Dataset | None:
    """From a folder, or from one info file."""
    paths = [source] if source.suffix == ".pkl" else find(source, "*infos*.pkl", 0)
    if not (paths := [path for path in paths if not path.stem.endswith("_test") or path == source]):
        return None
    training: list[Entry] = []
    validation: list[Entry] = []
    for path in paths:
        infos = read_pickle(path)
        with reading(path, "mmdetection3d info"):
            hints = f"{infos.get('metainfo') if isinstance(infos, dict) else ''} {path.absolute().parts[-2:]}"
            if not (key := next((key for key in _BENCHMARKS if key in hints.lower()), None)):
                raise InputError("it describes neither ScanNet nor SUN RGB-D; give scans with box files")
            title, sizes, columns = _BENCHMARKS[key]
            listed = infos["data_list"] if isinstance(infos, dict) else map(_upgraded, infos)
            frames = [_frame(info, path.parent, list(sizes), columns) for info in listed]
        if columns == 6:  # Early versions stored aligned points, and upgraded info files still align them.
            frames = _fitting(frames, [replace(frame, alignment=None) for frame in frames])
        elif isinstance(infos, list):  # Version 1.0 reversed the yaw, and left no mark in the files.
            frames = _fitting(frames, [replace(f, boxes=f.boxes * (1, 1, 1, 1, 1, 1, -1)) for f in frames])
        entries = (Entry(frame.cloud.stem, [frame.cloud], frame.read) for frame in frames)
        (validation if path.stem.endswith("_val") else training).extend(entries)
    return benchmark(f"{title} in mmdetection3d's layout", sizes, training, validation)


def _frame(info: dict[str, Any], folder: Path, classes: list[str], columns: int) -> _Frame:
    name, mask = Path(info["lidar_points"]["lidar_path"]).name, info.get("pts_instance_mask_path")
    objects = [box for box in info.get("instances", []) if box["bbox_label_3d"] >= 0]
    return _Frame(
        folder / name if (folder / name).is_file() else folder / "points" / name,
        info["lidar_points"]["num_pts_feats"],
        np.reshape([box["bbox_3d"][:columns] for box in objects], (-1, columns)),
        [classes[box["bbox_label_3d"]] for box in objects],
        info.get("axis_align_matrix"),
        folder / "instance_mask" / Path(mask).name if mask else None,
    )


def _upgraded(info: dict[str, Any]) -> dict[str, Any]:
    """A frame of the versions before 1.1, in the later form."""
    labels = info.get("annos", {})
    pairs = zip(labels.get("gt_boxes_upright_depth", ()), labels.get("class", ()), strict=True)
    return info | {
        "lidar_points": {
            "lidar_path": info["pts_path"],
            "num_pts_feats": info["point_cloud"]["num_features"],
        },
        "instances": [{"bbox_3d": box, "bbox_label_3d": label} for box, label in pairs],
        "axis_align_matrix": labels.get("axis_align_matrix"),
    }


def _fitting(*readings: list[_Frame]) -> list[_Frame]:
    """The reading of the frames under which the boxes lie best on their points; the first, if in doubt."""

    def fit(frames: list[_Frame]) -> float:
        some = [frame for frame in frames[:: len(frames) // _FRAMES_TO_FIT + 1] if frame.cloud.is_file()]
        scans = (replace(frame, instances=None).read() for frame in some)
        return sum(coverage(scan.cloud.points, SCAN_FRAME.upright(scan.labels)).sum() for scan in scans)

    return max(readings, key=fit)
