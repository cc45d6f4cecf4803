"""Search among the places' vectors, and the fusion of its channels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from whatwhere.places.describer import Vectors
from whatwhere.places.indices import Index, SignIndex, top_rows

_SURE_PLACES = 3


@dataclass(frozen=True, eq=False)
class Ranking:
    rows: list[int]
    """The places worth verifying, likeliest first."""
    scores: np.ndarray
    """For every row, by how many standard deviations it beats the average place; NaN if not comparable."""


def search(
    indices: Mapping[str, Index | SignIndex],
    vectors: Vectors,
    reliability: Mapping[str, float],
    rows: int,
    count: int,
) -> Ranking:
    """Rank the first `rows` places. A channel counts by its sensors' reliability and by how decided it is."""
    total, weights, favourites = np.zeros(rows, np.float32), np.zeros(rows, np.float32), []
    for channel, trust in _trust([name for name in vectors if name in indices], reliability).items():
        similarities = indices[channel].similarities(vectors[channel], rows)
        present = ~np.isnan(similarities)
        if not present.any():
            continue
        known = similarities if present.all() else similarities[present]
        standard = (similarities - known.mean()) / (known.std() + 0.01)
        best = top_rows(standard, _SURE_PLACES)
        weight = trust * max(float(standard[best[0]]), 1)
        np.add(total, weight * standard, out=total, where=present)
        np.add(weights, weight, out=weights, where=present)
        # Verification also sees each channel's own first choices, which a bad channel cannot then bury.
        favourites += best
    scores = np.divide(total, weights, out=np.full(rows, np.nan, np.float32), where=weights > 0)
    fused = top_rows(scores, count)
    return Ranking(list(dict.fromkeys([*fused[:_SURE_PLACES], *favourites, *fused]))[:count], scores)


def _trust(channels: list[str], reliability: Mapping[str, float]) -> dict[str, float]:
    trust = {name: min(reliability.get(sensor, 0.0) for sensor in name.split("+")) for name in channels}
    for joint in [name for name in channels if "+" in name]:
        for part in set(joint.split("+")) & set(channels):
            trust[part] *= max(1 - trust[joint], 0.01)
    return trust
