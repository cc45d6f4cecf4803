"""A first run that needs no data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from whatwhere.detection.detector import detect
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes
from whatwhere.io import write_boxes, write_cloud
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.places.answers import Fix, write_answers
from whatwhere.places.placemap import PlaceMap
from whatwhere.simulate import simulate_room
from whatwhere.simulate.streets import simulate_drives
from whatwhere.view import view_scan

_MARKER = ".whatwhere-demo"
_FRAMES, _MAPPED = 48, 36


@dataclass(frozen=True)
class Demo:
    boxes: Boxes
    fixes: tuple[Fix, ...]


def demo(folder: str | Path = "whatwhere-demo") -> Demo:
    """Detect in a simulated room, locate in a simulated street, and draw both."""
    folder = Path(folder)
    if not (folder / _MARKER).exists() and any(any(folder.glob(f"{name}.*")) for name in ("room", "street")):
        raise InputError(
            f"{folder}: the demo would replace its files named room or street. Choose another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    return Demo(_find_objects(folder), _find_places(folder))


def _find_objects(folder: Path) -> Boxes:
    points = simulate_room("demo", kind="living room", thorough=True).points
    boxes = detect(points)
    write_cloud(folder / "room.ply", points)
    write_boxes(folder / "room.json", boxes)
    for name in ("room.html", "room.png"):
        view_scan(folder / name, points, boxes, title="A simulated room")
    return boxes


def _find_places(folder: Path) -> tuple[Fix, ...]:
    """The second drive comes the other way, from beyond the end of the map."""
    there, *_, back = simulate_drives(_FRAMES, drives=4)
    mapped, queries = _scans(there, slice(_MAPPED)), _scans(back, slice(None, None, 4))
    with PlaceMap.build(mapped, folder / "street.map", overwrite=True) as places:
        fixes = tuple(places.locate_recording(queries))
        write_answers(folder / "street.jsonl", fixes)
        for name in ("street.html", "street.png"):
            places.view(folder / name, fixes, queries)
    return fixes


def _scans(drive: Recording, part: slice) -> Recording:
    """Without its images, which would need a download."""

    def scan(shot: Shot) -> Shot:
        return replace(shot, read=cache(lambda: Frame(cloud=shot.read().cloud)))

    return replace(drive, shots=tuple(map(scan, drive.shots[part])))
