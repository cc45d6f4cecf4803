"""Options and printing that several commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from whatwhere.errors import InputError

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:1, mps...", show_default="the best one present")
]
MODEL_HELP = "A shipped name, a run folder, a weights file or hf://owner/name."
Model = Annotated[str, typer.Option(help=MODEL_HELP)]
Run = Annotated[
    Path, typer.Option("--output", "-o", help="The run's folder. A run that it holds is resumed.")
]
Start = Annotated[str | None, typer.Option("--from", help=f"A model to start from. {MODEL_HELP}")]
Minutes = Annotated[float | None, typer.Option(help="Fit the whole schedule into this time.")]
Validate = Annotated[str | None, typer.Option(help="Data to validate on, instead of a part held out.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting of the preset.")
]


def parse_changes(changes: list[str] | None) -> dict[str, str]:
    for change in changes or ():
        if "=" not in change:
            raise InputError(f"--set {change}: has no value. Write it as KEY=VALUE.")
    return dict(change.split("=", 1) for change in changes or ())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is aligned to the left and the others to the right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")


def print_scores(run: Path, scores: dict[str, float], option: str = "--model") -> None:
    from whatwhere.weights.processes import rank

    if rank() == 0:
        if scores:
            print_table(("validation", "%"), ((name, f"{value:.1f}") for name, value in scores.items()))
        typer.echo(f"Use the model with {option} {run}", err=True)
