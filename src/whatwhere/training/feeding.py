"""Preparing a task's batches ahead, in other processes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import DataLoader, Dataset

from whatwhere.geometry.blas import serial_blas
from whatwhere.training.task import Task


class _Batches(Dataset):
    def __init__(self, task: Task) -> None:
        self.task = task

    @serial_blas()
    def __getitem__(self, samples: Sequence[int]) -> Any:
        return self.task.batch(samples)


def feed(task: Task, first: range, stride: int, workers: int, pinned: bool = False) -> Iterator[Any]:
    """The batch of the `first` samples, then of those `stride` further on, and so on without end."""
    samples = (range(start, start + len(first)) for start in itertools.count(first.start, stride))
    workers *= task.prepares_ahead
    # Workers take turns, and each has its own cache. With the right number, a repeat returns to its worker.
    fitting = (count for count in range(workers, workers // 2, -1) if task.period % (count * stride) == 0)
    workers = next(fitting, workers)
    if not (workers or pinned):
        return map(task.batch, samples)
    return iter(DataLoader(_Batches(task), None, sampler=samples, num_workers=workers, pin_memory=pinned))
