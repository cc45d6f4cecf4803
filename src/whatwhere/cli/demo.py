"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere as ww
from whatwhere.cli.detection import print_boxes


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the files.")] = Path(
        "whatwhere-demo"
    ),
) -> None:
    """Find the objects in a simulated room, and draw them. Needs no download."""
    print_boxes(ww.demo(output))
    typer.echo(f"Open {output / 'room.html'} or {output / 'room.png'}", err=True)
