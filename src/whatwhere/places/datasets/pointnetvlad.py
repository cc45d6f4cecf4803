"""The PointNetVLAD benchmark's folders of prepared submaps."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.poses import as_pose
from whatwhere.io.files import GET_AGAIN, reading
from whatwhere.io.frames import Recording, Shot
from whatwhere.places.datasets.camera import Submap, pair_images
from whatwhere.places.datasets.logs import read_log

_POINTS = 4096


def find_runs(root: Path) -> list[Path]:
    return sorted({table.parent for table in root.glob("*/pointcloud_locations_20m*.csv")})


def open_run(run: Path, training: bool, images: Path | None = None) -> Recording:
    """Submaps every 10 m for training, else every 20 m. Positions are easting, northing and 0."""
    kind = "20m_10overlap" if training else "20m"
    times, places = read_log(run / f"pointcloud_locations_{kind}.csv", "easting", "northing")
    clouds = run / f"pointcloud_{kind}"
    shots = (
        Shot(str(time), Submap(partial(_read, clouds / f"{time}.bin"), image), as_pose([*at, 0]))
        for time, at, image in zip(times, places, pair_images(run, images, times), strict=True)
    )
    return Recording(run.name, str(run), tuple(shots))


def _read(cloud: Path) -> np.ndarray:
    with reading(cloud, "submap") as file:
        points = np.fromfile(file, "<f8")
        if len(points) != 3 * _POINTS or not np.isfinite(points).all():
            raise InputError(f"it does not hold {_POINTS:,} finite points of three float64; {GET_AGAIN}")
    # The files have x back, y left and z up: a mirror image of the frame that our recordings use.
    return points.reshape(-1, 3) * (-1, 1, 1)
