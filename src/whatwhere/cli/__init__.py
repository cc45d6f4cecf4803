"""The `whatwhere` command: parse, call, print. Commands import what they need late, so that help is quick."""

import sys

import typer

from whatwhere.cli import files
from whatwhere.errors import InputError

app = typer.Typer(
    help="What is here, and where am I: labelled 3D boxes and place recognition from scans and images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(files.info)
app.command()(files.view)


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        print(f"whatwhere: {error}", file=sys.stderr)
        sys.exit(1)
