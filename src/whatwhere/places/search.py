"""Exact search among the places' vectors, and the fusion of its channels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from whatwhere.places.describer import Vectors

_CHUNK = 4096
_SURE_PLACES = 3


class Index:
    """One channel's vectors by row, as int8 in chunks, so that growing copies nothing."""

    def __init__(self) -> None:
        self._chunks: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def put(self, row: int, code: np.ndarray) -> None:
        number, offset = divmod(row, _CHUNK)
        if number not in self._chunks:
            self._chunks[number] = np.zeros((_CHUNK, len(code)), np.int8), np.full(_CHUNK, np.nan, np.float32)
        codes, scales = self._chunks[number]
        codes[offset] = code
        values = code.astype(np.float32)
        scales[offset] = 1 / max(float(values @ values), 1) ** 0.5

    def get(self, row: int) -> np.ndarray | None:
        number, offset = divmod(row, _CHUNK)
        if number not in self._chunks or np.isnan(self._chunks[number][1][offset]):
            return None
        codes, scales = self._chunks[number]
        return codes[offset] * scales[offset]

    def similarities(self, vector: np.ndarray, rows: int) -> np.ndarray:
        """(rows,) cosines to a unit vector; NaN for a row that has none."""
        result, query = np.full(rows, np.nan, np.float32), np.ascontiguousarray(vector, np.float32)
        for number, (codes, scales) in self._chunks.items():
            if codes.shape[1] != len(query):
                raise ValueError(f"the map's vectors have {codes.shape[1]} values, but this has {len(query)}")
            part = result[number * _CHUNK : (number + 1) * _CHUNK]
            _dots(codes, query, part)
            part *= scales[: len(part)]
        return result


@dataclass(frozen=True, eq=False)
class Ranking:
    rows: list[int]
    """The places worth verifying, likeliest first."""
    scores: np.ndarray
    """For every row, by how many standard deviations it beats the average place; NaN if not comparable."""


def search(
    indices: Mapping[str, Index], vectors: Vectors, reliability: Mapping[str, float], rows: int, count: int
) -> Ranking:
    """Rank the first `rows` places. A channel counts by its sensors' reliability and by how decided it is."""
    total, weights, favourites = np.zeros(rows, np.float32), np.zeros(rows, np.float32), []
    for channel, trust in _trust([name for name in vectors if name in indices], reliability).items():
        similarities = indices[channel].similarities(vectors[channel], rows)
        present = ~np.isnan(similarities)
        if not present.any():
            continue
        known = similarities[present]
        standard = (similarities - known.mean()) / (known.std() + 0.01)
        best = _best(standard, _SURE_PLACES)
        weight = trust * max(float(standard[best[0]]), 1)
        total[present] += weight * standard[present]
        weights[present] += weight
        # Verification also sees each channel's own first choices, which a bad channel cannot then bury.
        favourites += best
    scores = np.divide(total, weights, out=np.full(rows, np.nan, np.float32), where=weights > 0)
    fused = _best(scores, count)
    return Ranking(list(dict.fromkeys([*fused[:_SURE_PLACES], *favourites, *fused]))[:count], scores)


def _trust(channels: list[str], reliability: Mapping[str, float]) -> dict[str, float]:
    trust = {name: min(reliability.get(sensor, 0.0) for sensor in name.split("+")) for name in channels}
    for joint in [name for name in channels if "+" in name]:
        for part in set(joint.split("+")) & set(channels):
            trust[part] *= max(1 - trust[joint], 0.01)
    return trust


def _best(scores: np.ndarray, count: int) -> list[int]:
    rows = np.argpartition(-scores, count)[:count] if len(scores) > count else np.arange(len(scores))
    rows = np.sort(rows[~np.isnan(scores[rows])])
    return rows[np.argsort(-scores[rows], kind="stable")].tolist()


@njit(nogil=True, cache=True, fastmath=True)
def _dots(codes: np.ndarray, query: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(result)):
        total = np.float32(0)
        for column in range(len(query)):
            total += np.float32(codes[row, column]) * query[column]
        result[row] = total
