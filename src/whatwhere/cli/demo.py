"""The `demo` command."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere as ww
from whatwhere.cli.detection import print_boxes
from whatwhere.cli.places import print_fixes


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the files.")] = Path(
        "whatwhere-demo"
    ),
) -> None:
    """Map a simulated flat with its objects, and locate a second walk in it. Needs no download."""
    result = ww.demo(output)
    print_boxes(result.boxes)
    print()
    print_fixes(result.fixes, objects=True)
    typer.echo(
        f"Open {output / 'flat.html'} and {output / 'answers.html'}, or the pictures beside them", err=True
    )
