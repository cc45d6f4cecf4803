"""The commands that train PIC-Net and night-to-day, make data for them, and show what PIC-Net attends to."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import whatwhere as ww
from whatwhere.cli import options
from whatwhere.errors import InputError

if TYPE_CHECKING:
    from whatwhere.places.retrieval import RetrievalScores

Images = Annotated[
    Path | None, typer.Option(help="RobotCar's runs, if their images are not beside the submaps.")
]
Night = Annotated[
    str | None, typer.Option(help=f"A model that turns night images into day. {options.MODEL_HELP}")
]
_MOST_COLUMNS = 8


def train_places(
    data: Annotated[
        Path, typer.Argument(help="A folder of recordings with poses in one frame, or an Oxford layout.")
    ],
    output: options.Run,
    preset: Annotated[
        str | None,
        typer.Option(
            help="compact; pic-01 to pic-04, each -pv or -lpd; pn, lpd or rn, each -vlad or -attvlad; rn.",
            show_default="compact",
        ),
    ] = None,
    start: options.Start = None,
    minutes: options.Minutes = None,
    validate: options.Validate = None,
    seed: options.Seed = 0,
    changes: options.Changes = None,
    night: Night = None,
    images: Images = None,
    cache: Annotated[
        Path | None, typer.Option(help="For prepared frames; runs can share it.", show_default="in the run")
    ] = None,
    device: options.Device = None,
) -> None:
    """Train PIC-Net to describe places by their images and clouds."""
    scores = ww.train_places(
        data,
        output,
        preset=preset,
        start=start,
        minutes=minutes,
        validate=validate,
        seed=seed,
        settings=options.parse_changes(changes),
        night=night,
        images=images,
        cache=cache,
        device=device,
    )
    options.print_scores(output, scores)


def train_night(
    data: Annotated[
        Path,
        typer.Argument(help='Holds folders named with "night" and "day"; or the night images, before DAY.'),
    ],
    output: options.Run,
    day: Annotated[Path | None, typer.Argument(help="A folder of day images.")] = None,
    preset: Annotated[str | None, typer.Option(help="compact or cyclegan.", show_default="compact")] = None,
    start: options.Start = None,
    minutes: options.Minutes = None,
    validate: options.Validate = None,
    seed: options.Seed = 0,
    changes: options.Changes = None,
    images: Images = None,
    device: options.Device = None,
) -> None:
    """Train a CycleGAN to turn night images into day. The images need not be paired."""
    scores = ww.train_night(
        data,
        output,
        day=day,
        preset=preset,
        start=start,
        minutes=minutes,
        validate=validate,
        seed=seed,
        settings=options.parse_changes(changes),
        images=images,
        device=device,
    )
    options.print_scores(output, scores, "--night")


def simulate_streets(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for one recording a drive.")],
    count: Annotated[int, typer.Option(min=1, help="Frames per drive, 8 m apart.")] = 100,
    seed: options.Seed = 0,
    drives: Annotated[int, typer.Option(min=1, help="Day, night, day, day reversed, night, and again.")] = 5,
) -> None:
    """Write drives through a town, with a camera, a LiDAR and poses."""
    ww.simulate_streets(output, count, seed, drives)
    typer.echo(f"Wrote {drives} drives of {count} frames to {output}", err=True)


def attention(
    frames: Annotated[
        list[Path], typer.Argument(help="A recording, image and cloud files, or an Oxford layout.")
    ],
    model: options.Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="PICTURE.png")],
    count: Annotated[int, typer.Option(min=1, max=32, help="Frames to show.")] = 4,
    images: Images = None,
    device: options.Device = None,
) -> None:
    """Draw the points and pixels that a trained PIC-Net attends to."""
    if output.resolve() in [path.resolve() for path in frames]:
        raise InputError(f"{output}: is one of the frames. Choose another name for the picture.")
    ww.view_attention(
        output, frames if frames[1:] else frames[0], model, count=count, images=images, device=device
    )
    typer.echo(f"Wrote {output}", err=True)


def print_retrieval(scores: "RetrievalScores", as_json: bool) -> None:
    """Recall by sensor, and for a few drives recall@1 of each in each."""
    summary, pairs = scores.summary(), {(pair.query, pair.database): pair for pair in scores.pairs}
    if as_json:
        print(json.dumps({"mean": summary, "curves": scores.curves(), **asdict(scores)}))
        return
    whole = next(iter(summary))
    rows = ((name, *(f"{value:.2f}" for value in values.values())) for name, values in summary.items())
    options.print_table((f"mean of {len(pairs)} pairs", *summary[whole]), rows)
    drives = list(dict.fromkeys(pair.database for pair in scores.pairs))
    if len(drives) <= _MOST_COLUMNS:
        cells = {key: f"{pair.recalls[whole][0]:.1f}" for key, pair in pairs.items()}
        print()
        rows = ((query, *(cells.get((query, mapped), "-") for mapped in drives)) for query in drives)
        options.print_table(("recall@1 of", *(f"in {name}" for name in drives)), rows)
