"""Pictures and offline pages of scans, boxes and maps."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry import Boxes, level_room, parse_up
from whatwhere.io import as_cloud, atomic_write
from whatwhere.io.files import StrPath
from whatwhere.view.page import write_page
from whatwhere.view.picture import write_picture
from whatwhere.view.scene import is_page, scan_scene

__all__ = ["view_scan"]

_UPRIGHT = 0.98


def view_scan(
    path: StrPath,
    points: ArrayLike,
    boxes: Boxes | None = None,
    colors: ArrayLike | None = None,
    labels: Boxes | None = None,
    *,
    title: str | None = None,
    up: str | None = None,
    min_score: float = 0,
) -> None:
    """Write (N, 3) points and their boxes as one offline page (.html) or as a picture (.png).

    `boxes` are predictions or labels; `labels` are drawn dashed beside them, for comparison. `up` is an axis,
    such as "-y"; by default `boxes.up`, or what a room's shape shows, or else z. `colors` is (N, 3) RGB.
    A picture leaves out boxes below `min_score`, and a page's threshold starts there.
    """
    path = Path(path)
    page, cloud = is_page(path), as_cloud(points, colors)
    if not len(cloud.points):
        raise InputError(f"{title or path}: there are no finite points to show; check the scan")
    boxes = _upright(cloud.points, Boxes() if boxes is None else boxes, up)
    if not page:
        boxes = replace(boxes, boxes=tuple(b for b in boxes if b.score is None or b.score >= min_score))
    scene = scan_scene(title or path.stem, cloud, boxes, labels)
    with atomic_write(path) as temporary:
        if page:
            write_page(temporary, scene, min_score=min_score)
        else:
            write_picture(temporary, scene)


def _upright(points: np.ndarray, boxes: Boxes, up: str | None) -> Boxes:
    if up is not None:
        return replace(boxes, up=tuple(parse_up(up)))
    if boxes.up is None:
        with suppress(InputError):  # Not every scan is of a room.
            found = level_room(points, units=boxes.units)
            # A street's slope is no reason to turn it.
            return replace(boxes, up=tuple(found.up) if found.up[2] < _UPRIGHT else None, units=found.units)
    return boxes
