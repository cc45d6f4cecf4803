"""The commands that find objects, and that train and evaluate detectors."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import whatwhere as ww
from whatwhere.cli import options
from whatwhere.errors import InputError

if TYPE_CHECKING:
    from whatwhere.geometry import Boxes

Data = Annotated[
    str, typer.Argument(help='A folder of labelled scans, a data set, or "simulated" for fresh rooms.')
]
Furniture = Annotated[
    Path | None, typer.Option(help="A folder of Sweet Home 3D libraries (.sh3f) to simulate with.")
]
Up = Annotated[str | None, typer.Option(help="x, y, z, -x, -y or -z.", show_default="inferred")]
Units = Annotated[
    str | None, typer.Option(help="m, cm, mm, ft, in, or metres per unit.", show_default="inferred")
]
_ENOUGH_BOXES = 4


def detect(
    scans: Annotated[list[Path], typer.Argument(help="Point clouds or meshes.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder for one box file a scan, or a .json or .csv file."),
    ] = None,
    form: Annotated[
        Literal["json", "csv", "labelcloud"], typer.Option("--format", help="Of the files in that folder.")
    ] = "json",
    model: options.Model = "rooms",
    min_score: Annotated[float | None, typer.Option(min=0, max=1, show_default="the model's own")] = None,
    aligned: Annotated[bool, typer.Option("--aligned", help="Boxes follow the scan's axes.")] = False,
    up: Up = None,
    units: Units = None,
    looks: Annotated[
        int | None,
        typer.Option(help="Copies to average, 1 to 8: slower, better.", show_default="the model's own"),
    ] = None,
    device: options.Device = None,
) -> None:
    """Find the objects in scans."""
    from whatwhere.detection.results import detect_files

    if form != "json" and output is None:
        raise InputError(f"--format {form} writes files. Add -o with a folder for them.")
    detector, failed = ww.Detector.load(model, device), False
    for scan, result in detect_files(
        detector, scans, output, form, min_score=min_score, aligned=aligned, up=up, units=units, looks=looks
    ):
        if isinstance(result, InputError):
            typer.echo(f"whatwhere: {result}", err=True)
            failed = True
            continue
        typer.echo(f"{scan}: {len(result)} objects; {_understanding(result)}", err=True)
        if output is None:
            if len(scans) > 1:
                print(scan)
            print_boxes(result)
    raise typer.Exit(int(failed))


def train_detector(
    data: Data,
    output: options.Run,
    preset: Annotated[
        str | None,
        typer.Option(
            help="rooms, 3dlg-scannet, 3dlg-sunrgbd, votenet-scannet or votenet-sunrgbd.",
            show_default="rooms",
        ),
    ] = None,
    start: options.Start = None,
    minutes: options.Minutes = None,
    validate: options.Validate = None,
    seed: options.Seed = 0,
    changes: options.Changes = None,
    up: Up = None,
    units: Units = None,
    furniture: Furniture = None,
    device: options.Device = None,
) -> None:
    """Train a detector, or teach one your own classes."""
    settings = options.parse_changes(changes)
    scores = ww.train_detector(
        data,
        output,
        preset=preset,
        start=start,
        minutes=minutes,
        validate=validate,
        seed=seed,
        settings=settings,
        up=up,
        units=units,
        furniture=furniture,
        device=device,
    )
    options.print_scores(output, scores)


def evaluate_detector(
    data: Data,
    model: options.Model = "rooms",
    protocol: Annotated[
        Literal["users", "benchmark"] | None,
        typer.Option(
            help="Whose post-processing is scored.", show_default="benchmark on ScanNet and SUN RGB-D"
        ),
    ] = None,
    up: Up = None,
    units: Units = None,
    furniture: Furniture = None,
    device: options.Device = None,
) -> None:
    """Print a detector's average precision per class."""
    from whatwhere.weights.processes import rank

    result = ww.evaluate_detector(
        data, model, protocol=protocol, up=up, units=units, furniture=furniture, device=device
    )
    rows = [(name, str(boxes), loose, tight) for name, (boxes, loose, tight) in result.classes.items()]
    rows.append(("mean", "", *result.mean()))
    if 0 < sum(score.boxes >= _ENOUGH_BOXES for score in result.classes.values()) < len(result.classes):
        rows.append((f"mean of classes with {_ENOUGH_BOXES}+ boxes", "", *result.mean(_ENOUGH_BOXES)))
    if rank() == 0:
        lines = ((name, boxes, f"{loose:.1f}", f"{tight:.1f}") for name, boxes, loose, tight in rows)
        options.print_table(("class", "boxes", "AP@0.25", "AP@0.5"), lines)


def simulate_rooms(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the scans and their labels.")],
    count: Annotated[int, typer.Option(min=1, help="Rooms.")] = 10,
    seed: options.Seed = 0,
    furniture: Furniture = None,
) -> None:
    """Write furnished rooms as a scanner sees them, with labels."""
    ww.simulate_rooms(output, count, seed, furniture)
    typer.echo(f"Wrote {count} rooms to {output}", err=True)


def print_boxes(boxes: "Boxes") -> None:
    digits = max(2 + round(math.log10(boxes.units or 1)), 0)
    rows = (
        (box.label, f"{box.score:.2f}", *(f"{value:.{digits}f}" for value in (*box.center, *box.size)))
        for box in boxes
    )
    options.print_table(("label", "score", "x", "y", "z", "length", "width", "height"), rows)


def _understanding(boxes: "Boxes") -> str:
    from whatwhere.geometry.scale import METRES_PER_UNIT

    up, units = boxes.up or (0.0, 0.0, 1.0), boxes.units or 1.0
    unit = next(
        (name for name, metres in METRES_PER_UNIT.items() if math.isclose(metres, units)), f"{units:g} m"
    )
    axis = max(range(3), key=lambda k: abs(up[k]))
    tilt = math.degrees(math.acos(min(abs(up[axis]), 1)))
    direction = "-" * (up[axis] < 0) + "xyz"[axis] + (f" tilted by {tilt:.0f}°" if tilt > 0.5 else "")
    return f"units {unit}, up {direction}, floor at {boxes.floor:.2f}"
