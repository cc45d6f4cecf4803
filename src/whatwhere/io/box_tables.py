"""Boxes as a spreadsheet's rows, to and from the form of our box file."""

from __future__ import annotations

import csv
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.table import open_table

_CENTRE, _SIZE, _ROTATION = ("x", "y", "z"), ("length", "width", "height"), ("qx", "qy", "qz", "qw")
_HEADER = ("label", "score", *_CENTRE, *_SIZE, *_ROTATION)
_ALIASES = {"class": "label", "name": "label", "dx": "length", "dy": "width", "dz": "height"}
_ALIASES |= {"yaw degrees": "yaw_degrees", "yaw radians": "yaw_radians"}
_YAWS = {"yaw_degrees": math.pi / 180, "yaw_radians": 1.0}
_FORMULA = r"'*[=+\-@]"


def write_box_table(path: Path, document: dict[str, Any]) -> None:
    """Boxes along the scan's axes get no rotation columns, which is how they are known when read."""
    boxes = document["boxes"]
    plain = document["aligned"] and all(abs(box["rotation"][3]) == 1 for box in boxes)
    # The mark makes spreadsheets take the file for UTF-8, and the apostrophe keeps a name from being run.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = [
            [
                "'" * bool(re.match(_FORMULA, box["label"])) + box["label"],
                box.get("score"),
                *box["center"],
                *box["size"],
                *box["rotation"],
            ]
            for box in boxes
        ]
        csv.writer(file).writerows(row[: 8 if plain else None] for row in [_HEADER, *rows])


def read_box_table(path: Path) -> dict[str, Any]:
    required = ("label", *_CENTRE, *_SIZE)
    words = re.findall(r"\w+", path.read_text(encoding="utf-8-sig").lower())
    if set(required) <= set(words) <= {*_HEADER, *_YAWS}:  # a header without rows
        return {"boxes": []} | ({"units": 1.0} if "score" in words else {})
    table = open_table(path, required, _ALIASES)
    if not table.names:
        raise InputError(f"it has no header; name the columns {', '.join(required)}")
    columns: dict[str, Any] = {
        "label": [re.sub(f"^'(?={_FORMULA})", "", text) for text in table.texts("label")],
        "center": table.numbers(*_CENTRE).tolist(),
        "size": table.numbers(*_SIZE).tolist(),
    }
    *others, last = np.hstack([columns["center"], columns["size"]])
    if len(others) > 1 and np.allclose(np.sum(others, axis=0), last, rtol=1e-3):
        raise InputError("its last row is the sum of the others; delete that row")
    if "score" in table.names:
        columns["score"] = [
            None if math.isnan(score) else score for (score,) in table.numbers("score").tolist()
        ]
    if set(_ROTATION) <= set(table.names):
        columns["rotation"] = table.numbers(*_ROTATION).tolist()
    elif name := next((name for name in _YAWS if name in table.names), None):
        halves = table.numbers(name)[:, 0] * _YAWS[name] / 2
        columns["rotation"] = [[0.0, 0.0, math.sin(half), math.cos(half)] for half in halves]
    elif unclear := [
        name for name in table.names if re.match("yaw|heading|angle|rot|theta|r[xyz]$|q.$", name)
    ]:
        raise InputError(
            f"the meaning of its column {unclear[0]!r} is unclear; give qx, qy, qz and qw, "
            "or yaw_degrees or yaw_radians, counter-clockwise about z"
        )
    boxes = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"aligned": "rotation" not in columns, "boxes": boxes}
