"""The files of the labelling tools labelCloud and SUSTechPOINTS, to and from the form of our box file."""

from __future__ import annotations

import colorsys
import json
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import atomic_write, reading

CLASSES_FILE = "_classes.json"
_SIDES = ("length", "width", "height")


def from_tool(document: Any, folder: Path) -> Any:
    """A tool's document in our form; any other as it is. `folder` holds the document."""
    if isinstance(document, list):
        return {"boxes": [_from_sustech(entry) for entry in document]}
    if not isinstance(document, dict) or "boxes" in document:
        return document
    if "objs" in document:
        return from_tool(document["objs"], folder)
    if "objects" in document:
        degrees = _in_degrees(document["objects"], folder)
        return document | {"boxes": [_from_labelcloud(entry, degrees) for entry in document["objects"]]}
    return document


def to_labelcloud(document: dict[str, Any], scan: Path) -> dict[str, Any]:
    """Scores stay in it, and mark it as predictions until labelCloud saves it again."""
    from scipy.spatial.transform import Rotation

    objects = []
    for box in document["boxes"]:
        with warnings.catch_warnings(action="ignore"):  # In a gimbal lock, any of the solutions will do.
            angles = Rotation.from_quat(box["rotation"]).as_euler("xyz", degrees=True).round(8) % 360
        objects.append(
            {
                "name": box["label"],
                "score": box.get("score"),
                "centroid": dict(zip("xyz", box["center"], strict=True)),
                "dimensions": dict(zip(_SIDES, box["size"], strict=True)),
                "rotations": dict(zip("xyz", angles.tolist(), strict=True)),
            }
        )
    facts = {key: value for key, value in document.items() if key != "boxes"}
    return {"folder": scan.parent.name, "filename": scan.name, "path": str(scan), **facts, "objects": objects}


def register_classes(folder: Path, names: Sequence[str]) -> None:
    """Add classes to the list that labelCloud keeps in a folder of labels."""
    config = _config(folder) or {"classes": [], "default": 0, "type": "object_detection"}
    if config.setdefault("format", "centroid_abs") != "centroid_abs":
        raise InputError(f"{folder}: its labels are {config['format']}, not centroid_abs. Use a new folder.")
    known = {entry["name"]: entry["id"] for entry in config["classes"]}
    new = [name for name in names if name not in known]
    for number, name in enumerate(new, max(known.values(), default=-1) + 1):
        colour = bytes(round(255 * part) for part in colorsys.hsv_to_rgb(number * 0.382 % 1, 0.8, 0.95))
        config["classes"].append({"name": name, "id": number, "color": f"#{colour.hex()}"})
    if new:
        with atomic_write(folder / CLASSES_FILE) as temporary:
            temporary.write_text(json.dumps(config, indent=2), encoding="utf-8")


def _config(folder: Path) -> dict[str, Any]:
    if not (folder / CLASSES_FILE).is_file():
        return {}
    with reading(folder / CLASSES_FILE, "labelCloud") as file:
        config = json.loads(file.read_text(encoding="utf-8-sig"))
        config["classes"] = [
            {"name": entry["name"], "id": int(entry["id"])} | entry for entry in config["classes"]
        ]
        return config


def _in_degrees(objects: list[Any], folder: Path) -> bool:
    """labelCloud writes 0 to 360 degrees or −π to π radians, and the file does not say which."""
    angles = [angle for entry in objects for angle in entry.get("rotations", {}).values()]
    if not any(angles) or max(map(abs, angles)) > 2 * math.pi:
        return True
    if (form := _config(folder).get("format")) in ("centroid_abs", "centroid_rel"):
        return form == "centroid_abs"
    if min(angles) >= 0 and max(angles) <= math.pi:
        raise InputError(f"its angles may be degrees or radians; put labelCloud's {CLASSES_FILE} beside it")
    return min(angles) >= 0


def _from_labelcloud(entry: Any, degrees: bool) -> dict[str, Any]:
    from scipy.spatial.transform import Rotation

    if "vertices" in entry:
        corners = np.array(entry["vertices"], float)
        edges = corners[[3, 1, 4]] - corners[0]
        center, size = corners.mean(axis=0).tolist(), np.linalg.norm(edges, axis=1).tolist()
        turn = Rotation.align_vectors(edges, np.eye(3))[0]
    else:
        center, size = _xyz(entry["centroid"]), [entry["dimensions"][side] for side in _SIDES]
        turn = Rotation.from_euler("xyz", _xyz(entry["rotations"]), degrees=degrees)
    shape = {"center": center, "size": size, "rotation": turn.as_quat().tolist()}
    return {"label": entry["name"], "score": entry.get("score"), **shape}


def _from_sustech(entry: Any) -> dict[str, Any]:
    from scipy.spatial.transform import Rotation

    if not isinstance(entry, dict) or "psr" not in entry:
        raise InputError('this is not a box file; it must have the form {"boxes": [...]}')
    center, size, angles = (_xyz(entry["psr"][key]) for key in ("position", "scale", "rotation"))
    rotation = Rotation.from_euler("XYZ", angles).as_quat().tolist()
    return {"label": entry["obj_type"], "center": center, "size": size, "rotation": rotation}


def _xyz(values: dict[str, Any]) -> list[Any]:
    return [values[axis] for axis in "xyz"]
