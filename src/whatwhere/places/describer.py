"""The first step of locating: what a describer must offer.

The later steps (search, verify, decide) are the same for every describer. They verify with the sketch,
so a describer has only to put the right place among the first few.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from whatwhere.io.frames import Frame

Vectors = dict[str, np.ndarray]
"""Unit vectors by channel, compared by their dot product. A channel is named for the sensors that it needs:
"image", "cloud", "depth", or several joined, as in "image+cloud". A joint channel takes the place of its
parts as far as all of its sensors are reliable."""


@dataclass(frozen=True, eq=False)
class Sketch:
    """What a map keeps of a frame, to verify matches and to describe it again without its recording."""

    patches: np.ndarray | None = None
    """(rows, columns, D) float32 unit features of the image."""
    cloud: np.ndarray | None = None
    """(N, 3) float32 metres in the sensor's frame, thinned."""
    depth: np.ndarray | None = None
    """(h, w, 3) float32 metres in the camera's frame, a coarse grid with zeros where invalid."""
    reliability: dict[str, float] = field(default_factory=dict)
    """From 0 to 1, for each sensor that saw anything usable."""


class Describer(Protocol):
    """Turns a frame into vectors that are close for the same place."""

    @property
    def kind(self) -> str:
        """The name by which `models.restore_describer` knows it."""

    def describe(self, frame: Frame, sketch: Sketch) -> Vectors:
        """Every channel whose sensors are all in `sketch.reliability`."""

    def to_bytes(self) -> bytes:
        """All that is needed to restore it: a map stores this. Never a pickle."""


@runtime_checkable
class FittedDescriber(Describer, Protocol):
    """One that adapts to its map. It reads only sketches, so a map describes its places anew as it grows."""

    def fitted(self, sketches: Sequence[Sketch]) -> FittedDescriber: ...


class Preprocessor(Protocol):
    """Changes images before anything else sees them, in the map and in queries alike."""

    @property
    def kind(self) -> str:
        """The name by which `models.restore_preprocessor` knows it."""

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """From (H, W, 3) uint8 RGB to the same, at any size."""

    def to_bytes(self) -> bytes: ...
