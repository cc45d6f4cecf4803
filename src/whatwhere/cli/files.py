"""The commands that look at files: `info` and `view`."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import whatwhere as ww
from whatwhere.errors import InputError

Facts = dict[str, Any]


def info(
    file: Annotated[Path, typer.Argument(help="A cloud, a mesh, a box file, a model or a map.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what a file holds."""
    from whatwhere.io.map_files import is_map

    describe = _describe_map if is_map(file) else _DESCRIBERS.get(file.suffix.lower(), _describe_cloud)
    print_facts(describe(file), as_json)


def print_facts(facts: Facts, as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            print(f"{name:<{width}}  {_readable(value)}")


def view(
    scan: Annotated[Path, typer.Argument(metavar="FILE", help="A cloud, a mesh or a map.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="PAGE.html or PICTURE.png.")],
    boxes: Annotated[
        Path | None,
        typer.Option(
            help="A box file. Labels beside the scan are then drawn dashed.", show_default="SCAN.json"
        ),
    ] = None,
    answers: Annotated[Path | None, typer.Option(help="With a map: a file that `locate` wrote.")] = None,
    queries: Annotated[
        Path | None, typer.Option(help="With answers: their recording, to show it beside the matches.")
    ] = None,
    up: Annotated[
        str | None, typer.Option(help="Of a scan: x, y, z, -x, -y or -z.", show_default="inferred")
    ] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Of a scan: hide boxes below this.")] = 0,
) -> None:
    """Draw a scan and its boxes, or a map and its answers, as an offline page or a picture."""
    from whatwhere.io.map_files import is_map

    if scan.suffix.lower() == ".jsonl":
        raise InputError(f"{scan}: answers are drawn on their map; run `whatwhere view MAP --answers {scan}`")
    if queries and not answers:
        raise InputError(f"{queries}: queries are shown with their answers; add --answers FILE.jsonl")
    if answers or is_map(scan) or scan.suffix.lower() == ".map":
        if boxes or up or min_score:
            raise InputError(f"{scan}: --boxes, --up and --min-score are for scans; leave them out")
        with ww.PlaceMap.open(scan) as places:
            places.view(output, answers or (), queries)
    else:
        _view_scan(scan, output, boxes, up, min_score)
    typer.echo(f"Wrote {output}", err=True)


def _view_scan(scan: Path, output: Path, boxes: Path | None, up: str | None, min_score: float) -> None:
    from whatwhere.io import holds_predictions, read_boxes, read_cloud
    from whatwhere.view import view_scan

    cloud = read_cloud(scan)
    shown = None if boxes is None else read_boxes(boxes)
    labels = None
    beside = scan.with_suffix(".json")
    if beside.is_file() and not (boxes and (boxes.samefile(beside) or holds_predictions(beside))):
        try:
            labels = read_boxes(beside)
        except InputError as error:  # Scanning apps keep their own JSON under that name.
            typer.echo(f"Not drawn: {error}", err=True)
    if shown is None:
        shown, labels = labels, None
    view_scan(output, cloud.points, shown, cloud.colors, labels, title=scan.name, up=up, min_score=min_score)


def _describe_cloud(path: Path) -> Facts:
    from whatwhere.io import read_cloud

    cloud = read_cloud(path)
    facts: Facts = {"points": len(cloud.points), "min": None, "max": None, "size": None}
    if len(cloud.points):
        low, high = cloud.points.min(axis=0).astype(float), cloud.points.max(axis=0).astype(float)
        facts |= {"min": low.tolist(), "max": high.tolist(), "size": (high - low).tolist()}
    return facts | {"colors": cloud.colors is not None}


def _describe_boxes(path: Path) -> Facts:
    from whatwhere.io import holds_predictions, read_boxes

    boxes = read_boxes(path)
    return {
        "boxes": len(boxes),
        "predictions": holds_predictions(path),
        "classes": dict(Counter(box.label for box in boxes).most_common()),
        "aligned": boxes.aligned,
        "units": boxes.units,
        "up": boxes.up,
        "floor": boxes.floor,
    }


def _describe_model(path: Path) -> Facts:
    from whatwhere.weights import open_model

    model = open_model(path)
    facts = {"kind": model.kind, **model.description}
    settings = facts.pop("settings", {})
    return facts | settings


def _describe_map(path: Path) -> Facts:
    with ww.PlaceMap.open(path) as places:
        return places.info()


_DESCRIBERS: dict[str, Callable[[Path], Facts]] = {
    ".json": _describe_boxes,
    ".safetensors": _describe_model,
    ".map": _describe_map,
}
"""By suffix. Any other file is taken for a cloud."""


def _readable(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{round(value, 4):.12g}"
        case list() | tuple():
            return "  ".join(map(_readable, value))
        case dict():
            return ", ".join(f"{name} {_readable(item)}" for name, item in value.items()) or "none"
    return str(value)
