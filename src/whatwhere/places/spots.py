"""Telling which matches mean the same spot, and which place lies nearest to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from whatwhere.geometry.poses import difference, invert
from whatwhere.places.contents import Contents
from whatwhere.places.sketch import Sketch
from whatwhere.places.verification import Match

_ORIGIN = np.eye(4)
_ALONG = 50
"""How many places before and after a match are looked at for a nearer one."""


def group(query: Sketch, matches: Sequence[Match], contents: Contents, count: int) -> list[list[Match]]:
    """The first `count` spots that the matches, best first, stand for."""
    groups: list[list[Match]] = []
    for match in matches:
        for members in groups:
            # Images give no pose to compare, so a run of neighbours is one spot however long it is.
            others = members[:1] if match.place_from_sensor is not None else members
            if any(agree(query, match, other, contents) for other in others):
                members.append(match)
                break
        else:
            if len(groups) < count:
                groups.append([match])
    return groups


def agree(query: Sketch, first: Match, second: Match, contents: Contents) -> bool:
    """Whether two matches put the sensor at the same spot, as far as the map's poses can tell."""
    one, other = contents.places[first.row], contents.places[second.row]
    mine, theirs = first.place_from_sensor, second.place_from_sensor
    if apart := _apart(first, second, contents):
        return apart[0] < query.reach / 5 and apart[1] < 20
    if one.pose and other.pose:
        leeway = sum(np.linalg.norm(motion[:3, 3]) for motion in (mine, theirs) if motion is not None)
        distance = float(np.linalg.norm(np.subtract(one.pose.position, other.pose.position)))
        return bool(distance <= leeway + contents.radius)
    return abs(first.row - second.row) <= 5 or _same_way(first.row, second.row, contents)


def coincide(query: Sketch, first: Match, second: Match, contents: Contents) -> bool:
    """Whether two refined matches give the same pose."""
    apart = _apart(first, second, contents)
    return apart is not None and apart[0] < query.reach / 20 and apart[1] < 4


def offset(query: Sketch, place_from_sensor: np.ndarray | None) -> float:
    """How far the sensor is from a place, in reaches. For a camera, turning away counts too."""
    if place_from_sensor is None:
        return np.inf
    distance, degrees = difference(place_from_sensor, _ORIGIN)
    return float(np.hypot(distance / query.reach, 0 if query.scan else degrees / 120))


def nearest(query: Sketch, match: Match, contents: Contents, rows: int) -> Match:
    """The match, carried over by the stored poses to the nearest place of its recording below `rows`."""
    start = contents.places[match.row]
    if match.place_from_sensor is None or start.world_from_sensor is None:
        return match
    world_from_sensor, sensor = (
        start.world_from_sensor @ match.place_from_sensor,
        "cloud" if query.scan else "depth",
    )
    limit, position = offset(query, match.place_from_sensor), tuple(world_from_sensor[:3, 3])
    best = match
    for row in range(max(match.row - _ALONG, 0), min(match.row + _ALONG + 1, rows)):
        place = contents.places[row]
        if (
            place is start
            or place.recording != start.recording
            or sensor not in place.sensors
            or not place.pose
        ):
            continue
        if (
            math.dist(place.pose.position, position) < limit * query.reach
            and place.world_from_sensor is not None
        ):
            motion = invert(place.world_from_sensor) @ world_from_sensor
            if (away := offset(query, motion)) < limit:
                limit, best = away, replace(match, row=row, place_from_sensor=motion, fit=None)
    return best


def _apart(first: Match, second: Match, contents: Contents) -> tuple[float, float] | None:
    """Metres and degrees between the poses that two matches give, if they can be compared."""
    one, other = contents.places[first.row], contents.places[second.row]
    here, there = (_ORIGIN, _ORIGIN) if one is other else (one.world_from_sensor, other.world_from_sensor)
    if here is None or there is None or first.place_from_sensor is None or second.place_from_sensor is None:
        return None
    return difference(here @ first.place_from_sensor, there @ second.place_from_sensor)


def _same_way(first: int, second: int, contents: Contents) -> bool:
    """Without poses, a revisit differs from a look-alike in that the way to it or from it is alike too."""
    for index in contents.indices.values():
        here, there = index.get(first), index.get(second)
        if here is None or there is None:
            continue
        for step in (-5, 5):
            ahead = index.get(first + step)
            rows = [
                row for row in range(second - 12, second + 13) if abs(row - second) < abs(row - first - step)
            ]
            around = [vector for row in rows if (vector := index.get(row)) is not None]
            if ahead is not None and around and np.max(np.array(around) @ ahead) >= 0.8 * (here @ there):
                return True
    return False
