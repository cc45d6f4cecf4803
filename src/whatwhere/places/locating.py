"""The one pipeline: describe, search, verify, decide."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from whatwhere.geometry.poses import as_pose
from whatwhere.io.frames import Frame
from whatwhere.places.answers import Candidate, Fix
from whatwhere.places.contents import Contents
from whatwhere.places.objects import nearby
from whatwhere.places.search import search
from whatwhere.places.sequence import Track
from whatwhere.places.sketch import Sketch
from whatwhere.places.spots import agree, coincide, group, nearest, offset
from whatwhere.places.verification import Match, check, refine

SHORTLIST = 25
_SPOTS, _TRIES, _ALIKE = 6, 2, 10
_IMAGE_RIVAL, _SHAPE_RIVAL = 0.8, 0.7
"""Another spot with this share of the best one's strength makes the answer ambiguous."""
_TWIN = 1.15
"""So does geometry that registers this well elsewhere, however much better the best one is."""
_CONTENDER = 0.6
"""Beside a verified spot, another is refined only if it has this share of its evidence."""
_CHANCE = 0.7
"""Geometry that agrees less than this does so by chance."""
_DESCRIPTOR_WEIGHT, _TRACK_WEIGHT = 0.2, 0.4


@dataclass(frozen=True)
class Spot:
    match: Match
    """The refined one that stands for all that agree."""
    evidence: float
    image: float
    support: float
    """From earlier queries of a sequence."""


def locate(contents: Contents, frame: Frame, query: Sketch, rows: int, track: Track | None) -> Fix:
    """Look for a frame among the first `rows` places."""
    track = track or Track()
    vectors = contents.describer.describe(frame, query)
    ranking = search(contents.indices, vectors, query.reliability, rows, SHORTLIST)
    expected = [row for row in track.expected() if 0 <= row < rows and math.isfinite(ranking.scores[row])]
    shortlist = dict.fromkeys([*ranking.rows[:5], *expected, *ranking.rows])
    if not shortlist:
        track.update({})
        return Fix(False, reason="unknown" if query.reliability else "blank")

    lead = max(float(ranking.scores[row]) for row in shortlist)
    # Registration is far surer than a descriptor, which then only breaks ties.
    sway = 0.25 if query.reach else 1
    places: dict[int, Sketch] = {}
    matches: list[Match] = []
    for again in (False, True):
        fresh = {row: contents.sketch(row) for row in shortlist}
        places, matches = places | fresh, matches + check(query, fresh)
        likeness = {row: _DESCRIPTOR_WEIGHT * (float(ranking.scores[row]) - lead) for row in places}
        support = {row: track.support(row) for row in places}
        prior = {row: likeness[row] + _TRACK_WEIGHT * support[row] for row in places}
        matches = _ranked(matches, prior, sway)
        best, margin = _decide(query, _spots(query, matches, support, contents, rows), contents)
        if again or min(best.strength, margin) < 1 or best.shares_view:
            break
        # From another direction a descriptor can miss the right place and still find a twin of it.
        twins = _shaped_like(best.row, contents, rows)
        shortlist = dict.fromkeys(
            row for row in twins if row not in places and math.isfinite(ranking.scores[row])
        )
        if not shortlist:
            break

    evidence = _evidence(query, places, matches, refuted=best.strength < _CHANCE)
    track.update({row: value + sway * likeness[row] for row, value in evidence.items()})
    merits = {row: value + sway * prior[row] for row, value in evidence.items()}
    if best.strength >= _CHANCE:
        merits[best.row] = max(merits.values()) + 1e-3
    if "cloud" in contents.places[best.row].sensors and not query.scan:
        # The stored pose is the LiDAR's, and where the depth camera sits beside it is not known.
        best = replace(best, place_from_sensor=None)
    return _answer(contents, best, margin, merits)


def _ranked(matches: list[Match], prior: Mapping[int, float], sway: float) -> list[Match]:
    return sorted(matches, key=lambda match: match.evidence + sway * prior[match.row], reverse=True)


def _shaped_like(row: int, contents: Contents, rows: int) -> list[int]:
    vector = contents.indices["cloud"].get(row) if "cloud" in contents.indices else None
    if vector is None:
        return []
    return search(contents.indices, {"cloud": vector}, {"cloud": 1}, rows, _ALIKE).rows


def _spots(
    query: Sketch, matches: list[Match], support: Mapping[int, float], contents: Contents, rows: int
) -> list[Spot]:
    most = max(match.evidence for match in matches)
    contenders = [match for match in matches if match.evidence >= min(0.5 * most, most)]
    spots: list[Spot] = []
    for members in group(query, contenders, contents, _SPOTS):
        evidence = max(match.evidence for match in members)
        verified = [spot.evidence for spot in spots if spot.match.strength >= 1]
        if evidence >= _CONTENDER * max(verified) if verified else len(spots) < _TRIES or evidence >= 1:
            image = max(match.image for match in members)
            followed = max(support[match.row] for match in members)
            match = _represent(query, members, contents, rows)
            if match.strength < 1:
                by_image = [other for other in members if other.place_from_sensor is None]
                match = next((other for other in by_image if other.strength >= 1), match)
            spots.append(Spot(match, evidence, image, followed))
    return spots


def _represent(query: Sketch, members: list[Match], contents: Contents, rows: int) -> Match:
    """The verified match whose place was recorded nearest to the query, or else the strongest."""
    first = members[0]
    if first.place_from_sensor is None:
        return first
    good = [match for match in members if match.evidence >= 0.7 * first.evidence] or members
    lead = first if query.scan else max(good, key=lambda match: match.strength)
    near = nearest(query, lead, contents, rows)
    if contents.places[lead.row].world_from_sensor is None:
        near = min(good, key=lambda match: offset(query, match.place_from_sensor))
    near = refine(query, contents.sketch(near.row), near)
    if near.strength >= 1 or near.row == lead.row or max(lead.strength, lead.correlation) < _CHANCE:
        return near
    # The nearest place may have seen too little. It can still be named if it leads to the same pose.
    lead = refine(query, contents.sketch(lead.row), lead)
    if near.fit and lead.strength > near.strength and coincide(query, lead, near, contents):
        return replace(near, strength=lead.strength)
    return max(near, lead, key=lambda match: match.strength)


def _decide(query: Sketch, spots: list[Spot], contents: Contents) -> tuple[Match, float]:
    """The best match, and its margin over any other spot: below 1, that one could be right instead."""
    best = next((spot for spot in spots if spot.match.strength >= 1), spots[0])
    match, share = best.match, _IMAGE_RIVAL if best.match.place_from_sensor is None else _SHAPE_RIVAL
    strongest = 1e-6
    for spot in spots:
        followed = spot.support >= 0.02 * best.support - 1e-3
        if spot is not best and followed and not agree(query, match, spot.match, contents):
            # Two places of one shape are told apart by their images.
            both = match.fit and best.image >= _CHANCE and spot.image > 0
            both = both and match.shares_view and spot.match.shares_view
            looks = min(spot.image / best.image, 1) ** 2 if both else 1
            strongest = max(strongest, spot.match.strength * looks)
    return match, min(share * match.strength, _TWIN if match.fit else math.inf) / strongest


def _evidence(
    query: Sketch, places: Mapping[int, Sketch], matches: list[Match], refuted: bool
) -> dict[int, float]:
    """By row. When no scan registers, the general look of a place is the better guide."""
    evidence = dict.fromkeys(places, 0.0)
    scans = {row: place.scan for row, place in places.items() if place.scan}
    by_look = bool(refuted and query.scan and scans)
    for match in matches:
        evidence[match.row] = max(evidence[match.row], match.image if by_look else match.evidence)
    if by_look and query.scan:
        for row, resemblance in zip(scans, query.scan.resemblances(list(scans.values())), strict=True):
            evidence[row] += float(resemblance) * query.reliability["cloud"]
    return evidence


def _answer(contents: Contents, best: Match, margin: float, merits: Mapping[int, float]) -> Fix:
    ranked = sorted(merits, key=merits.__getitem__, reverse=True)
    candidates = tuple(
        Candidate(contents.places[row].name, _squash(2 ** (merits[row] - 1))) for row in ranked
    )
    sureness = max(min(best.strength, margin), 0)
    if sureness < 1:
        reason = "unknown" if best.strength < 1 else "ambiguous"
        return Fix(False, _squash(sureness**3), candidates, reason=reason)
    place = contents.places[best.row]
    pose = place.pose
    if place.world_from_sensor is not None and best.place_from_sensor is not None:
        pose = as_pose(place.world_from_sensor @ best.place_from_sensor)
    fix = Fix(True, _squash(sureness**3), candidates, place.name, pose, best.place_from_sensor, best.fit)
    if contents.objects is None or fix.world_from_sensor is None:
        return fix
    return replace(fix, objects=nearby(contents.objects, fix.world_from_sensor))


def _squash(odds: float) -> float:
    return float(odds / (1 + odds))
