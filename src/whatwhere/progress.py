"""Progress bars on standard error. They appear only on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def progress_bar(
    title: str, total: float | None, hidden: bool = False
) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the amount done and a note."""
    if hidden or not sys.stderr.isatty():
        yield lambda done, note: None
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[note]}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)


def tracked(items: Collection[Item], title: str) -> Iterator[Item]:
    with progress_bar(title, len(items), hidden=len(items) < 2) as show:
        for done, item in enumerate(items):
            show(done, f"{done} of {len(items)}")
            yield item
