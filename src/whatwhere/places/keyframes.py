"""Thinning a long recording to the frames that show something new."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.places.patches import unit
from whatwhere.places.scans import thin_scan
from whatwhere.places.sketch import sketch_frame
from whatwhere.progress import tracked

LONG = 250
_STEPS_PER_REACH = 12
_CAMERA_REACH = 24.0
"""In metres: the most that is assumed where no sensor measures how far things are."""
_TURN = 15
"""In degrees. It brings new things into a camera's view, and not into a LiDAR's."""
_SAME_VIEW = 0.6
_log = logging.getLogger(__name__)


def keyframes(recording: Recording, distance: float | None) -> Recording:
    """A frame every `distance` metres, and those without a pose whenever their view has changed.

    By default the distance follows from how far the sensor sees, and a recording is thinned only if it is
    long and that at least halves it. A distance of 0 keeps every frame.
    """
    if distance is not None and not distance >= 0:
        raise InputError(f"the keyframe distance is {distance}; give metres, or 0 to keep every frame")
    if distance == 0 or (distance is None and len(recording) <= LONG):
        return recording
    frames = [shot.read() for shot in recording.shots[:: len(recording) // 5 + 1]]
    turn = _TURN if any(frame.image is not None or frame.depth is not None for frame in frames) else np.inf
    step = distance or _reach(recording, frames) / _STEPS_PER_REACH
    kept = tuple(_chosen(recording, step, turn))
    if distance is None and 2 * len(kept) > len(recording):
        return recording
    rule = f"every {step:.2g} m" if any(shot.pose for shot in kept) else "whenever the view changes"
    _log.info(
        f"{recording.source}: keeping {len(kept)} of its {len(recording)} frames, one {rule}; "
        "--keyframe-distance 0 keeps all"
    )
    return replace(recording, shots=kept)


def _reach(recording: Recording, frames: list[Frame]) -> float:
    reaches = [sketch_frame(frame, sensors=("cloud", "depth")).reach for frame in frames]
    if any(reaches):
        return float(np.median([reach for reach in reaches if reach]))
    positions = [shot.pose.position for shot in recording if shot.pose] or [(0, 0, 0)]
    return min(float(np.linalg.norm(np.ptp(positions, axis=0))) / 2, _CAMERA_REACH)


def _chosen(recording: Recording, step: float, turn: float) -> Iterator[Shot]:
    pose, view, cell = None, None, 0.0
    for shot in tracked(recording.shots, "Choosing keyframes"):
        if shot.pose:
            if pose is None or _left(pose, shot.pose, step, turn):
                pose = shot.pose
                yield shot
            continue
        try:
            frame = shot.read()
        except InputError:
            yield shot  # Mapping reports it, and goes on.
            continue
        if frame.cloud is not None and (scan := thin_scan(frame.cloud)):
            cell = cell or scan.reach / _STEPS_PER_REACH
            now = unit(scan.overhead(cell).spectrum.view(np.float32).ravel())
        else:
            now = _glance(frame.depth if frame.image is None else frame.image[..., 1])
        if view is None or view.shape != now.shape or (now.any() and view @ now < _SAME_VIEW):
            view = now
            yield shot


def _left(keyframe: Pose, pose: Pose, step: float, turn: float) -> bool:
    cosine = abs(np.dot(keyframe.rotation, pose.rotation)) if keyframe.rotation and pose.rotation else 1
    distance = np.linalg.norm(np.subtract(keyframe.position, pose.position))
    return bool(distance > step or 2 * np.degrees(np.arccos(min(cosine, 1))) > turn)


def _glance(picture: np.ndarray | None) -> np.ndarray:
    """A unit vector of its coarse edges: the sky and the road look the same for miles."""
    if picture is None:
        return np.zeros(1)
    small = np.asarray(Image.fromarray(picture).resize((32, 24), Image.Resampling.BOX), np.float32)
    return unit((small - ndimage.gaussian_filter(small, 3)).ravel())
