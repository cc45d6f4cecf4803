"""Whether a network and a set of drives go together, found out before the slow part."""

from __future__ import annotations

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath
from whatwhere.places.datasets import Drives
from whatwhere.places.picnet.settings import Settings

_SAMPLED = 12


def sensors_of(drives: Drives) -> set[str]:
    """Those of PIC-Net's two that a sample of the frames has."""
    shots = [shot for drive in drives.recordings for shot in drive]
    frames = (shot.read() for shot in shots[:: len(shots) // _SAMPLED + 1])
    return {sensor for frame in frames for sensor in ("image", "cloud") if getattr(frame, sensor) is not None}


def require_fit(settings: Settings, drives: Drives, source: StrPath, every_sensor: bool) -> None:
    if drives.prepared and settings.preparation.metric and "cloud" in settings.sensors:
        raise InputError(
            f"{source}: its submaps have lost their scale, which this model needs. "
            "Train with --set metric=false."
        )
    present = sensors_of(drives)
    missing = [sensor for sensor in settings.sensors if sensor not in present]
    if len(missing) == len(settings.sensors):
        raise InputError(
            f"{source}: has no {' or '.join(missing)} for this model. Give other data or another model."
        )
    if missing and every_sensor:
        elsewhere = "Give their folder with --images" if drives.flat else "Add them"
        raise InputError(f"{source}: has no {missing[0]}s. {elsewhere}, or --set {missing[0]}=none.")
