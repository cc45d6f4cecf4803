"""The one pipeline: describe, search, verify, decide."""

from __future__ import annotations

from collections.abc import Callable

from whatwhere.geometry.poses import as_pose
from whatwhere.io.frames import Frame
from whatwhere.places.answers import Candidate, Fix
from whatwhere.places.contents import Contents
from whatwhere.places.search import search
from whatwhere.places.sequence import Track
from whatwhere.places.sketch import Sketch
from whatwhere.places.verification import Match, check, group, offset, refine

SHORTLIST = 25
_SPOTS = 3
_RIVAL = 0.8
"""Another spot with this share of the best one's evidence makes the answer ambiguous."""
_CHANCE = 0.7
"""Evidence below this arises by chance, and says less about a place than its descriptor does."""
_DESCRIPTOR_WEIGHT, _TRACK_WEIGHT = 0.2, 0.4


def locate(contents: Contents, frame: Frame, query: Sketch, rows: int, track: Track | None) -> Fix:
    """Look for a frame among the first `rows` places."""
    vectors = contents.describer.describe(frame, query)
    ranking = search(contents.indices, vectors, query.reliability, rows, SHORTLIST)
    expected = (
        [row for row in track.expected() if 0 <= row < rows and ranking.scores[row] > -9] if track else []
    )
    shortlist = dict.fromkeys([*ranking.rows[:5], *expected, *ranking.rows])
    if not shortlist:
        if track:
            track.update({})
        return Fix(False, reason="unknown" if query.reliability else "blank")
    matches = check(query, {row: contents.sketch(row) for row in shortlist})
    support = {row: track.support(row) if track else 0.0 for row in shortlist}
    lead = max(float(ranking.scores[row]) for row in shortlist)

    def likelihood(match: Match) -> float:
        floor = _CHANCE if query.scan else 0
        return max(match.evidence, floor) + _DESCRIPTOR_WEIGHT * (float(ranking.scores[match.row]) - lead)

    def merit(match: Match) -> tuple[float, float]:
        return likelihood(match) + _TRACK_WEIGHT * support[match.row], match.evidence

    matches.sort(key=merit, reverse=True)
    best, margin = _decide(query, matches, contents, support.__getitem__)
    if track:
        track.update({match.row: likelihood(match) for match in reversed(matches)})

    merits = {match.row: merit(match)[0] for match in reversed(matches)}
    if best.strength >= 1:
        merits[best.row] = max(merits.values()) + 1e-3
    ranked = sorted(merits, key=merits.__getitem__, reverse=True)
    candidates = tuple(
        Candidate(contents.places[row].name, _squash(2 ** (merits[row] - 1))) for row in ranked
    )
    confidence = _squash(min(best.strength, margin) ** 3)
    if min(best.strength, margin) < 1:
        return Fix(False, confidence, candidates, reason="unknown" if best.strength < 1 else "ambiguous")
    place = contents.places[best.row]
    pose, world_from_place = place.pose, place.pose.matrix if place.pose else None
    if world_from_place is not None and best.place_from_sensor is not None:
        pose = as_pose(world_from_place @ best.place_from_sensor)
    return Fix(True, confidence, candidates, place.name, pose, best.place_from_sensor, best.fit)


def _decide(
    query: Sketch, matches: list[Match], contents: Contents, support: Callable[[int], float]
) -> tuple[Match, float]:
    """The best match, and its margin over any other spot: below 1, that other spot could be the right one."""
    most = max(match.evidence for match in matches)
    contenders = [match for match in matches if match.evidence >= 0.5 * most]
    spots: list[tuple[Match, float, float]] = []
    for members in group(query, contenders, contents, _SPOTS):
        evidence = max(match.evidence for match in members)
        if any(match.strength >= 1 and evidence < _RIVAL * other for match, other, _ in spots):
            continue
        spots.append((_represent(query, members, contents), evidence, max(support(m.row) for m in members)))
    best, evidence, followed = next((spot for spot in spots if spot[0].strength >= 1), spots[0])
    rivals = [
        other
        for match, other, also_followed in spots
        if match is not best
        and match.strength >= _RIVAL * min(best.strength, 1.25)
        and also_followed >= 0.02 * followed - 1e-3
        and len(group(query, [best, match], contents, 2)) == 2
    ]
    return best, _RIVAL * evidence / max([*rivals, 0.4 * evidence, 1e-6])


def _represent(query: Sketch, members: list[Match], contents: Contents) -> Match:
    """Of one spot's good matches, the verified one that was recorded nearest to the query."""
    first = members[0]
    good = [match for match in members if match.evidence >= 0.7 * first.evidence]
    tried = []
    for match in dict.fromkeys([min(good, key=lambda match: offset(query, match)), first]):
        tried.append(refine(query, contents.sketch(match.row), match))
        if tried[-1].strength >= 1:
            return tried[-1]
    # Among equals by images alone, the first is the likeliest and a weaker one must not stand in for it.
    others = [match for match in good if match.fit is not None or first.place_from_sensor is not None]
    return max([*tried, *others], key=lambda match: match.strength)


def _squash(odds: float) -> float:
    return float(odds / (1 + odds))
