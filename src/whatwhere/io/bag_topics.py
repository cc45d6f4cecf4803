"""Which of a bag's topics make up its frames."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.bag_files import TF, Bag
from whatwhere.io.ros_messages import (
    CAMERA_INFO,
    CLOUD,
    IMAGES,
    ODOMETRY,
    POSES,
    encoding_of,
    frame_of,
    pose_row,
    stamp,
    to_intrinsics,
)

KINDS = ("clouds", "depth", "images")
_WORLDS = ("map", "odom", "world", "earth")
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Stream:
    """The messages of one topic, or of one link of tf, without their payloads."""

    topic: str
    kind: str
    """One of `KINDS`, "poses" or "tf"."""
    frame: str
    """The sensor's; for poses, the one that they are given in."""
    child: str = ""
    """What poses are the poses of, where the messages say."""
    encoding: str = ""
    logged: list[int] = field(default_factory=list)
    stamps: list[int] = field(default_factory=list)
    rows: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def lag(self) -> float:
        """The usual seconds from measuring to logging; NaN if the stamps were not filled in."""
        filled = len(set(self.stamps)) > len(self.stamps) / 2 and any(self.stamps)
        return (
            float(np.median(np.subtract(self.logged, self.stamps, dtype=float))) / 1e9 if filled else np.nan
        )


@dataclass(frozen=True)
class Survey:
    streams: list[Stream]
    cameras: dict[str, tuple[str, np.ndarray | None]]
    """The frame and the matrix of each camera_info topic."""

    def intrinsics(self, depth: Stream) -> np.ndarray | None:
        """From the camera_info in the topic's namespace, else from one of the same frame."""
        beside = [
            own
            for topic, own in self.cameras.items()
            if depth.topic.startswith(topic.removesuffix("camera_info"))
        ]
        cameras = [own for own in (*beside, *self.cameras.values()) if own[0] == depth.frame] + beside
        return next((matrix for _, matrix in cameras if matrix is not None), None)


def survey(bag: Bag, named: Sequence[str]) -> Survey:
    """One pass over the bag. If sensors or poses are named, the others of their kind are passed over."""
    usable = {
        topic: kind for topic, kind in bag.types.items() if kind in (CLOUD, *IMAGES, *POSES, TF, CAMERA_INFO)
    }
    if unknown := [topic for topic in named if topic not in usable]:
        raise InputError(f"it has no usable topic {unknown[0]!r}; choose --topic among {_listed(usable)}")
    for types in ((CLOUD, *IMAGES), POSES):
        if any(usable[topic] in types for topic in named):
            usable = {topic: kind for topic, kind in usable.items() if kind not in types or topic in named}
    streams: dict[tuple[str, str], Stream] = {}
    cameras = {}
    for topic, logged, message in bag.messages(usable):
        if usable[topic] == CAMERA_INFO:
            if topic not in cameras:
                cameras[topic] = frame_of(message.header.frame_id), to_intrinsics(message)
            continue
        for part in message.transforms if usable[topic] == TF else [message]:
            key = topic, frame_of(part.child_frame_id) if usable[topic] == TF else ""
            stream = streams.get(key) or streams.setdefault(key, _start(topic, usable[topic], part))
            stream.logged.append(logged)
            stream.stamps.append(stamp(part))
            if stream.kind == "tf":
                stream.rows.append(pose_row(part.transform.translation, part.transform.rotation))
            elif stream.kind == "poses":
                pose = getattr(part.pose, "pose", part.pose)
                stream.rows.append(pose_row(pose.position, pose.orientation))
    if not any(stream.kind in KINDS for stream in streams.values()):
        raise InputError(
            f"it has no PointCloud2, Image or CompressedImage messages, only {_listed(bag.types)}"
        )
    return Survey(list(streams.values()), cameras)


def choose_sensors(
    source: object, found: Survey, named: Sequence[str], has_matrix: bool
) -> dict[str, Stream]:
    """One stream of each kind, geometry first. A kind that is unclear is left out if another one is clear."""
    worlds = {*_WORLDS, *(stream.frame for stream in found.streams if stream.kind == "poses")}
    topics, chosen = [stream.topic for stream in found.streams], dict[str, Stream]()
    has_depth = any(stream.kind == "depth" for stream in found.streams)
    preferences: tuple[Callable[[Stream], bool], ...] = (
        lambda stream: stream.frame not in worlds,
        lambda stream: stream.topic.rpartition("/")[0] not in topics,  # Else it is a compressed copy.
        lambda stream: not stream.encoding.startswith(("mono", "8uc1")),
        lambda stream: (
            any(word in stream.topic for word in ("aligned", "registered")) and stream.kind == "depth"
        ),
    )
    for kind in KINDS:
        streams = [stream for stream in found.streams if stream.kind == kind]
        asked = any(stream.topic in named for stream in streams)
        if not asked:
            # A depth camera's cloud only repeats its depth image.
            streams = [one for one in streams if not (kind == "clouds" and has_depth and is_optical(one))]
            for prefers in preferences:
                streams = list(filter(prefers, streams)) or streams
        if not streams:
            continue
        names = ", ".join(one.topic for one in streams)
        if len(streams) > 1:
            problem = f"has {kind} in {names}; name each sensor to use with --topic"
        elif kind == "depth" and not has_matrix and found.intrinsics(streams[0]) is None:
            problem = f"has no camera_info for the depth in {names}; pass --intrinsics"
        elif kind == "clouds" and streams[0].frame in worlds:
            problem = f"has {names} in the world frame {streams[0].frame}; name a --topic in the sensor's own"
        else:
            chosen[kind] = streams[0]
            continue
        if asked or not chosen:
            raise InputError(f"it {problem}")
        _log.warning(f"{source}: its {kind} are left out, since it {problem}")
    return chosen


def is_optical(stream: Stream) -> bool:
    """REP 103 names the frames that have z forward so."""
    return stream.frame.endswith(("_optical", "_optical_frame"))


def _start(topic: str, kind: str, message: Any) -> Stream:
    frame = frame_of(message.header.frame_id)
    if kind == CLOUD:
        return Stream(topic, "clouds", frame)
    if kind in IMAGES:
        encoding = encoding_of(message)
        is_depth = encoding in ("16uc1", "32fc1") or (
            encoding in ("mono16", "png") and "depth" in topic.lower()
        )
        return Stream(topic, "depth" if is_depth else "images", frame, encoding=encoding)
    child = frame_of(message.child_frame_id) if kind in (TF, ODOMETRY) else ""
    return Stream(topic, "tf" if kind == TF else "poses", frame, child)


def _listed(types: Mapping[str, str]) -> str:
    names = [f"{topic} ({kind.rpartition('/')[2]})" for topic, kind in sorted(types.items())]
    return ", ".join(names[:20] + ["..."] * (len(names) > 20)) or "no topics"
