"""Sharing work among the processes that torchrun starts. Without torchrun there is just one."""

from __future__ import annotations

import atexit
import itertools
import os
from collections.abc import Sequence
from typing import Any, TypeVar

Item = TypeVar("Item")


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def share(items: Sequence[Item]) -> list[Item]:
    """This process's run of the items."""
    return [items[k] for k in range(len(items) * rank() // count(), len(items) * (rank() + 1) // count())]


def gather(items: list[Item]) -> list[Item]:
    """All processes' items, in the order in which `share` dealt them."""
    if count() == 1:
        return items
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo")
        atexit.register(distributed.destroy_process_group)
    parts: list[Any] = [None] * count()
    distributed.all_gather_object(parts, items)
    return list(itertools.chain(*parts))
