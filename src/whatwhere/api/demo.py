"""A first run that needs no data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whatwhere.api.fusion import fuse
from whatwhere.api.objects import map_with_objects
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes
from whatwhere.io import write_boxes, write_cloud
from whatwhere.io.recordings import open_recording
from whatwhere.places.answers import Fix, write_answers
from whatwhere.simulate.flats import simulate_flat
from whatwhere.simulate.writing import write_recording
from whatwhere.view import view_scan

_MARKER = ".whatwhere-demo"
_SEED = 445


@dataclass(frozen=True)
class Demo:
    boxes: Boxes
    fixes: tuple[Fix, ...]


def demo(folder: str | Path = "whatwhere-demo") -> Demo:
    """Scan a simulated flat, map it with its objects, locate a second walk in it, and draw all that."""
    folder = Path(folder)
    names = ("flat.*", "answers.*", "walk[12]")
    if not (folder / _MARKER).exists() and any(any(folder.glob(name)) for name in names):
        raise InputError(f"{folder}: the demo would replace files in it. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    first, second = (
        open_recording(write_recording(folder / walk.name, walk)) for walk in simulate_flat(_SEED).walks
    )
    with map_with_objects(first, folder / "flat.map", overwrite=True) as places:
        boxes, fixes = places.objects or Boxes(), tuple(places.locate_recording(second))
        write_answers(folder / "answers.jsonl", fixes)
        for suffix in ("html", "png"):
            places.view(folder / f"answers.{suffix}", fixes, second)
    points = fuse(first.shots, np.empty((0, 3))).points.astype(np.float32)
    write_cloud(folder / "flat.ply", points)
    write_boxes(folder / "flat.json", boxes)
    for suffix in ("html", "png"):
        view_scan(folder / f"flat.{suffix}", points, boxes, title="A simulated flat")
    return Demo(boxes, fixes)
