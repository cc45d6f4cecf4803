"""Raw RobotCar runs: push-broom scans and INS poses, joined into submaps."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from whatwhere.errors import InputError
from whatwhere.geometry.poses import as_pose, invert, rigid, transform
from whatwhere.io.files import GET_AGAIN, reading
from whatwhere.io.frames import Recording, Shot
from whatwhere.places.datasets.camera import Submap, pair_images, timed_files
from whatwhere.places.datasets.logs import read_log

LENGTH = 20.0
"""Metres that a submap covers."""
_STEP, _TURN = 0.025, math.radians(30)
"""A scan is kept once the car has moved or turned by this much."""
_PAUSE = 1_000_000
"""Microseconds without a scan or a pose that break a submap."""
_CAR_PARK = slice(5000, -1000)
# RobotCar's world is north, east, down, and its sensors look along x with y right and z down.
_EAST_UP_FROM_NORTH_DOWN = rigid([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
_INS_FROM_SENSOR = np.diag([1.0, -1, -1, 1])

log = logging.getLogger(__name__)


def find_runs(root: Path) -> list[Path]:
    return sorted(folder.parent for folder in root.glob("*/lms_front") if folder.is_dir())


def open_run(run: Path, training: bool, images: Path | None = None) -> Recording:
    """Submaps every 10 m for training, else every 20 m, each with the image nearest to its first scan.

    A cloud is in metres, x forward, y left and z up, around the INS halfway along. Poses are in easting,
    northing and height.
    """
    sensor_from_laser = invert(_mounting(run, "ins") @ _INS_FROM_SENSOR) @ _mounting(run, "lms_front")
    files = timed_files(run / "lms_front", (".bin",))
    # A whole run starts and ends in a car park, where the INS is lost. A short sample has none.
    scanned = np.array(list(files), np.int64)[_CAR_PARK if len(files) > 20_000 else slice(None)]
    times, world_from_sensor = _locate(run / "gps" / "ins.csv", scanned)
    kept = list(_moving(world_from_sensor))
    times, world_from_sensor = times[kept], world_from_sensor[kept]
    spans = list(_spans(times, world_from_sensor[:, :2, 3], LENGTH / 2 if training else LENGTH))
    if not spans:
        raise InputError(f"{run}: has no {LENGTH:g} m of unbroken scans with poses. Download more of it.")
    starts, shots = times[[span.start for span in spans]], []
    for span, start, image in zip(spans, starts, pair_images(run, images, starts), strict=True):
        poses = world_from_sensor[span]
        middle = poses[np.linalg.norm(poses[:, :2, 3] - poses[[0, -1], :2, 3].mean(axis=0), axis=1).argmin()]
        motions = invert(middle) @ poses @ sensor_from_laser
        read = Submap(partial(_read, [files[time] for time in times[span]], motions), image)
        shots.append(Shot(str(start), read, as_pose(middle)))
    return Recording(run.name, str(run), tuple(shots))


def _mounting(run: Path, sensor: str) -> np.ndarray:
    """The vehicle's frame from the sensor's, as x, y, z, roll, pitch and yaw in the SDK's file."""
    path = run.parent / "extrinsics" / f"{sensor}.txt"
    if not path.exists():
        raise InputError(f"{path}: is missing. Copy the RobotCar SDK's folder extrinsics beside the runs.")
    with reading(path, "extrinsics") as file:
        x, y, z, *angles = map(float, file.read_text(encoding="utf-8-sig").split())
        return rigid(Rotation.from_euler("xyz", angles).as_matrix(), (x, y, z))


def _locate(path: Path, scanned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times that the INS covers, and the (N, 4, 4) `world_from_sensor` interpolated for them."""
    logged, rows = read_log(path, "northing", "easting", "down", "roll", "pitch", "yaw")
    logged, first = np.unique(logged, return_index=True)
    rows, after = rows[first], np.searchsorted(logged, scanned, "right")
    covered = np.diff(logged, prepend=-np.inf, append=np.inf)[after] <= _PAUSE
    if not covered.any():
        raise InputError(f"{path}: covers none of the run's scans. Check that both are of the same run.")
    if covered.mean() < 0.99:
        log.warning(
            f"{path}: has no pose for {np.sum(~covered)} of {len(scanned)} scans, which are left out."
        )
    known, wanted = logged - logged[0], scanned[covered] - logged[0]
    poses = np.tile(np.eye(4), (len(wanted), 1, 1))
    poses[:, :3, :3] = Slerp(known, Rotation.from_euler("xyz", rows[:, 3:]))(wanted).as_matrix()
    poses[:, :3, 3] = np.column_stack([np.interp(wanted, known, axis) for axis in rows[:, :3].T])
    return scanned[covered], _EAST_UP_FROM_NORTH_DOWN @ poses @ _INS_FROM_SENSOR


def _moving(poses: np.ndarray) -> Iterator[int]:
    last, places = 0, poses[:, :2, 3].tolist()
    yield last
    for number, place in enumerate(places):
        if math.dist(place, places[last]) >= _STEP or np.vdot(
            poses[number, :3, :3], poses[last, :3, :3]
        ) <= 1 + 2 * math.cos(_TURN):
            yield (last := number)


def _spans(times: np.ndarray, places: np.ndarray, every: float) -> Iterator[slice]:
    start, following, points = 0, 0, places.tolist()
    paused, end = np.diff(times, prepend=times[0]) > _PAUSE, 0
    while (end := end + 1) < len(points):
        distance = math.dist(points[start], points[end])
        if paused[end]:
            start = following = end
            continue
        if following == start and distance >= every:
            following = end
        if distance >= LENGTH:
            yield slice(start, end)
            start = end = following


def _read(scans: Sequence[Path], sensor_from_laser: np.ndarray) -> np.ndarray:
    parts = []
    for path, motion in zip(scans, sensor_from_laser, strict=True):
        values = np.fromfile(path, "<f8")
        if len(values) % 3:
            raise InputError(f"{path}: is cut off inside a row of x, y and reflectance; {GET_AGAIN}")
        parts.append(transform(motion, values.reshape(-1, 3) * (1, 1, 0)))
    points = np.concatenate(parts)
    return points[np.isfinite(points).all(axis=1)]
