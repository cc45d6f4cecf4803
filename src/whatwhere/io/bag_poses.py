"""Where a bag's sensor was: from tf, or from a topic of poses and the sensor's mounting."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose, as_pose, invert
from whatwhere.io.bag_topics import Stream
from whatwhere.io.timing import Trajectory

_SAME_CLOCK = 2.0
"""In seconds: streams whose lags differ by more have their stamps from different clocks."""
_log = logging.getLogger(__name__)


class Route:
    """The links from the world to the sensor, each with whether it is walked from parent to child."""

    def __init__(self, links: Sequence[tuple[Stream, bool]], oriented: bool = True) -> None:
        self.links, self.oriented = links, oriented

    @property
    def timed(self) -> list[Stream]:
        return [link for link, _ in self.links if len(set(link.rows)) > 1 or link.kind == "poses"]

    def poses(self, seconds: np.ndarray, by_stamps: bool) -> list[Pose | None]:
        steps = [
            (
                Trajectory(times(link, by_stamps) / 1e9, np.array(link.rows), lasting=link.kind == "tf"),
                forward,
            )
            for link, forward in self.links
        ]
        return [self._at(time, steps) for time in seconds]

    def _at(self, time: float, steps: Sequence[tuple[Trajectory, bool]]) -> Pose | None:
        world_from_sensor = np.eye(4)
        for trajectory, forward in steps:
            if (step := trajectory.at(time)) is None:
                return None
            world_from_sensor = world_from_sensor @ (step if forward else invert(step))
        return as_pose(world_from_sensor if self.oriented else world_from_sensor[:3, 3])


def find_route(
    source: object, streams: Sequence[Stream], sensor: Stream, named: Sequence[str]
) -> Route | None:
    """A named topic of poses comes first, then tf, then the only topic of poses that there is."""
    tree = {stream.child: stream for stream in streams if stream.kind == "tf"}
    topics, chain = [stream for stream in streams if stream.kind == "poses"], _ancestry(tree, sensor.frame)
    moves = any(len({row[:3] for row in link.rows}) > 1 for link in chain)
    if moves and not any(stream.topic in named for stream in topics):
        return Route([(link, True) for link in chain])
    if not topics:
        return None
    if len(topics) > 1:
        raise InputError(f"it has poses in {', '.join(one.topic for one in topics)}; name one with --topic")
    (moving,) = topics
    body = moving.child or ("base_link" if any(link.frame == "base_link" for link in chain) else "")
    if body == sensor.frame or (not body and sensor.kind == "clouds"):
        return Route([(moving, True)])
    other = _ancestry(tree, body)
    if body and (other[0].frame if other else body) == (chain[0].frame if chain else sensor.frame):
        up, down = (
            [link for link in one if link not in two] for one, two in ((other, chain), (chain, other))
        )
        return Route(
            [(moving, True), *((link, False) for link in up[::-1]), *((link, True) for link in down)]
        )
    _log.warning(
        f"{source}: no tf says how {sensor.frame!r} is mounted on what {moving.topic} follows, "
        "so its frames get positions but no orientations; record /tf_static too"
    )
    return Route([(moving, True)], oriented=False)


def share_a_clock(streams: Sequence[Stream]) -> bool:
    """Whether their stamps can be compared. A LiDAR often counts from when it was switched on."""
    return bool(np.ptp([stream.lag for stream in streams]) <= _SAME_CLOCK)


def times(stream: Stream, by_stamps: bool) -> np.ndarray:
    """In nanoseconds."""
    return np.array(stream.stamps if by_stamps else stream.logged)


def _ancestry(tree: dict[str, Stream], frame: str) -> list[Stream]:
    """The links from the root of the tree down to a frame."""
    chain: list[Stream] = []
    while link := tree.get(frame):
        if link in chain:
            raise InputError(f"its tf has a loop through {frame!r}; record it again with one parent a frame")
        chain.insert(0, link)
        frame = link.frame
    return chain
