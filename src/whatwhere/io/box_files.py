"""The JSON file of a scan's boxes: labels if it has no scores, else a detector's result."""

from __future__ import annotations

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whatwhere.errors import InputError
from whatwhere.io.box_tables import read_box_table, write_box_table
from whatwhere.io.files import StrPath, atomic_write, reading
from whatwhere.io.label_tools import from_tool, register_classes, to_labelcloud

if TYPE_CHECKING:  # `geometry` loads Numba, which reading a cloud should not wait for.
    from whatwhere.geometry.boxes import Box, Boxes

_RESULT_KEYS = ("units", "up", "floor")
_LARGEST = 1e15
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def read_boxes(path: StrPath) -> Boxes:
    """Labels or predictions: a box file, a CSV table, or a file of labelCloud or SUSTechPOINTS."""
    from whatwhere.geometry.boxes import Boxes

    with reading(path, "CSV" if _is_table(path) else "JSON") as file:
        if _is_table(path):
            document = read_box_table(file)
        else:
            # Integers become floats, so that one too large for a float is infinite and is refused as such.
            document = from_tool(
                json.loads(file.read_text(encoding="utf-8-sig"), parse_int=float), file.parent
            )
        if not isinstance(document, dict) or not isinstance(document.get("boxes"), list):
            raise InputError('this is not a box file; it must have the form {"boxes": [...]}')
        aligned = document.get("aligned", False)
        if not isinstance(aligned, bool):
            raise _wrong("", "aligned", aligned, "true or false")
        units, up, floor = (document.get(key) for key in _RESULT_KEYS)
        if units is not None and not (_is_number(units) and units > 0):
            raise _wrong("", "units", units, "the metres per unit, a positive number")
        if floor is not None and not _is_number(floor):
            raise _wrong("", "floor", floor, "a number")
        boxes = tuple(_parse_box(entry, f"box {index}: ") for index, entry in enumerate(document["boxes"], 1))
        return Boxes(boxes, aligned, units, None if up is None else _direction("", "up", up, "xyz"), floor)


def read_labels(path: StrPath) -> Boxes:
    """Like `read_boxes`, but refuses a detector's result, which would teach a model its own errors."""
    boxes = read_boxes(path)
    if _is_result(boxes):
        raise InputError(
            f"{path}: these are predictions, not labels; to accept them as labels, check them and "
            'delete the keys "score", "units", "up" and "floor", or save them in labelCloud'
        )
    return boxes


def holds_predictions(path: StrPath) -> bool:
    """Whether `path` is a detector's result, and so may be replaced. False for any other file, or none."""
    try:
        boxes = read_boxes(path)
    except InputError:
        return False
    # A box without a score among the predictions is somebody's correction.
    return _is_result(boxes) and all(box.score is not None for box in boxes)


def require_replaceable(path: Path) -> None:
    """A result may take the place of an earlier one, but of no other file."""
    if path.exists() and not holds_predictions(path):
        raise InputError(f"{path}: holds labels or other data, so it stays. Choose another place for -o.")


def write_boxes(path: StrPath, boxes: Boxes) -> None:
    """Write a box file or, if the suffix is .csv, a table."""
    with atomic_write(path) as temporary:
        (write_box_table if _is_table(path) else _write_json)(temporary, _document(boxes))


def write_labelcloud(path: StrPath, boxes: Boxes, scan: StrPath) -> None:
    """Write the boxes of `scan` for labelCloud, and add their classes to its list in the same folder."""
    register_classes(Path(path).parent, sorted({box.label for box in boxes}))
    with atomic_write(path) as temporary:
        _write_json(temporary, to_labelcloud(_document(boxes), Path(scan)))


def _is_table(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".csv"


def _document(boxes: Boxes) -> dict[str, Any]:
    keys = ("label", "score", "center", "size", "rotation")
    header = {"aligned": bool(boxes.aligned)} | {key: getattr(boxes, key) for key in _RESULT_KEYS}
    return header | {"boxes": [{key: getattr(box, key) for key in keys} for box in boxes]}


def _write_json(path: Path, document: dict[str, Any]) -> None:
    """One box a line, so that the file is easy to correct in an editor. The boxes are the last entry."""
    *header, (key, boxes) = document.items()
    rows = ",".join(f"\n  {_to_json(box)}" for box in boxes)
    path.write_text(f'{_to_json(dict(header))[:-1]}, "{key}": [{rows}\n]}}\n', encoding="utf-8")


def _to_json(entries: dict[str, Any]) -> str:
    given = {key: value for key, value in entries.items() if value is not None}
    return json.dumps(given, ensure_ascii=False, allow_nan=False, default=lambda array: array.tolist())


def _is_result(boxes: Boxes) -> bool:
    if boxes:
        return any(box.score is not None for box in boxes)
    return any(getattr(boxes, key) is not None for key in _RESULT_KEYS)


def _parse_box(entry: Any, where: str) -> Box:
    from whatwhere.geometry.boxes import Box

    if not isinstance(entry, dict):
        raise InputError(f'{where}it is not an object; give it a "label", a "center" and a "size"')
    label, score = entry.get("label"), entry.get("score")
    if not isinstance(label, str) or not label.strip() or _UNPRINTABLE.search(label.strip()):
        raise _wrong(where, "label", label, "a class name in quotes")
    if score is not None and not (_is_number(score) and 0 <= score <= 1):
        raise _wrong(where, "score", score, "a number from 0 to 1")
    center, size = (_vector(where, key, entry.get(key), "xyz") for key in ("center", "size"))
    if min(size) < 0:
        raise _wrong(where, "size", size, "three extents that are not negative")
    rotation = _direction(where, "rotation", entry.get("rotation", [0.0, 0.0, 0.0, 1.0]), "xyzw")
    return Box(label.strip(), center, size, rotation, score)


def _vector(where: str, key: str, value: Any, axes: str) -> Any:
    if not isinstance(value, list) or len(value) != len(axes) or not all(map(_is_number, value)):
        raise _wrong(where, key, value, f"{len(axes)} finite numbers [{', '.join(axes)}]")
    return tuple(value)


def _direction(where: str, key: str, value: Any, axes: str) -> Any:
    """A vector of length 1. One typed with few digits is normalised; an exact one keeps its digits."""
    vector = _vector(where, key, value, axes)
    length = math.hypot(*vector)
    if abs(length - 1) > 0.05:
        raise _wrong(where, key, value, f"[{', '.join(axes)}] of length 1")
    return vector if abs(length - 1) < 1e-6 else tuple(part / length for part in vector)


def _is_number(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < _LARGEST


def _wrong(where: str, key: str, value: Any, wanted: str) -> InputError:
    found = "missing" if value is None else json.dumps(value)[:60]
    return InputError(f'{where}"{key}" is {found}; make it {wanted}')
