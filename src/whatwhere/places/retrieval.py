"""The Oxford protocol's scores: descriptors alone, each drive looked up in each of the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, permutations

import numpy as np
from scipy.spatial import KDTree

from whatwhere.places.datasets import Drives
from whatwhere.places.describer import Vectors
from whatwhere.places.indices import Index
from whatwhere.places.metrics import RANKS
from whatwhere.places.search import search
from whatwhere.places.sketch import quantise

ALL = "all sensors"
Described = tuple[Vectors, Mapping[str, float]]
"""A frame's vectors, and the reliability of its sensors."""


@dataclass(frozen=True)
class PairScores:
    """One drive's queries in another drive. Those without a true match are left out."""

    database: str
    query: str
    queries: int
    recalls: dict[str, tuple[float, ...]]
    """Recall@1 to 25 in percent, with `ALL` sensors and with each alone."""
    top_percent: dict[str, float]
    """Recall@1%."""


@dataclass(frozen=True)
class RetrievalScores:
    """Means are over the pairs, unweighted."""

    pairs: tuple[PairScores, ...]

    def curves(self) -> dict[str, list[float]]:
        """Recall@1 to 25 by sensor."""
        return {
            name: np.mean([pair.recalls[name] for pair in self.pairs], axis=0).tolist()
            for name in self.pairs[0].recalls
        }

    def summary(self) -> dict[str, dict[str, float]]:
        return {
            name: {f"recall@{count}": curve[count - 1] for count in (1, 5, 10, RANKS)}
            | {"recall@1%": float(np.mean([pair.top_percent[name] for pair in self.pairs]))}
            for name, curve in self.curves().items()
        }


def true_matches(queries: np.ndarray, database: np.ndarray, near: float) -> list[list[int]]:
    """For each query's position, the rows of the database's within `near`."""
    return list(KDTree(database).query_ball_point(queries, near, return_sorted=True))


def top_percent(places: int) -> int:
    """The candidates that recall@1% allows. Halves round to even, as in the reference."""
    return max(round(places / 100), 1)


def score_retrieval(drives: Drives, described: Sequence[Described], near: float) -> RetrievalScores:
    """`described` has every frame of the drives, in order. A pair with no true match is left out."""
    places, starts = drives.positions(), np.cumsum([0, *map(len, drives.recordings)])
    frames = [described[start:end] for start, end in pairwise(starts)]
    widths = {channel: len(vector) for vectors, _ in described for channel, vector in vectors.items()}
    tables = [{channel: _table(drive, channel, widths[channel]) for channel in widths} for drive in frames]
    sensors, pairs = sorted(channel for channel in widths if "+" not in channel), []
    for mapped, other in permutations(range(len(frames)), 2):
        asked = np.arange(len(places[other]))[... if drives.queries is None else drives.queries[other]]
        matches = dict(zip(asked, true_matches(places[other][asked], places[mapped], near), strict=True))
        if not (rows := [row for row in asked if matches[row]]):
            continue
        # Unit vectors rank alike by their dot product and by Euclidean distance.
        scores = {channel: tables[other][channel][rows] @ tables[mapped][channel].T for channel in widths}
        if len(sensors) == len(widths) > 1:
            together = _searched([frames[other][row] for row in rows], frames[mapped])
        else:
            together = np.full((len(rows), len(places[mapped])), np.nan)
            for channel in sorted(scores, key=lambda channel: "+" not in channel):
                together = np.where(np.isnan(together), scores[channel], together)
        chosen = {ALL: together} | {sensor: scores[sensor] for sensor in sensors if len(sensors) > 1}
        ranks = {name: _ranks(table, [matches[row] for row in rows]) for name, table in chosen.items()}
        pairs.append(
            PairScores(
                drives.recordings[mapped].name,
                drives.recordings[other].name,
                len(rows),
                {name: tuple(_recall(r, count + 1) for count in range(RANKS)) for name, r in ranks.items()},
                {name: _recall(r, top_percent(len(places[mapped]))) for name, r in ranks.items()},
            )
        )
    return RetrievalScores(tuple(pairs))


def _table(frames: Sequence[Described], channel: str, width: int) -> np.ndarray:
    return np.array([vectors.get(channel, np.full(width, np.nan)) for vectors, _ in frames], np.float32)


def _searched(queries: Sequence[Described], places: Sequence[Described]) -> np.ndarray:
    """Sensors that have no joint descriptor are weighed as a map weighs them."""
    indices: defaultdict[str, Index] = defaultdict(Index)
    for row, (vectors, _) in enumerate(places):
        for channel, vector in vectors.items():
            indices[channel].put(row, quantise(vector, np.int8)[0])
    return np.array([search(indices, *query, len(places), 1).scores for query in queries])


def _ranks(scores: np.ndarray, matches: Sequence[Sequence[int]]) -> np.ndarray:
    """Of each query's first true match, from 1. Ties count against it, and a missing sensor is a miss."""
    true, scores = np.zeros(scores.shape, bool), np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf)
    for row, columns in enumerate(matches):
        true[row, columns] = True
    best = np.max(scores, axis=1, where=true, initial=-np.inf, keepdims=True)
    return np.where(best[:, 0] > -9e9, 1 + np.sum((scores >= best) & ~true, axis=1), np.inf)


def _recall(ranks: np.ndarray, count: int) -> float:
    return 100 * float(np.mean(ranks <= count))
