"""Pictures and offline pages of scans and their boxes."""

from pathlib import Path

from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Boxes
from whatwhere.io import as_cloud, atomic_write
from whatwhere.io.files import StrPath
from whatwhere.view.page import write_page
from whatwhere.view.picture import write_picture
from whatwhere.view.scene import scan_scene

__all__ = ["view_scan"]

_WRITERS = {".html": write_page, ".htm": write_page, ".png": write_picture}


def view_scan(
    path: StrPath,
    points: ArrayLike,
    boxes: Boxes | None = None,
    colors: ArrayLike | None = None,
    labels: Boxes | None = None,
    *,
    title: str | None = None,
) -> None:
    """Write (N, 3) points and their boxes as one offline page (.html) or as a picture (.png).

    `boxes` are predictions or labels; `labels` are drawn dashed beside them, for comparison. Up is
    `boxes.up`, or else z. `colors` is (N, 3) RGB. The title defaults to the file's name.
    """
    path = Path(path)
    writer = _WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: a view is a page or a picture; end its name with .html or .png")
    cloud = as_cloud(points, colors)
    if not len(cloud.points):
        raise InputError(f"{title or path}: there are no finite points to show; check the scan")
    scene = scan_scene(title or path.stem, cloud, boxes, labels)
    with atomic_write(path) as temporary:
        writer(temporary, scene)
