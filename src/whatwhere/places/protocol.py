"""Evaluating a describer by the Oxford protocol, on Oxford or on any drives with poses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Frame, Shot
from whatwhere.places.datasets import Drives, open_drives
from whatwhere.places.default import DefaultDescriber
from whatwhere.places.models import load_preprocessor
from whatwhere.places.retrieval import Described, RetrievalScores, score_retrieval
from whatwhere.places.sketch import Sketch, sketch_frame
from whatwhere.progress import tracked
from whatwhere.view.plots import require_picture
from whatwhere.view.recognition import plot_recall_curves
from whatwhere.weights.processes import gather, rank

_FITTED_ON = 200


def evaluate_retrieval(
    data: StrPath,
    model: str | Path | None = None,
    *,
    near: float = 25,
    night: str | Path | None = None,
    images: StrPath | None = None,
    plot: StrPath | None = None,
    device: str | None = None,
) -> RetrievalScores:
    """Look each drive's frames up in each of the others, by their descriptors alone.

    On Oxford's layouts only the frames in the test squares are queries. `night` is a model that turns night
    images into day first, and `plot` a picture to draw the recall curves into.
    """
    if plot is not None:
        require_picture(plot)
    drives = open_drives(data, False, images)
    if len(drives.recordings) < 2:
        raise InputError(f"{data}: holds one recording. Add another drive through the same area.")
    if model in (None, DefaultDescriber.kind):
        described = list(_by_default(drives, night, device))
    else:
        described = _by_model(drives, data, str(model), night, device)
    if not any(vectors for vectors, _ in described):
        raise InputError(f"{data}: all its frames are blank or empty. Check the files.")
    scores = score_retrieval(drives, described, near)
    if not scores.pairs:
        raise InputError(
            f"{data}: no frame is within {near:g} m of another drive's. Give poses in one frame."
        )
    if plot is not None and rank() == 0:
        plot_recall_curves(plot, Path(data).resolve().name, scores.curves())
    return scores


def _by_model(
    drives: Drives, data: StrPath, name: str, night: str | Path | None, device: str | None
) -> list[Described]:
    from whatwhere.places.night.translator import NightToDay
    from whatwhere.places.picnet.cache import in_batches
    from whatwhere.places.picnet.describer import PICNetDescriber
    from whatwhere.places.picnet.suitability import require_fit

    model = PICNetDescriber.load(name, device)
    model.night = NightToDay.load(night, device) if night else model.night
    require_fit(model.settings, drives, data, every_sensor=False)
    batches = in_batches(
        drives, lambda shot: model.prepare(shot.read(), prepared=drives.prepared), "Describing"
    )
    return gather([(vectors, {}) for batch in batches for vectors in model.describe_all(batch)])


def _by_default(drives: Drives, night: str | Path | None, device: str | None) -> Iterator[Described]:
    """Its vocabulary is fitted on the first drive, without the poses."""
    translate = load_preprocessor(night, device)

    def sketch(shot: Shot) -> Sketch:
        frame = shot.read()
        if translate and frame.image is not None:
            frame = replace(frame, image=translate(frame.image))
        return sketch_frame(frame, device)

    shots, first = [shot for drive in drives.recordings for shot in drive], len(drives.recordings[0])
    sample = {row: sketch(shots[row]) for row in tracked(range(0, first, first // _FITTED_ON + 1), "Fitting")}
    describer = DefaultDescriber().fitted(list(sample.values()))
    for row, shot in enumerate(tracked(shots, "Describing")):
        one = sample.pop(row, None) or sketch(shot)
        yield describer.describe(Frame(), one), one.reliability
