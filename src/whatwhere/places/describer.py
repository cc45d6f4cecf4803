"""The first step of locating: what a describer must offer.

The later steps (search, verify, decide) are the same for every describer. They verify with the sketch,
so a describer has only to put the right place among the first few.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from whatwhere.io.frames import Frame
from whatwhere.places.sketch import Sketch

Vectors = dict[str, np.ndarray]
"""Unit vectors by channel, compared by their dot product. A channel is named for the sensors that it needs:
"image", "cloud", "depth", or several joined, as in "image+cloud". A joint channel takes the place of its
parts as far as all of its sensors are reliable."""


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
    """One that adapts to its map. It reads only sketches, so a growing map can describe its places anew."""

    def fitted(self, sketches: Sequence[Sketch]) -> FittedDescriber: ...


class Preprocessor(Protocol):
    """Changes images before anything else sees them, in the map and in queries alike."""

    @property
    def kind(self) -> str:
        """The name by which `models.restore_preprocessor` knows it."""

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """From (H, W, 3) uint8 RGB to the same, at any size."""

    def to_bytes(self) -> bytes: ...
