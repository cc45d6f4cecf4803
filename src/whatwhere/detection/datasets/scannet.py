"""ScanNet as it is released, and as VoteNet's scripts preprocess it."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.detection.benchmarks import SCANNET, SCANNET_BY_NYU40
from whatwhere.detection.datasets.releases import (
    Entry,
    benchmark,
    extents,
    find,
    owners_by_fit,
    upright_boxes,
)
from whatwhere.detection.datasets.scans import Contents, Dataset
from whatwhere.errors import InputError
from whatwhere.io import Cloud, read_cloud
from whatwhere.io.files import reading

_RAW = ("_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json", ".txt")
_PREPROCESSED = ("_vert.npy", "_bbox.npy", "_ins_label.npy")
_TABLE = "scannetv2-labels.combined.tsv"


def open_raw_scannet(folder: Path) -> Dataset | None:
    if not (meshes := find(folder, f"scene*{_RAW[0]}")):
        return None
    # The hidden test scans lie in scans_test, and have no labels.
    scenes = {
        mesh.name.removesuffix(_RAW[0]): mesh.parent for mesh in meshes if "scans_test" not in mesh.parts[-3:]
    }
    if not (table := _nearby(folder, _TABLE)):
        raise InputError(f"{folder}: ScanNet's label table is missing. Put {_TABLE} in this folder.")
    with reading(table, "label table"), table.open(encoding="utf-8-sig", newline="") as file:
        classes = {
            row["raw_category"]: SCANNET_BY_NYU40.get(int(row["nyu40id"]))
            for row in csv.DictReader(file, delimiter="\t")
        }

    def entry(name: str) -> Entry:
        files = [scenes.get(name, folder) / f"{name}{ending}" for ending in _RAW]
        return Entry(name, files, partial(_read_raw, classes, *files))

    return _split("ScanNet", folder, scenes, entry)


def open_votenet_scannet(folder: Path) -> Dataset | None:
    if not (clouds := find(folder, f"scene*{_PREPROCESSED[0]}")):
        return None

    def entry(name: str) -> Entry:
        files = [clouds[0].parent / f"{name}{ending}" for ending in _PREPROCESSED]
        return Entry(name, files, partial(_read_preprocessed, *files))

    names = [cloud.name.removesuffix(_PREPROCESSED[0]) for cloud in clouds]
    return _split("ScanNet in VoteNet's layout", folder, names, entry)


def _nearby(folder: Path, name: str) -> Path | None:
    above = folder.absolute().parent
    places = [*find(folder, name), above / name, above / "meta_data" / name, above.parent / name]
    return next(filter(Path.is_file, places), None)


def _split(layout: str, folder: Path, present: Iterable[str], entry: Callable[[str], Entry]) -> Dataset:
    def listed(split: str) -> list[str]:
        if not (path := _nearby(folder, f"scannetv2_{split}.txt")):
            return []
        with reading(path, "list of scenes"):
            return path.read_text(encoding="utf-8-sig").split()

    validation = listed("val")
    training = listed("train") or sorted(set(present) - set(validation))
    return benchmark(layout, SCANNET, list(map(entry, training)), list(map(entry, validation)))


def _read_raw(
    classes: Mapping[str, str | None], mesh: Path, segs: Path, groups: Path, facts: Path
) -> Contents:
    cloud = read_cloud(mesh)
    with reading(segs, "ScanNet segments"):
        segments = np.array(json.loads(segs.read_bytes())["segIndices"], np.int64)
        if len(segments) > len(cloud.points):
            raise InputError(f"it lists more vertices than {mesh.name} has; download the scene again")
    points = cloud.points[: len(segments)]  # The vertices come before any samples of the faces.
    with reading(facts, "ScanNet scene"):
        if found := re.search(r"axisAlignment\s*=(.*)", facts.read_text(encoding="utf-8")):
            matrix = np.array(found[1].split(), np.float32).reshape(4, 4)
            points = points @ matrix[:3, :3].T + matrix[:3, 3]
    with reading(groups, "ScanNet aggregation"):
        objects = json.loads(groups.read_bytes())["segGroups"]
        by_segment = np.full(segments.max() + 1, -1)
        for number, group in enumerate(objects):
            by_segment[group["segments"]] = number if classes.get(group["label"]) else -1
        numbers, owners = np.unique(np.append(by_segment[segments], -1), return_inverse=True)
        owners, names = owners[:-1] - 1, [str(classes[objects[number]["label"]]) for number in numbers[1:]]
    colors = None if cloud.colors is None else cloud.colors[: len(segments)]
    return Contents(
        Cloud(points, colors), upright_boxes(extents(points, owners, range(len(names))), names), owners
    )


def _read_preprocessed(vertices: Path, boxes: Path, instances: Path) -> Contents:
    cloud = read_cloud(vertices)
    with reading(boxes, "VoteNet box"):
        rows = np.load(boxes).reshape(-1, 7)
        labels = upright_boxes(rows[:, :6], [SCANNET_BY_NYU40[int(number)] for number in rows[:, 6]])
    with reading(instances, "VoteNet instance"):
        return Contents(cloud, labels, owners_by_fit(cloud.points, np.load(instances), rows[:, :6]))
