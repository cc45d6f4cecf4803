"""The `whatwhere` command: parse, call, print. Commands import what they need late, so that help is quick."""

import atexit
import gc
import logging
import os
import sys

import typer

from whatwhere.cli import demo, detection, files, maps, picnet, places
from whatwhere.errors import InputError

app = typer.Typer(
    help="What is here, and where am I: labelled 3D boxes and place recognition from scans and images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
mapping = typer.Typer(help="Make, extend and inspect maps of places.", no_args_is_help=True)
train = typer.Typer(help="Train a model.", no_args_is_help=True)
evaluate = typer.Typer(help="Score a model on labelled data.", no_args_is_help=True)
simulate = typer.Typer(help="Make labelled data.", no_args_is_help=True)

app.command()(demo.demo)
app.command()(detection.detect)
app.command()(places.locate)
app.command()(files.info)
app.command()(files.view)
app.command()(picnet.attention)
app.add_typer(mapping, name="map")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")
app.add_typer(simulate, name="simulate")
mapping.command()(maps.build)
mapping.command()(maps.add)
mapping.command()(maps.info)
mapping.command()(maps.objects)
train.command("detector")(detection.train_detector)
train.command("places")(picnet.train_places)
train.command("night")(picnet.train_night)
evaluate.command("detector")(detection.evaluate_detector)
evaluate.command("places")(places.evaluate)
simulate.command("rooms")(detection.simulate_rooms)
simulate.command("streets")(picnet.simulate_streets)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar replaces sys.stderr while it runs, so that notes appear above it.
        print(record.getMessage(), file=sys.stderr)


def main() -> None:
    # With huge pages, torch spends far less time in page faults on Linux.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch and Numba makes a million objects, and searching them for cycles takes a fifth of a run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    notes = logging.getLogger("whatwhere")
    notes.handlers, notes.propagate = [_Notes()], False
    notes.setLevel(logging.INFO)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"whatwhere: {error}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("whatwhere: out of memory. Give a smaller input or a smaller batch.", file=sys.stderr)
        sys.exit(1)
