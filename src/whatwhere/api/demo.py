"""A first run that needs no data."""

from __future__ import annotations

from pathlib import Path

from whatwhere.detection.detector import detect
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes
from whatwhere.io import write_boxes, write_cloud
from whatwhere.simulate import simulate_room
from whatwhere.view import view_scan

_MARKER = ".whatwhere-demo"


def demo(folder: str | Path = "whatwhere-demo") -> Boxes:
    """Detect in a simulated room, and write the scan, its boxes, a page and a picture."""
    folder = Path(folder)
    if not (folder / _MARKER).exists() and any(folder.glob("room.*")):
        raise InputError(
            f"{folder}: holds files named room, which the demo would replace. Choose another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    points = simulate_room("demo", kind="living room", thorough=True).points
    boxes = detect(points)
    write_cloud(folder / "room.ply", points)
    write_boxes(folder / "room.json", boxes)
    for name in ("room.html", "room.png"):
        view_scan(folder / name, points, boxes, title="A simulated room")
    return boxes
