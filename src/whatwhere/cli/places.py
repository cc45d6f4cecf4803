"""The commands that locate frames in a map, and evaluate that."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import whatwhere as ww
from whatwhere.cli import options
from whatwhere.cli.picnet import Images, Night, print_retrieval
from whatwhere.errors import InputError

if TYPE_CHECKING:
    from whatwhere.places.answers import Fix

Map = Annotated[Path, typer.Argument(metavar="MAP", help="A map file.")]
Model = Annotated[
    str | None, typer.Option(help=options.MODEL_HELP, show_default="the describer that needs no training")
]
Sequence = Annotated[
    bool, typer.Option("--sequence", help="The frames are consecutive: use earlier ones too.")
]
Topics = Annotated[
    list[str] | None,
    typer.Option("--topic", help="A bag's topic to read. Repeat it for others.", show_default="those found"),
]
Intrinsics = Annotated[
    Path | None,
    typer.Option(help="A text file with the depth camera's 3×3 matrix.", show_default="the recording's own"),
]
DepthScale = Annotated[
    float | None,
    typer.Option(help="What an integer depth image stores for one metre.", show_default="as its format says"),
]


def locate(
    path: Map,
    queries: Annotated[list[Path], typer.Argument(help="A recording, or image and cloud files.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="FILE.jsonl, one answer a line.")
    ] = None,
    sequence: Sequence = False,
    topics: Topics = None,
    intrinsics: Intrinsics = None,
    depth_scale: DepthScale = None,
    device: options.Device = None,
) -> None:
    """Say where each frame was taken, or that the map does not have its place."""
    from whatwhere.places.answers import write_answers

    if output and output.exists() and output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{output}: exists and would be replaced by the answers; name a .jsonl file")
    found: list[bool] = []
    errors: set[str] = set()

    def noted(fixes: Iterable["Fix"]) -> Iterator["Fix"]:
        for fix in fixes:
            if fix.error and fix.error not in errors:
                typer.echo(f"whatwhere: {fix.error}", err=True)
                errors.add(fix.error)
            found.append(fix.found)
            yield fix

    with ww.PlaceMap.open(path, device=device) as places:
        frames = ww.open_recording(
            queries, topics=topics or (), intrinsics=intrinsics, depth_scale=depth_scale
        )
        fixes = noted(places.locate_recording(frames, sequence=sequence))
        if output:
            write_answers(output, fixes)
        else:
            print_fixes(fixes, objects=places.objects is not None)
    if not errors or any(found):
        typer.echo(f"Found {sum(found)} of {len(found)}", err=True)
    raise typer.Exit(int(bool(errors)))


def evaluate(
    data: Annotated[
        Path, typer.Argument(help="A folder of recordings with poses in one frame, or an Oxford layout.")
    ],
    model: Model = None,
    night: Night = None,
    protocol: Annotated[
        Literal["locate", "benchmark"] | None,
        typer.Option(
            help="locate scores verified answers; benchmark scores descriptors alone, as on Oxford.",
            show_default="benchmark on Oxford's layouts, else locate",
        ),
    ] = None,
    images: Images = None,
    near: Annotated[float, typer.Option(min=0, help="Metres within which a place is the right one.")] = 25,
    far: Annotated[
        float | None,
        typer.Option(min=0, help="Metres beyond which it is wrong.", show_default="twice --near"),
    ] = None,
    sequence: Sequence = False,
    plot: Annotated[Path | None, typer.Option("--plot", "-o", help="PICTURE.png for the curves.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    device: options.Device = None,
) -> None:
    """Map each recording, locate the others in it, and print recall, precision and pose errors."""
    from whatwhere.places.datasets import is_oxford

    common: dict[str, Any] = {"near": near, "night": night, "plot": plot, "device": device}
    if protocol == "benchmark" or (protocol is None and is_oxford(data)):
        if sequence or far is not None:
            raise InputError("--sequence and --far have no part in the benchmark protocol; leave them out")
        print_retrieval(ww.evaluate_retrieval(data, model, images=images, **common), as_json)
        return
    if images or is_oxford(data):
        raise InputError(f"{data}: Oxford's layouts and --images need --protocol benchmark")
    scores = ww.evaluate_places(data, model, far=far, sequence=sequence, **common)
    summary = scores.summary()
    if as_json:
        print(json.dumps(summary))
    else:
        rows = (
            (name, f"{value:.4g}" if isinstance(value, float) else str(value))
            for name, value in summary.items()
            if value is not None
        )
        options.print_table(("measure", "value"), rows)


def print_fixes(fixes: Iterable["Fix"], objects: bool = False) -> None:
    rows = (
        (
            fix.query or "",
            fix.place or f"({fix.reason})",
            f"{fix.confidence:.2f}",
            *((f"{value:.2f}" for value in fix.pose.position) if fix.pose else "---"),
            *[_nearest(fix)] * objects,
        )
        for fix in fixes
    )
    options.print_table(("query", "place", "confidence", "x", "y", "z", *["nearest objects"] * objects), rows)


def _nearest(fix: "Fix", count: int = 3) -> str:
    boxes = fix.objects or ()
    names = [f"{box.label} {math.hypot(*box.center):.1f} m" for box in boxes[:count]]
    return ", ".join(names + [f"{len(boxes) - count} more"] * (len(boxes) > count)) or "-"
