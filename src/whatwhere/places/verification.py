"""Checking candidates against the query itself.

Evidence is counted in strengths: 1 is the least that verifies a match.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from whatwhere.geometry.poses import difference
from whatwhere.places.patches import Pairs, match_patches
from whatwhere.places.registration import Fit
from whatwhere.places.reliefs import Relief
from whatwhere.places.sketch import Sketch

_PATCH_SCORE = 0.125
_CORRELATION, _SCAN_HOLD, _SCAN_OVERLAP, _SCAN_CONFLICT = 0.45, 0.2, 0.3, 0.14
_RELIEF_HOLD, _RELIEF_OVERLAP, _PAIRS_HELD, _RELIEF_CONFLICT = 0.16, 0.5, 0.3, 0.08
_IMAGES_CHECKED, _RELIEFS_CHECKED = 12, 6
_TRUSTED = 0.5
_WORTH_REFINING = 0.62
_UNMOVED, _TURNED_DEGREES = np.eye(4), 60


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
    """None until the motion has been refined."""
    image: float = 0.0
    correlation: float = 0.0

    @property
    def shares_view(self) -> bool:
        """False if it has the sensor turned so far that the two images say nothing for or against it."""
        motion = self.place_from_sensor
        return motion is None or difference(motion, _UNMOVED)[1] < _TURNED_DEGREES


def check(query: Sketch, places: Mapping[int, Sketch]) -> list[Match]:
    """At least one match for each place. The places come likeliest first, and get care in that order."""
    pairs = {row: _pairs(query, place) for row, place in islice(places.items(), _IMAGES_CHECKED)}
    images = {row: _image_strength(query, places[row], found) for row, found in pairs.items() if found}
    matches = [*_scan_matches(query, places, images), *_relief_matches(query, places, pairs)]
    with_geometry = {match.row for match in matches}
    for row, place in places.items():
        # An image verifies alone only where geometry has no say: else geometry could have borne it out.
        if row in images and max(_trust(query, place, sensor) for sensor in ("cloud", "depth")) < 1:
            matches.append(Match(row, images[row], images[row], image=images[row]))
        elif row not in with_geometry:
            matches.append(Match(row))
    return matches


def refine(query: Sketch, place: Sketch, match: Match) -> Match:
    """Register a guessed motion, which gives the match its strength."""
    guess = match.place_from_sensor
    if guess is None or match.fit is not None:
        return match
    if query.scan and place.scan and match.correlation >= _WORTH_REFINING:
        motion, fit = query.scan.refine(place.scan, guess)
        strength = float(np.sqrt(match.correlation * max(fit.hold, 0) / _SCAN_HOLD))
        strength *= min(fit.overlap / _SCAN_OVERLAP, 1)
        strength /= 1 + (query.scan.conflict(place.scan, motion) / _SCAN_CONFLICT) ** 4
        # An image that verifies too makes up for a little.
        strength *= 1.2 if match.image >= 1 and match.shares_view else 1
        return replace(match, strength=strength, place_from_sensor=motion, fit=fit)
    if query.relief and place.relief and not match.correlation:
        motion, fit = query.relief.refine(place.relief, guess)
        strength = _relief_strength(query.relief, place.relief, motion, fit, 0)
        return replace(match, strength=strength, place_from_sensor=motion, fit=fit)
    return replace(match, strength=0)


def _pairs(query: Sketch, place: Sketch) -> Pairs | None:
    if query.patches is None or place.patches is None:
        return None
    return match_patches(query.patches, place.patches)


def _trust(query: Sketch, place: Sketch, sensor: str) -> float:
    return min(query.reliability.get(sensor, 0), place.reliability.get(sensor, 0), _TRUSTED) / _TRUSTED


def _image_strength(query: Sketch, place: Sketch, pairs: Pairs | None) -> float:
    """Featureless images pair up by position alone, so an unreliable one counts for less."""
    return pairs.score / _PATCH_SCORE * _trust(query, place, "image") if pairs else 0.0


def _evidence(query: Sketch, sensor: str, shape: float, image: float) -> float:
    weights = query.reliability[sensor], query.reliability.get("image", 0) / 2
    return (weights[0] * shape + weights[1] * image) / sum(weights)


def _scan_matches(
    query: Sketch, places: Mapping[int, Sketch], images: Mapping[int, float]
) -> Iterator[Match]:
    if query.scan:
        scans = {row: place.scan for row, place in places.items() if place.scan}
        for row, correlation, guess in query.scan.guesses(scans):
            shape, image = correlation / _CORRELATION, images.get(row, 0.0)
            match = Match(row, shape, 0, guess, None, image, shape)
            weighed = "image" in query.reliability and match.shares_view
            yield replace(match, evidence=_evidence(query, "cloud", shape, image)) if weighed else match


def _relief_matches(
    query: Sketch, places: Mapping[int, Sketch], pairs: Mapping[int, Pairs | None]
) -> Iterator[Match]:
    """The first few places, and the others too for as long as none is verified."""
    checked, verified = 0, False
    for row, place in places.items():
        if not (query.relief and place.relief) or (query.scan and place.scan):
            continue
        paired = pairs.get(row) or _pairs(query, place)
        image = _image_strength(query, place, paired)
        motion, fit, held = query.relief.align(place.relief, paired)
        shape = _relief_strength(query.relief, place.relief, motion, fit, min(image, held / _PAIRS_HELD))
        yield Match(row, _evidence(query, "depth", shape, image), shape, motion, fit, image)
        checked, verified = checked + 1, verified or shape >= 1
        if verified and checked >= _RELIEFS_CHECKED:
            return


def _relief_strength(query: Relief, place: Relief, motion: np.ndarray, fit: Fit, texture: float) -> float:
    """Shape or texture must hold the pose, and neither camera may see through what the other saw."""
    shape = min(fit.hold / _RELIEF_HOLD, 2 * fit.overlap / _RELIEF_OVERLAP - 1)
    return max(shape, texture, 0) / (1 + (query.conflict(place, motion) / _RELIEF_CONFLICT) ** 3)
