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
    output: Path | None = None,
    form: Format = "json",
    **options: Any,
) -> Iterator[tuple[Path, Boxes | InputError]]:
    """Each scan with its boxes or its error, so that a bad one costs the others nothing.

    Each result is first written to `output`: a folder or, for one scan, a .json or .csv file. Under torchrun,
    each process takes its share.
    """
    scans = list({scan.resolve(): scan for scan in scans}.values())
    targets = _targets(scans, output, form) if output else {}
    if targets and form == "labelcloud":
        register_classes(targets[scans[0]].parent, detector.classes)

    def detect_file(scan: Path) -> Boxes | InputError:
        try:
            if target := targets.get(scan):
                require_replaceable(target)
            boxes = detector(scan, **options)
            if target and form == "labelcloud":
                write_labelcloud(target, boxes, scan)
            elif target:
                write_boxes(target, boxes)
        except InputError as error:
            return error
        return boxes

    jobs = share(scans)
    # Large scans take turns, for memory's sake; their tiles keep the cores busy.
    small = all(scan.stat().st_size < _SMALL_BYTES for scan in scans if scan.is_file())
    results = map_on_cores(detect_file, jobs) if small else map(detect_file, jobs)
    yield from zip(tracked(jobs, "Detecting"), results, strict=True)


def _targets(scans: Sequence[Path], output: Path, form: Format) -> dict[Path, Path]:
    suffix, named = ".csv" if form == "csv" else ".json", output.suffix.lower()
    if named not in (".json", ".csv") or output.is_dir():
        return {scan: output / (name + suffix) for scan, name in zip(scans, result_names(scans), strict=True)}
    if len(scans) > 1:
        raise InputError(f"{output}: one file holds the boxes of one scan. Give -o a folder.")
    if form != "json" and named != suffix:
        raise InputError(f"{output}: --format {form} writes a {suffix} file. Change the name or the format.")
    return dict.fromkeys(scans, output)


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
