"""Evaluating the whole pipeline on drives through one area."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath
from whatwhere.io.recordings import open_recordings
from whatwhere.places.metrics import RANKS, PlaceScores, judge
from whatwhere.places.models import Model, Night
from whatwhere.places.placemap import PlaceMap
from whatwhere.view.plots import plot_place_scores, require_picture


def evaluate_places(
    data: StrPath,
    model: Model = None,
    *,
    near: float = 25,
    far: float | None = None,
    sequence: bool = False,
    night: Night = None,
    plot: StrPath | None = None,
    device: str | None = None,
) -> PlaceScores:
    """Map each recording of a folder in turn, and locate all the others in it.

    If one is called `map`, only that one is mapped. A place within `near` metres of a query is right, and
    one beyond `far` (by default twice as much) is wrong. `plot` is a picture to draw the curves into.
    """
    far = 2 * near if far is None else far
    if far < near:
        raise InputError(f"far is {far:g} and near is {near:g}; give a far that is at least as large")
    if plot is not None:
        require_picture(plot)
    drives = [
        replace(drive, shots=tuple(shot for shot in drive if shot.pose)) for drive in open_recordings(data)
    ]
    for drive in drives:
        if not drive.shots:
            raise InputError(f"{drive.source}: has no poses to score by; add a poses.csv")
    if len(drives) < 2:
        raise InputError(f"{data}: holds one recording; add another drive through the same area")
    outcomes = []
    for mapped in [drive for drive in drives if drive.name == "map"] or drives:
        with (
            TemporaryDirectory() as scratch,
            PlaceMap.build(mapped, Path(scratch, "map"), model=model, night=night, device=device) as places,
        ):
            poses = {place.name: place.pose for place in places.places if place.pose}
            for drive in (other for other in drives if other is not mapped):
                fixes = list(places.locate_recording(drive, sequence=sequence))
                if error := next((fix.error for fix in fixes if fix.error), None):
                    raise InputError(error)
                outcomes += judge(fixes, [shot.pose for shot in drive if shot.pose], poses, near, far)
    scores = PlaceScores(tuple(outcomes))
    if scores.recall(1) is None:
        raise InputError(f"{data}: no frame is within {near:g} m of another drive's; give poses in one frame")
    if plot is not None:
        recalls = [scores.recall(count) or 0 for count in range(1, RANKS + 1)]
        plot_place_scores(plot, Path(data).resolve().name, recalls, scores.trade_off(), scores.errors()[0])
    return scores
