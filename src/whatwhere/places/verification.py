"""Checking candidates against the query itself, and telling which of them mean the same spot.

Evidence is counted in strengths: 1 is the least that verifies a match.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from whatwhere.geometry.poses import difference
from whatwhere.places.contents import Contents
from whatwhere.places.patches import Pairs, match_patches
from whatwhere.places.registration import Fit
from whatwhere.places.sketch import Sketch

_PATCH_SCORE = 0.125
_CORRELATION, _SCAN_HOLD = 0.42, 0.3
_RELIEF_HOLD, _PAIRS_HELD, _CONFLICT = 0.3, 0.35, 0.12
_IMAGES_CHECKED, _RELIEFS_CHECKED = 12, 8
_TRUSTED = 0.5
_WORTH_REFINING = 0.55
_ORIGIN = np.eye(4)


@dataclass(frozen=True, eq=False)
class Match:
    """One guess at where the query is. A symmetric place gives several."""

    row: int
    evidence: float = 0.0
    """The sensors' strengths, averaged by their reliability. It ranks matches."""
    strength: float = 0.0
    """What verifies the match. A scan's counts only once it has been refined."""
    place_from_sensor: np.ndarray | None = None
    fit: Fit | None = None
    image: float = 0.0
    correlation: float = 0.0


def check(query: Sketch, places: Mapping[int, Sketch]) -> list[Match]:
    """At least one match for each place. The places come likeliest first, and get care in that order."""
    pairs: dict[int, Pairs] = {}
    if query.patches is not None:
        pictured = [(row, place.patches) for row, place in places.items() if place.patches is not None]
        pairs = {row: match_patches(query.patches, patches) for row, patches in pictured[:_IMAGES_CHECKED]}
    seen = query.reliability.get("image", 0.0)
    images = {
        row: found.score / _PATCH_SCORE * min(seen / _TRUSTED, places[row].reliability["image"] / _TRUSTED, 1)
        for row, found in pairs.items()
    }

    def weighed(row: int, sensor: str, shape: float) -> float:
        weight = query.reliability[sensor]
        return (weight * shape + seen * images.get(row, 0) / 2) / (weight + seen / 2)

    matches = []
    if query.scan is not None:
        scans = {row: place.scan for row, place in places.items() if place.scan is not None}
        for row, correlation, guess in query.scan.guesses(scans):
            shape = correlation / _CORRELATION
            matches.append(
                Match(row, weighed(row, "cloud", shape), 0, guess, None, images.get(row, 0), shape)
            )
    if query.relief is not None:
        reliefs = [(row, place.relief) for row, place in places.items() if place.relief is not None]
        for row, relief in [pair for pair in reliefs if not (query.scan and places[pair[0]].scan)][
            :_RELIEFS_CHECKED
        ]:
            motion, fit, held = query.relief.align(relief, pairs.get(row))
            shape = max(fit.hold / _RELIEF_HOLD, min(images.get(row, 0), held / _PAIRS_HELD))
            shape *= max(1 - (query.relief.conflict(relief, motion) / _CONFLICT) ** 2, 0)
            matches.append(Match(row, weighed(row, "depth", shape), shape, motion, fit, images.get(row, 0)))
    with_geometry = {match.row for match in matches}
    for row, place in places.items():
        # An image verifies alone only where geometry has no say: else geometry could have borne it out.
        alone = all(
            min(query.reliability.get(sensor, 0), place.reliability.get(sensor, 0)) < _TRUSTED
            for sensor in ("cloud", "depth")
        )
        if alone and row in images:
            matches.append(Match(row, images[row], images[row], image=images[row]))
        elif row not in with_geometry:
            matches.append(Match(row))
    return matches


def refine(query: Sketch, place: Sketch, match: Match) -> Match:
    """Register a scan's guess, which gives its strength. Any other match is complete already."""
    if query.scan is None or place.scan is None or match.place_from_sensor is None or match.fit is not None:
        return match
    if match.correlation < _WORTH_REFINING:
        return match
    motion, fit = query.scan.refine(place.scan, match.place_from_sensor)
    strength = float(np.sqrt(match.correlation * max(fit.hold, 0) / _SCAN_HOLD))
    # An image that verifies too makes up for a little.
    strength *= 1.2 if match.image >= 1 else 1
    return replace(match, strength=strength, place_from_sensor=motion, fit=fit)


def offset(query: Sketch, match: Match) -> float:
    """How far the sensor is from a match's place, in reaches. For a camera, turning away counts too."""
    if match.place_from_sensor is None:
        return np.inf
    distance, degrees = difference(match.place_from_sensor, _ORIGIN)
    return distance / _reach(query) + (0 if query.scan else degrees / 120)


def group(query: Sketch, matches: Sequence[Match], contents: Contents, count: int) -> list[list[Match]]:
    """The first `count` spots that the matches, best first, stand for."""
    groups: list[list[Match]] = []
    for match in matches:
        for members in groups:
            # Images give no pose to compare, so a run of neighbours is one spot however long it is.
            others = members[:1] if match.place_from_sensor is not None else members
            if any(_agree(query, match, other, contents) for other in others):
                members.append(match)
                break
        else:
            if len(groups) < count:
                groups.append([match])
    return groups


def _reach(query: Sketch) -> float:
    shape = query.scan or query.relief
    return shape.reach if shape else 0.0


def _agree(query: Sketch, first: Match, second: Match, contents: Contents) -> bool:
    one, other = contents.places[first.row], contents.places[second.row]
    mine, theirs, near = first.place_from_sensor, second.place_from_sensor, _reach(query) / 5
    if mine is not None and theirs is not None:
        here, there = (place.pose and place.pose.matrix for place in (one, other))
        if first.row == second.row:
            here = there = _ORIGIN
        if here is not None and there is not None:
            distance, degrees = difference(here @ mine, there @ theirs)
            return distance < near and degrees < 20
    if one.recording == other.recording and abs(first.row - second.row) <= 1:
        if not (one.pose and other.pose):
            return True
    if one.pose and other.pose:
        leeway = sum(np.linalg.norm(motion[:3, 3]) for motion in (mine, theirs) if motion is not None)
        distance = float(np.linalg.norm(np.subtract(one.pose.position, other.pose.position)))
        return bool(distance <= leeway + contents.radius)
    return abs(first.row - second.row) <= 5 or _same_way(first.row, second.row, contents)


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
