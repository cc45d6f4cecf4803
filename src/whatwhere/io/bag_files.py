"""The containers of ROS messages: ROS 1 bags, ROS 2 bags, and MCAP files of either."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

from whatwhere.errors import InputError

TF = "tf2_msgs/msg/TFMessage"
_OLD_NAMES = {"tf/msg/tfMessage": TF}
Raw = Iterator[tuple[str, int, bytes]]


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(map(is_bag, path.iterdir()))
    return path.name.lower().endswith((".bag", ".mcap", ".db3", ".mcap.zstd", ".db3.zstd"))


class Bag:
    """Messages are decoded as the standard types. The definitions in the file are not used."""

    def __init__(self, path: Path) -> None:
        try:
            from mcap.reader import make_reader
            from rosbags import rosbag1, rosbag2
            from rosbags.typesys import Stores, get_types_from_msg, get_typestore
        except ImportError:
            raise InputError("reading bags needs an extra; run: pip install 'whatwhere[bags]'") from None

        self._lock, files = Lock(), ExitStack()
        weakref.finalize(self, files.close)
        suffix = "" if path.is_dir() else path.suffix.lower()
        self._reader: Any
        if suffix == ".mcap":
            self._reader = make_reader(files.enter_context(path.open("rb")))
        # rosbags reads MCAP only with the ROS 2 profile.
        self._foreign = suffix == ".mcap" and self._reader.get_header().profile != "ros2"
        if self._foreign:
            summary = self._reader.get_summary()
            if summary is None:
                raise InputError("it has no index; make one with `mcap recover`")
            channels = [one for one in summary.channels.values() if one.message_encoding in ("ros1", "cdr")]
            names = {one.topic: summary.schemas[one.schema_id].name for one in channels}
            ros1 = any(one.message_encoding == "ros1" for one in channels)
        else:
            ros1 = suffix == ".bag"
            self._reader = files.enter_context(rosbag1.Reader(path) if ros1 else rosbag2.Reader(path))
            names = {one.topic: one.msgtype for one in self._reader.connections}
        full = {topic: name.replace("/msg/", "/").replace("/", "/msg/") for topic, name in names.items()}
        self.types: dict[str, str] = {topic: _OLD_NAMES.get(name, name) for topic, name in full.items()}
        """By topic, in ROS 2's spelling."""
        store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
        if ros1:
            store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
        self._decode = store.deserialize_ros1 if ros1 else store.deserialize_cdr

    def messages(self, topics: Collection[str], time: int | None = None) -> Iterator[tuple[str, int, Any]]:
        """Each one's topic, the nanosecond of its logging, and itself; with `time`, only those then."""
        for topic, logged, data in (
            self._raw(topics, time, None if time is None else time + 1) if topics else ()
        ):
            yield topic, logged, self._decode(data, self.types[topic])

    def message(self, topic: str, logged: int, rank: int) -> Any:
        """`rank` counts the topic's earlier messages of the same nanosecond."""
        with self._lock:
            return next(islice(self.messages([topic], logged), rank, None))[2]

    def _raw(self, topics: Collection[str], start: int | None, stop: int | None) -> Raw:
        if self._foreign:
            records = self._reader.iter_messages(list(topics), starting_at=start, ending_before=stop)
            return ((channel.topic, one.log_time, one.data) for _, channel, one in records)
        connections = [one for one in self._reader.connections if one.topic in topics]
        return (
            (one.topic, time, data) for one, time, data in self._reader.messages(connections, start, stop)
        )
