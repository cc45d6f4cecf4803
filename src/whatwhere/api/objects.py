"""Maps that hold objects."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from whatwhere.api.fusion import Unfit
from whatwhere.api.inventory import survey, take_stock
from whatwhere.detection.detector import Detector
from whatwhere.errors import InputError, naming
from whatwhere.geometry import Boxes
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Recording
from whatwhere.io.recordings import Source, open_recording
from whatwhere.places.placemap import PlaceMap

_TRIED_FRAMES = 8

log = logging.getLogger(__name__)


def map_with_objects(
    recording: Source, path: StrPath | None = None, *, detector: str | Path = "rooms", **options: Any
) -> PlaceMap:
    """`PlaceMap.build`, with its options, and then `update_objects`. An unfit recording is refused first."""
    recording, model = open_recording(recording), Detector.load(detector, options.get("device"))
    if cause := _unfit(recording, model):
        raise InputError(f"{recording.source}: {cause}; leave out --objects")
    places = PlaceMap.build(recording, path, **options)
    _update(places, recording, model)
    return places


def update_objects(
    places: PlaceMap, recording: Source, *, detector: str | Path = "rooms", device: str | None = None
) -> Boxes | None:
    """Bring a map's objects up to date with a recording that was added to it, and return them.

    Objects that the recording does not see stay as they are, and so do all if it has no geometry.
    """
    return _update(places, open_recording(recording), Detector.load(detector, device))


def _update(places: PlaceMap, recording: Recording, model: Detector) -> Boxes | None:
    poses = places.poses_of(recording)
    shots = tuple(replace(shot, pose=poses[shot.name]) for shot in recording if shot.name in poses)
    if not shots and any(shot.pose for shot in recording):
        raise InputError(f"{recording.source}: the map does not have this recording; add it first")
    if cause := _unfit(replace(recording, shots=shots), model):
        log.warning(f"{recording.source}: the objects stay as they were, because {cause}")
    else:
        with naming(recording.source):
            places.set_objects(take_stock(places.objects or (), shots, model))
    return places.objects


def _unfit(recording: Recording, detector: Detector) -> str | None:
    posed = [shot for shot in recording if shot.pose and shot.pose.rotation]
    try:
        survey(posed[:: len(posed) // _TRIED_FRAMES + 1], detector)
    except Unfit as error:
        return str(error)
    return None
