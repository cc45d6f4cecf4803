"""SUN RGB-D as it is released, and as VoteNet's scripts preprocess it."""

from __future__ import annotations

import logging
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from whatwhere.detection.benchmarks import SUNRGBD
from whatwhere.detection.datasets.releases import Entry, benchmark, find, upright_boxes
from whatwhere.detection.datasets.scans import Contents, Dataset
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes
from whatwhere.io import Cloud, read_cloud
from whatwhere.io.files import reading

_V1, _V2 = "SUNRGBDMeta.mat", "SUNRGBDMeta3DBB_v2.mat"
_FARTHEST = 8.0

log = logging.getLogger(__name__)


def open_raw_sunrgbd(source: Path) -> Dataset | None:
    """From the release's folder, which takes the newer labels if it has both, or from one label file."""
    from scipy.io import loadmat

    given = [source] if source.suffix == ".mat" else [*find(source, _V2), *find(source, _V1)]
    if not given:
        if find(source, "depth_bfx", 1) or find(source, "kv1/NYUdata", 1):
            raise InputError(
                f"{source}: holds SUN RGB-D frames but not their labels. Give the folder that has "
                f"SUNRGBD, SUNRGBDtoolbox and, for the second version of the labels, {_V2}."
            )
        return None
    table, above = given[0], given[0].absolute().parents[:3]
    log.info("SUN RGB-D: the labels are those of %s.", table)
    root = next((folder for folder in above if (folder / "SUNRGBD").is_dir()), above[0])
    held: set[str] = set()
    for path in find(root, "allsplit.mat")[:1]:
        with reading(path, "SUN RGB-D split"):
            held = set(map(_relative, np.atleast_1d(loadmat(path, simplify_cells=True)["alltest"])))
    training: list[Entry] = []
    validation: list[Entry] = []
    with reading(table, "SUN RGB-D label"):
        for frame in _listed(loadmat(table, simplify_cells=True)["SUNRGBDMeta"]):
            depth, image = (root / _relative(frame[key]) for key in ("depthpath", "rgbpath"))
            name = depth.parents[1].relative_to(root).as_posix()
            read = partial(_read_raw, depth, image, frame["K"], frame["Rtilt"], _boxes(frame))
            (validation if name in held else training).append(Entry(name, [depth], read))
    return benchmark("SUN RGB-D", SUNRGBD, training, validation)


def open_votenet_sunrgbd(folder: Path) -> Dataset | None:
    folders = {path.parent for path in find(folder, "[0-9]*_pc.npz")}
    if not folders:
        return None
    if (newer := {path for path in folders if "_v2" in path.name}) and newer != folders:
        log.info("SUN RGB-D: the labels are those of version 2.")
        folders = newer
    training: list[Entry] = []
    validation: list[Entry] = []
    for split in sorted(folders):
        for name in sorted({path.name.partition("_")[0] for path in split.glob("[0-9]*_*.np[yz]")}):
            files = split / f"{name}_pc.npz", split / f"{name}_bbox.npy"
            entry = Entry(name, files, partial(_read_preprocessed, *files))
            (validation if split.name.endswith("_val") else training).append(entry)
    return benchmark("SUN RGB-D in VoteNet's layout", SUNRGBD, training, validation)


def _relative(path: Any) -> str:
    """The files give paths on their authors' machine, some with doubled slashes."""
    return re.sub("/+", "/", str(path)).removeprefix("/n/fs/sun3d/data").strip("/")


def _listed(structs: Any) -> list[dict[str, Any]]:
    """MATLAB does not tell one struct from a list of one."""
    return [structs] if isinstance(structs, dict) else list(structs)


def _boxes(frame: dict[str, Any]) -> Boxes:
    objects = [box for box in _listed(frame["groundtruth3DBB"]) if str(box["classname"]) in SUNRGBD]
    rows = [
        [*box["centroid"], *2 * np.abs(box["coeffs"])[[1, 0, 2]], np.arctan2(*box["orientation"][1::-1])]
        for box in objects
    ]
    return upright_boxes(np.reshape(rows, (-1, 7)), [str(box["classname"]) for box in objects])


def _read_raw(depth: Path, image: Path, camera: np.ndarray, tilt: np.ndarray, labels: Boxes) -> Contents:
    with reading(depth, "16-bit PNG"), Image.open(depth) as picture:
        bits = np.asarray(picture).astype(np.uint16)
        rows, columns = np.nonzero(bits)
        ahead = np.minimum((bits >> 3 | bits << 13)[rows, columns] / 1000, _FARTHEST)
    # The toolbox counts pixels from 1.
    right, down = (columns + 1 - camera[0, 2]) / camera[0, 0], (rows + 1 - camera[1, 2]) / camera[1, 1]
    points = np.column_stack([right * ahead, ahead, -down * ahead]) @ tilt.T
    colors = None
    if image.is_file():
        with reading(image, "JPEG"), Image.open(image) as picture:
            colors = np.asarray(picture.convert("RGB"))[rows, columns]
    return Contents(Cloud(points.astype(np.float32), colors), labels)


def _read_preprocessed(points: Path, boxes: Path) -> Contents:
    with reading(boxes, "VoteNet box"):
        rows = np.load(boxes).reshape(-1, 8)
        # Half sizes, and a clockwise yaw.
        labels = upright_boxes(
            rows[:, :7] * (1, 1, 1, 2, 2, 2, -1), [list(SUNRGBD)[int(k)] for k in rows[:, 7]]
        )
    return Contents(read_cloud(points), labels)
