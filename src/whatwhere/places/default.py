"""The describer that needs no training: VLAD over image patches, and the structure of clouds and depth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from safetensors.numpy import load, save

from whatwhere.io.frames import Frame
from whatwhere.places.describer import Vectors
from whatwhere.places.overhead import CELLS_PER_REACH
from whatwhere.places.patches import unit
from whatwhere.places.sketch import Sketch

_CENTRES, _RESIDUAL_WIDTH, _SAMPLED_PATCHES = 32, 64, 20_000
_PROFILE_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class DefaultDescriber:
    """It gives a channel once it has been fitted on sketches with that sensor."""

    kind: ClassVar[str] = "default"
    fit: dict[str, np.ndarray] = field(default_factory=dict)

    def describe(self, frame: Frame, sketch: Sketch) -> Vectors:
        fit, vectors = self.fit, {}
        if sketch.patches is not None and "centres" in fit:
            patches = sketch.patches.reshape(-1, sketch.patches.shape[2])
            members = _assign(patches, fit["centres"])
            residuals = members.T @ patches - members.sum(axis=0)[:, None] * fit["centres"]
            vectors["image"] = unit(unit(residuals @ fit["whitening"]).ravel())
        if sketch.scan is not None and "cell" in fit:
            cell = fit["cell"].item()
            profile = _PROFILE_WEIGHT * unit(sketch.scan.profile(cell) - fit["profile"])
            vectors["cloud"] = unit(np.concatenate([sketch.scan.overhead(cell).key(), profile]))
        if sketch.relief is not None and "layout" in fit:
            vectors["depth"] = unit(sketch.relief.layout() - fit["layout"])
        return vectors

    def fitted(self, sketches: Sequence[Sketch]) -> DefaultDescriber:
        fit: dict[str, np.ndarray] = {}
        if grids := [sketch.patches for sketch in sketches if sketch.patches is not None]:
            fit |= _vocabulary(np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids]))
        if scans := [sketch.scan for sketch in sketches if sketch.scan is not None]:
            cell = float(np.median([scan.reach for scan in scans])) / CELLS_PER_REACH
            fit |= {"cell": np.array([cell]), "profile": _typical([scan.profile(cell) for scan in scans])}
        if layouts := [sketch.relief.layout() for sketch in sketches if sketch.relief is not None]:
            fit["layout"] = _typical(layouts)
        return DefaultDescriber(fit)

    def to_bytes(self) -> bytes:
        return save({name: np.ascontiguousarray(array) for name, array in self.fit.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> DefaultDescriber:
        return cls(load(data))


def _typical(vectors: list[np.ndarray]) -> np.ndarray:
    """The mean, shrunk a little so that a lone vector does not cancel itself."""
    return np.sum(vectors, axis=0) / (len(vectors) + 0.5)


def _assign(patches: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.eye(len(centres), dtype=np.float32)[(patches @ unit(centres).T).argmax(axis=1)]


def _vocabulary(patches: np.ndarray) -> dict[str, np.ndarray]:
    """Spherical k-means, and a projection that half whitens the residuals."""
    patches = np.random.default_rng(0).permutation(patches)[:_SAMPLED_PATCHES]
    centres = patches[:_CENTRES]
    for _ in range(12):
        members = _assign(patches, centres)
        centres = members.T @ patches / (members.sum(axis=0)[:, None] + 0.5)
    residuals = patches - _assign(patches, centres) @ centres
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = axes[:, -_RESIDUAL_WIDTH:] / (variances[-_RESIDUAL_WIDTH:].clip(0) + 1e-6) ** 0.25
    return {"centres": centres, "whitening": whitening}
