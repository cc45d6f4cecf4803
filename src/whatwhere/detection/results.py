"""Detecting in many scans, and writing each one's boxes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from whatwhere.detection.detector import Detector
from whatwhere.errors import InputError
from whatwhere.geometry import Boxes
from whatwhere.io import require_replaceable, write_boxes
from whatwhere.io.box_files import write_labelcloud
from whatwhere.io.label_tools import register_classes
from whatwhere.progress import tracked
from whatwhere.weights.processes import share
from whatwhere.weights.threads import map_on_cores

Format = Literal["json", "csv", "labelcloud"]

_SMALL_BYTES = 10_000_000


def detect_files(
    detector: Detector,
    scans: Sequence[Path],
    folder: Path | None = None,
    form: Format = "json",
    **options: Any,
) -> Iterator[tuple[Path, Boxes | InputError]]:
    """Each scan with its boxes or its error, so that a bad one costs the others nothing.

    With a `folder`, each result is written there first. Under torchrun, each process takes its share.
    """
    scans = list({scan.resolve(): scan for scan in scans}.values())
    if folder and form == "labelcloud":
        register_classes(folder, detector.classes)

    def detect_file(job: tuple[Path, str]) -> Boxes | InputError:
        scan, name = job
        try:
            target = folder / f"{name}.{'csv' if form == 'csv' else 'json'}" if folder else None
            if target:
                require_replaceable(target)
            boxes = detector(scan, **options)
            if target and form == "labelcloud":
                write_labelcloud(target, boxes, scan)
            elif target:
                write_boxes(target, boxes)
        except InputError as error:
            return error
        return boxes

    jobs = share(list(zip(scans, result_names(scans), strict=True)))
    # Large scans take turns, for memory's sake; their tiles keep the cores busy.
    small = all(scan.stat().st_size < _SMALL_BYTES for scan in scans if scan.is_file())
    results = map_on_cores(detect_file, jobs) if small else map(detect_file, jobs)
    for (scan, _), result in zip(tracked(jobs, "Detecting"), results, strict=True):
        yield scan, result


def result_names(scans: Sequence[Path]) -> list[str]:
    """File names without suffix. Those that clash get their folders in front, or keep their suffixes."""
    paths = [scan.absolute() for scan in scans]
    names = [path.stem for path in paths]
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        uses = Counter(name.casefold() for name in names)
        stems = Counter(str(path.with_suffix("")).casefold() for path in paths)
        for k, path in enumerate(paths):
            if uses[names[k].casefold()] > 1:
                twin = stems[str(path.with_suffix("")).casefold()] > 1
                folders = path.parent.parts[1:][::-1][: depth - twin][::-1]
                names[k] = "_".join((*folders, path.name if twin else path.stem))
    uses = Counter(name.casefold() for name in names)
    return [name if uses[name.casefold()] == 1 else f"{name}_{k}" for k, name in enumerate(names)]
