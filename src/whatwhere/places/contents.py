"""What is held of a map in memory, kept in step with its file."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property, lru_cache, partial
from itertools import pairwise

import numpy as np

from whatwhere.errors import naming
from whatwhere.geometry.boxes import Boxes
from whatwhere.places.describer import Describer, Preprocessor
from whatwhere.places.indices import EXACT_PLACES, Index, SignIndex
from whatwhere.places.models import restore_describer, restore_preprocessor
from whatwhere.places.store import Place, Store

_CACHED_SKETCHES = 256
_SAME_SPOT = (5.0, 25.0)
"""In metres: the range of distances within which two photographs are usually counted as one place."""


class Contents:
    """Vectors and models are loaded when they are first needed."""

    def __init__(self, store: Store, device: str | None) -> None:
        self.store, self.device = store, device
        self.sketch = lru_cache(_CACHED_SKETCHES)(store.sketch)
        self.indices: dict[str, Index | SignIndex]
        self._indexed: int
        self.forget()

    def forget(self) -> None:
        """Start again from the file, as after a write that was rolled back."""
        self.places: list[Place] = []
        self.sensors: Counter[str] = Counter()
        self.objects: Boxes | None = None
        self._revisions: dict[str, int] = {}
        self._radius = (0, _SAME_SPOT[0])
        self.sketch.cache_clear()
        self._forget_vectors()

    def refresh(self, vectors: bool = False) -> None:
        """Take in what was written since the last time, by this process or another."""
        with self.store.transaction():
            revisions = self.store.fact("revisions", {})
            if revisions.get("poses") != self._revisions.get("poses"):
                self.places, self.sensors, self._radius = [], Counter(), (0, _SAME_SPOT[0])
            if revisions.get("vectors") != self._revisions.get("vectors"):
                self._forget_vectors()
            if revisions.get("objects") != self._revisions.get("objects"):
                self.objects = self.store.objects()
            self._revisions = revisions
            for place in self.store.places(len(self.places)):
                self.places.append(place)
                self.sensors.update(place.sensors)
            if vectors:
                _ = self.describer  # Read in the same transaction as the vectors that it made.
                if self._indexed <= EXACT_PLACES < len(self.places):
                    self.indices, self._indexed = {}, 0
                for row, channel, code in self.store.vectors(self._indexed):
                    if channel not in self.indices:
                        self.indices[channel] = self._index(channel, len(code))
                    self.indices[channel].put(row, code)
                self._indexed = len(self.places)

    def revise(self, part: str) -> None:
        """Tell every reader that stored "poses", "vectors" or "objects" have changed."""
        revisions = self.store.fact("revisions", {})
        self.store.set_fact("revisions", revisions | {part: revisions.get(part, 0) + 1})

    @cached_property
    def describer(self) -> Describer:
        with self.store.transaction(), naming(self.store.path):
            return restore_describer(*self.store.model("describer") or ("missing", b""), self.device)

    @cached_property
    def preprocessor(self) -> Preprocessor | None:
        with self.store.transaction(), naming(self.store.path):
            model = self.store.model("preprocessor")
            return restore_preprocessor(*model, self.device) if model else None

    @property
    def radius(self) -> float:
        """In metres: places this close are one spot, as far as images can tell. It follows their spacing."""
        if len(self.places) > 1.2 * self._radius[0]:
            poses = [place.pose.position for place in self.places[-2000:] if place.pose]
            steps = [math.dist(*pair) for pair in pairwise(poses)]
            self._radius = len(self.places), float(np.clip(3 * np.median(steps or [0]), *_SAME_SPOT))
        return self._radius[1]

    def _index(self, channel: str, width: int) -> Index | SignIndex:
        if len(self.places) > EXACT_PLACES and width >= SignIndex.NARROWEST:
            return SignIndex(partial(self.store.vector, channel))
        return Index()

    def _forget_vectors(self) -> None:
        self.indices, self._indexed = {}, 0
        vars(self).pop("describer", None)
