"""What the benchmarks of locating share."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Timing:
    wall: float
    """The median in milliseconds."""
    processor: float
    results: list[Any]

    def report(self, job: str, note: str = "", ours: Timing | None = None) -> None:
        ratio = f"{self.wall / ours.wall:.2f}× ours ({self.processor / ours.processor:.2f}×)" if ours else ""
        print(f"{job:44}{self.wall:8.1f} ms ({self.processor:.1f})  {ratio}  {note}", flush=True)


def measure(call: Callable[[Any], object], inputs: Iterable[object]) -> Timing:
    times, results = [], []
    for item in inputs:
        wall, processor = time.perf_counter(), time.process_time()
        results.append(call(item))
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return Timing(*1000 * np.median(times, axis=0), results)


def peak_memory() -> str:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return f"peak {peak:,.0f} MB"
