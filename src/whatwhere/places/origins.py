"""Checking that a new recording's poses share the map's origin, by the places that it revisits."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose, difference, fit_rigid, transform
from whatwhere.io.frames import Recording, Shot
from whatwhere.places.answers import Fix
from whatwhere.places.contents import Contents
from whatwhere.progress import tracked

_PROBES, _NEAREST_PROBES = 60, 10
_GPS_ERROR = 5.0
_FIX = "Give poses in the map's frame, remove its poses.csv, or pass --trust-poses to keep them as they are."
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Revisit:
    """The same (N, 3) points on the sensor, as the map and as the recording place them."""

    in_map: np.ndarray
    in_recording: np.ndarray
    tolerance: float

    def agrees(self, map_from_recording: np.ndarray) -> bool:
        gaps = transform(map_from_recording, self.in_recording) - self.in_map
        return bool(np.linalg.norm(gaps, axis=1).max() <= self.tolerance)


def find_origin(
    contents: Contents, recording: Recording, locate: Callable[[Shot], tuple[Fix, float]]
) -> np.ndarray | None:
    """(4, 4) `map_from_recording`, or None if the poses can stay. `locate` also gives a frame's reach."""
    posed = [(shot, shot.pose) for shot in recording if shot.pose]
    stored = [place.pose for place in contents.places if place.pose]
    if not posed or not stored:
        return None
    gaps = KDTree([pose.position for pose in stored]).query([pose.position for _, pose in posed])[0]
    spread = np.linspace(0, len(posed) - 1, _PROBES).round().astype(int)
    revisits, missed = [], 0
    for probe in tracked(np.union1d(spread, np.argsort(gaps)[:_NEAREST_PROBES]), "Checking poses"):
        shot, pose = posed[probe]
        fix, reach = locate(shot)
        if fix.pose:
            revisits.append(_revisit(fix, fix.pose, pose, reach, contents.radius))
        elif fix.reason == "unknown":
            missed += gaps[probe] < (reach / 10 if reach else contents.radius / 3)
    if not revisits:
        if missed >= 3 or (missed and posed[0][1] == stored[0]):
            raise InputError(
                f"{recording.source}: its poses put it on places of the map that look different, "
                f"so it may have another origin. {_FIX}"
            )
        _log.warning(f"{recording.source}: revisits no place of the map, so its poses could not be checked")
        return None
    kept = sum(revisit.agrees(np.eye(4)) for revisit in revisits)
    if 2 * kept > len(revisits):
        return None
    motion = _align(revisits)
    if motion is None:
        raise InputError(
            f"{recording.source}: its poses disagree with the map at {len(revisits) - kept} of the "
            f"{len(revisits)} places that it revisits, and these do not settle one rigid motion. {_FIX}"
        )
    metres, degrees = difference(motion, np.eye(4))
    _log.warning(
        f"{recording.source}: its poses have another origin; moved them by {metres:.2f} m and {degrees:.1f}° "
        f"to fit {len(revisits)} revisited places"
    )
    return motion


def _revisit(fix: Fix, located: Pose, given: Pose, reach: float, radius: float) -> Revisit:
    in_map, in_recording = located.matrix, given.matrix
    if fix.place_from_sensor is None or in_map is None:
        aside = 0 if fix.place_from_sensor is None else np.linalg.norm(fix.place_from_sensor[:3, 3])
        return Revisit(np.array([located.position]), np.array([given.position]), 1.5 * radius + float(aside))
    if in_recording is None:
        return Revisit(np.array([located.position]), np.array([given.position]), max(reach / 8, _GPS_ERROR))
    axes = np.vstack([np.zeros(3), np.eye(3) * reach / 2])
    return Revisit(transform(in_map, axes), transform(in_recording, axes), reach / 8)


def _align(revisits: list[Revisit]) -> np.ndarray | None:
    """The motion that most revisits agree on, if they are enough and far enough apart to fix it."""
    samples = np.random.default_rng(0).integers(len(revisits), size=(100, 3))
    motions = [_fit([revisits[index] for index in sample]) for sample in samples]
    agreeing = max(([one for one in revisits if one.agrees(motion)] for motion in motions), key=len)
    if len(agreeing) < max(3, 0.7 * len(revisits)):
        return None
    extent = np.linalg.norm(np.ptp(np.concatenate([one.in_map for one in agreeing]), axis=0))
    return _fit(agreeing) if extent >= 4 * np.median([one.tolerance for one in agreeing]) else None


def _fit(revisits: list[Revisit]) -> np.ndarray:
    targets = np.concatenate([one.in_map for one in revisits])
    sources = np.concatenate([one.in_recording for one in revisits])
    sizes = np.linalg.svd(targets - targets.mean(axis=0), compute_uv=False) / np.sqrt(len(targets))
    if sizes[1] < revisits[0].tolerance:
        # A straight road leaves the roll about itself open, and both frames then most likely share z.
        lift = np.array([[0, 0, 1], [0, 0, -1]]) * sizes[0] * all(len(one.in_map) == 1 for one in revisits)
        targets, sources = (np.vstack([points, points.mean(axis=0) + lift]) for points in (targets, sources))
    return fit_rigid(targets, sources)
