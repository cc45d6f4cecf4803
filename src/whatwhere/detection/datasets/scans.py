"""What every data set is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whatwhere.geometry import Boxes
from whatwhere.io import Cloud


class Contents(NamedTuple):
    """A scan's points and labels, in one frame."""

    cloud: Cloud
    labels: Boxes
    owners: np.ndarray | None = None
    """(N,) each point's index in `labels`, or −1, where the data set has instance masks."""


@dataclass(frozen=True)
class LabelledScan:
    name: str
    read: Callable[[], Contents]
    """It must survive pickling: use functools.partial."""
    up: str | None = None
    units: str | None = None
    """Both are None unless the layout fixes them."""


@dataclass(frozen=True)
class Dataset:
    layout: str
    scans: Sequence[LabelledScan]
    """All of them or, if the data set has its own split, those for training."""
    validation: Sequence[LabelledScan] = ()
    classes: tuple[str, ...] = ()
    """The classes of a benchmark, in its order; otherwise they come from the labels."""
    mean_sizes: tuple[tuple[float, float, float], ...] = ()
    """A benchmark's published mean box size for each of `classes`, in metres."""

    @property
    def is_benchmark(self) -> bool:
        return bool(self.mean_sizes)
