"""What every data set is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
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
    units: str | float | None = None
    """Both are None unless the layout or the user fixes them."""

    def up_by(self, labels: Boxes) -> str | None:
        """The up axis, if it is fixed or if boxes of several headings all stand on one."""
        if self.up or len({box.rotation for box in labels}) < 2:
            return self.up
        ups = np.array([box.axes[:, 2] for box in labels])
        axis = int(np.abs(ups[0]).argmax())
        stand = (ups[:, axis] * np.sign(ups[0, axis]) > 0.9999).all()
        return "-" * int(ups[0, axis] < 0) + "xyz"[axis] if stand else None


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

    def given(self, up: str | None, units: str | float | None) -> Dataset:
        """With the user's up axis and units, unless the layout fixes its own."""
        if self.scans and self.scans[0].up:
            return self
        return replace(self, scans=[replace(scan, up=up, units=units) for scan in self.scans])
