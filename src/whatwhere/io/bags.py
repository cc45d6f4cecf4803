"""A ROS bag as a recording."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from whatwhere.geometry.poses import Pose, as_pose, rigid
from whatwhere.io.bag_files import Bag
from whatwhere.io.bag_poses import find_route, share_a_clock, times
from whatwhere.io.bag_topics import Stream, choose_sensors, is_optical, survey
from whatwhere.io.files import reading
from whatwhere.io.frames import Frame, Hints, Recording, Shot, as_frame
from whatwhere.io.images import as_depth
from whatwhere.io.ros_messages import to_pixels, to_points
from whatwhere.io.timing import pair_by_time

Address = tuple[str, int, int]
"""A message's topic, the nanosecond at which it was logged, and its rank among others logged then."""

_OPTICAL_FROM_UPRIGHT = rigid([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
_log = logging.getLogger(__name__)


def open_bag(path: Path, topics: Sequence[str], hints: Hints) -> Recording:
    """Frames are named by the time of their leading sensor, in seconds with nine decimals."""
    with reading(_main_file(path), "bag"):
        bag = Bag(path)
        named = [topic if topic in bag.types else f"/{topic.lstrip('/')}" for topic in topics]
        found = survey(bag, named)
        sensors = choose_sensors(path, found, named, hints.intrinsics is not None)
        lead = next(iter(sensors.values()))
        route = find_route(path, found.streams, lead, named)
        used = [*sensors.values(), *(route.timed if route else ())]
        _log.info(f"{path}: reading {', '.join(dict.fromkeys(stream.topic for stream in used))}")
        by_stamps = share_a_clock(used)
        if not by_stamps and len(used) > 1:
            _log.warning(f"{path}: their stamps come from different clocks, so the times of logging are used")
        orders = {kind: np.argsort(times(one, by_stamps), kind="stable") for kind, one in sensors.items()}
        clocks = {kind: times(one, by_stamps)[orders[kind]] for kind, one in sensors.items()}
        seconds = {kind: nanoseconds / 1e9 for kind, nanoseconds in clocks.items()}
        poses = route.poses(seconds[lead.kind], by_stamps) if route else [None] * len(lead.logged)
    if route and not any(poses):
        _log.warning(f"{path}: has no pose at the time of any frame")
    if "depth" in sensors:
        hints = hints.filled(lambda: found.intrinsics(sensors["depth"]))
    upright = lead.kind == "clouds" and is_optical(lead)
    addresses = {kind: _addresses(stream) for kind, stream in sensors.items()}
    shots, names = [], Counter[str]()
    for frame, time, pose in zip(pair_by_time(path, seconds), clocks[lead.kind].tolist(), poses, strict=True):
        names[name := f"{time // 10**9}.{time % 10**9:09}"] += 1
        parts = {kind: addresses[kind][orders[kind][index]] for kind, index in frame.items()}
        read = partial(_read, path, bag, parts, hints, upright)
        shots.append(
            Shot(name + f"-{names[name]}" * (names[name] > 1), read, _stood(pose) if upright else pose)
        )
    return Recording(path.resolve().name if path.is_dir() else path.stem, str(path), tuple(shots)).announced()


def _main_file(path: Path) -> Path:
    return path / "metadata.yaml" if path.is_dir() else path


def _addresses(stream: Stream) -> list[Address]:
    seen, addresses = Counter[int](), []
    for logged in stream.logged:
        addresses.append((stream.topic, logged, seen[logged]))
        seen[logged] += 1
    return addresses


def _stood(pose: Pose | None) -> Pose | None:
    matrix = pose.matrix if pose else None
    return pose if matrix is None else as_pose(matrix @ _OPTICAL_FROM_UPRIGHT)


def _read(path: Path, bag: Bag, parts: Mapping[str, Address], hints: Hints, upright: bool) -> Frame:
    """With `upright`, a camera's cloud is turned to have x forward and z up, as scans must."""
    with reading(_main_file(path), "bag"), np.errstate(all="ignore"):
        messages = {kind: bag.message(*address) for kind, address in parts.items()}
        image = to_pixels(messages["images"]) if "images" in parts else None
        cloud = to_points(messages["clouds"]) if "clouds" in parts else None
        depth = (
            as_depth(to_pixels(messages["depth"]), hints.depth_scale or 1000) if "depth" in parts else None
        )
        if cloud is not None and upright:
            cloud = cloud @ _OPTICAL_FROM_UPRIGHT[:3, :3]
        return as_frame(image, cloud, depth, hints.intrinsics)
