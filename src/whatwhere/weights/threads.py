"""Sharing small jobs among the cores. Kernels and torch both release the interpreter's lock."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def map_on_cores(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, on as many threads as torch may use, with few items in memory at once.

    A single item has those threads to itself; of several, each has its part of them.
    """
    cores, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, cores))
    if len(first) < 2:
        yield from map(function, chain(first, items))
        return
    pending: deque[Future[R]] = deque()
    try:
        with ThreadPoolExecutor(len(first), initializer=_limit, initargs=(cores // len(first),)) as pool:
            for item in chain(first, items):
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * cores:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
    finally:
        torch.set_num_threads(cores)  # The limit is a thread's own, but new threads start with the last one.


def _limit(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call sets its limit, and must not come later.
    torch.set_num_threads(threads)
