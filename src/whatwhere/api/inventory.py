"""Keeping a list of objects current as recordings pass by them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from whatwhere.api.fusion import Fusion, Unfit, fuse
from whatwhere.detection.detector import Detector
from whatwhere.detection.frames import Frame
from whatwhere.detection.selection import SAME_OBJECT, padded
from whatwhere.errors import InputError
from whatwhere.geometry import Box, Boxes, box_iou
from whatwhere.geometry.poses import rigid
from whatwhere.geometry.surfaces import frame_with_up
from whatwhere.io.frames import Shot

_LOOKS = 4
_PROBES = np.array(list(product((-0.375, -0.125, 0.125, 0.375), repeat=3)))
_WELL_SEEN = 0.75
"""The share of a box that must have been in view for a recording to overrule it."""
_STILL_THERE = 0.4
"""A known object needs only this part of the score that a new one needs."""


def take_stock(known: Sequence[Box], shots: Sequence[Shot], detector: Detector) -> Boxes:
    """The objects in the world's frame after shots with poses in it, given those that were `known` before.

    A known object stays unless it is found again, or its place was in full view and it is not there.
    """
    probes = [box.center + _PROBES * box.size @ box.axes.T for box in known]
    fusion = survey(shots, detector, np.reshape(probes, (-1, 3)))
    confident = detector.network.settings.min_score
    found = _detect(fusion, detector, _STILL_THERE * confident)
    frame = Frame(fusion.points[0], frame_with_up(np.array(found.up)), 1.0)
    old, new = padded(frame.upright(known)), padded(frame.upright(found))
    old_volume, new_volume = old[:, 3:6].prod(axis=1)[:, None], new[:, 3:6].prod(axis=1)
    iou = box_iou(old, new)
    # A partial view gives a box inside the whole one, so the overlap is measured against the smaller.
    inside = iou / (1 + iou) * (old_volume + new_volume) / np.minimum(old_volume, new_volume)
    alike = np.array([[one.label == other.label for other in found] for one in known], bool).reshape(
        iou.shape
    )
    same = np.where(alike, inside > 0.4, iou > SAME_OBJECT)
    sure = np.array([(box.score or 0) >= confident for box in found], bool)

    well_seen = fusion.seen.reshape(len(known), len(_PROBES)).mean(axis=1) >= _WELL_SEEN
    as_complete = well_seen[:, None] | (new_volume >= 0.9 * old_volume)
    replaced = (same & sure & as_complete).any(axis=1)
    gone = well_seen & ~(same & alike).any(axis=1)
    kept = ~(replaced | gone) | np.array([box.label not in detector.classes for box in known], bool)
    added = sure & ~same[kept].any(axis=0)
    boxes = [box for box, keep in zip([*known, *found], [*kept, *added], strict=True) if keep]
    return replace(found, boxes=tuple(sorted(boxes, key=lambda box: -(box.score or 1))))


def survey(shots: Sequence[Shot], detector: Detector, probes: np.ndarray = _PROBES[:0]) -> Fusion:
    """Fuse the shots, if they are of use to the detector."""
    fusion = fuse(shots, probes)
    if fusion.outdoors and detector.network.settings.indoors:
        raise Unfit("much of what it sees is over 15 m away, and the detector knows only rooms")
    return fusion


def _detect(fusion: Fusion, detector: Detector, min_score: float) -> Boxes:
    detect = partial(detector, min_score=min_score, units="m", looks=_LOOKS)
    if not detector.network.settings.indoors:
        return detect(fusion.points)
    # A map's frame may be any camera's. Turned as the sensors were held, z is a good first guess at up.
    world_from_held = frame_with_up(fusion.up).T
    try:
        found = detect(fusion.points @ world_from_held)
    except InputError:  # Too little of a room to say more than the sensors do.
        found = detect(fusion.points @ world_from_held, up="z")
    boxes = tuple(box.moved(rigid(world_from_held)) for box in found)
    return replace(found, boxes=boxes, up=tuple((world_from_held @ np.array(found.up)).tolist()))
