"""Pictures and offline pages of scans, boxes and maps."""

from pathlib import Path

from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Boxes
from whatwhere.io import as_cloud, atomic_write
from whatwhere.io.files import StrPath
from whatwhere.view.page import write_page
from whatwhere.view.picture import write_picture
from whatwhere.view.scene import is_page, scan_scene

__all__ = ["view_scan"]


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
    writer = write_page if is_page(path) else write_picture
    cloud = as_cloud(points, colors)
    if not len(cloud.points):
        raise InputError(f"{title or path}: there are no finite points to show; check the scan")
    scene = scan_scene(title or path.stem, cloud, boxes, labels)
    with atomic_write(path) as temporary:
        writer(temporary, scene)
