"""Adding places to a map, and fitting its describer again as it grows."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from whatwhere.geometry.blas import serial_blas
from whatwhere.geometry.poses import Pose
from whatwhere.io.frames import Frame, Recording
from whatwhere.places.contents import Contents
from whatwhere.places.describer import FittedDescriber
from whatwhere.places.sketch import Sketch
from whatwhere.places.store import encode
from whatwhere.progress import tracked

_SAMPLE = 200
_SETTLED = 2048
"""Beyond this many places, adding a frame no longer pauses to fit again. Adding a recording still does."""


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    frame: Frame
    sketch: Sketch
    pose: Pose | None


@contextmanager
def writing(contents: Contents) -> Iterator[None]:
    """A transaction that starts from the file's present state, and leaves no trace in memory if it fails."""
    try:
        with contents.store.transaction(write=True):
            contents.refresh()
            yield
    except BaseException:
        contents.forget()
        raise


@serial_blas()
def add_places(contents: Contents, recording: int, prefix: str, entries: Sequence[Entry]) -> list[str]:
    """Store all of them or none, and return their names in the map."""
    store, names = contents.store, []
    with writing(contents):
        for entry in entries:
            name, copy = entry.name, 1
            while store.row(name) is not None:
                name = f"{prefix}/{entry.name}" if copy == 1 else f"{prefix}-{copy}/{entry.name}"
                copy += 1
            row = store.add_place(name, recording, entry.name, entry.sketch, entry.pose)
            store.set_vectors(encode(row, contents.describer.describe(entry.frame, entry.sketch)))
            names.append(name)
        refit(contents, growth=2, up_to=_SETTLED)
    return names


def refit(contents: Contents, growth: float, up_to: float = np.inf) -> None:
    """Fit the describer and describe every place anew, if a sensor's places have grown by this factor."""
    store = contents.store
    with writing(contents):
        describer, fitted = contents.describer, store.fact("fitted_on", {})
        stale = any(
            count >= growth * fitted.get(sensor, 0) and fitted.get(sensor, 0) < up_to
            for sensor, count in contents.sensors.items()
        )
        if not stale or not isinstance(describer, FittedDescriber):
            return
        sample: set[int] = set()
        for sensor in contents.sensors:
            rows = [row for row, place in enumerate(contents.places) if sensor in place.sensors]
            sample.update(rows[:: len(rows) // _SAMPLE + 1])
        describer = describer.fitted([store.sketch(row) for row in sorted(sample)])
        everything = range(len(contents.places))
        # Described first and written at once, because writing much locks readers out.
        encoded = [
            vector
            for row in (tracked(everything, "Indexing") if up_to == np.inf else everything)
            for vector in encode(row, describer.describe(Frame(), store.sketch(row)))
        ]
        store.set_vectors(encoded)
        store.set_model("describer", describer.kind, describer.to_bytes())
        store.set_fact("fitted_on", contents.sensors)
        contents.revise("vectors")
        contents.refresh()


def fingerprint(recording: Recording) -> str:
    """Tells a recording that is being resumed, or has grown, from another one with the same frame names."""
    digest = hashlib.sha256(bytes(Path(recording.source).resolve()))
    for shot in recording.shots[:1]:
        for array in vars(shot.read()).values():
            digest.update(b"" if array is None else array.tobytes())
    return digest.hexdigest()
