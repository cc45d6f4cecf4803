"""The places' vectors in memory, for comparing a query with all of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import int64, njit
from numba.extending import intrinsic
from scipy import fft

from whatwhere.places.patches import unit

EXACT_PLACES = 100_000
_CHUNK = 4096
_BATCH, _RESCORED = 128, 300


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


class SignIndex:
    """Only the vectors' signs, in an eighth of the memory. The best few are read again and compared exactly.

    The share of signs in which two vectors differ estimates their angle as a share of a half turn.
    """

    NARROWEST = 1024
    """Fewer signs rank too coarsely, and vectors that narrow are quick to compare whole."""

    def __init__(self, read: Callable[[int], np.ndarray | None]) -> None:
        self._read = read
        self._chunks: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._waiting: dict[int, np.ndarray] = {}

    def put(self, row: int, code: np.ndarray) -> None:
        self._waiting[row] = code
        if len(self._waiting) == _BATCH:
            self._settle()

    def get(self, row: int) -> np.ndarray | None:
        code = self._read(row)
        return None if code is None else unit(code.astype(np.float32))

    def similarities(self, vector: np.ndarray, rows: int) -> np.ndarray:
        """As `Index` gives them, but estimated for all rows except the best."""
        self._settle()
        result, signs = np.full(rows, np.nan, np.float32), _signs(vector[None])[0]
        cosines = np.cos(np.linspace(0, np.pi, 64 * len(signs) + 1, dtype=np.float32))
        for number, (words, present) in self._chunks.items():
            _estimates(words, present, signs, cosines, result[number * _CHUNK : (number + 1) * _CHUNK])
        if best := top_rows(result, _RESCORED):
            exact = unit(np.array([self._read(row) for row in best], np.float32)) @ vector
            # No estimate may outrank the rows that were compared exactly.
            np.minimum(result, np.median(exact), out=result)
            result[best] = exact
        return result

    def _settle(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for row, signs in zip(
            waiting, _signs(np.array(list(waiting.values()))) if waiting else (), strict=True
        ):
            number, offset = divmod(row, _CHUNK)
            if number not in self._chunks:
                self._chunks[number] = np.zeros((_CHUNK, len(signs)), np.uint64), np.zeros(_CHUNK, bool)
            words, present = self._chunks[number]
            words[offset], present[offset] = signs, True


def top_rows(scores: np.ndarray, count: int) -> list[int]:
    """Highest first, and without NaN. Of equal scores the earlier row comes first."""
    # The best of a sample bound the best of all from below, which leaves few to sort.
    sample = np.sort(-scores[:: len(scores) // (100 * count) + 1])[:count]
    floor = -sample[-1] if len(sample) == count and not np.isnan(sample[-1]) else -np.inf
    rows = np.flatnonzero(scores >= floor)
    return rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist()


def _signs(vectors: np.ndarray) -> np.ndarray:
    """(N, words) uint64. The vectors are turned at random first, or their few large values would be lost."""
    flips = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), vectors.shape[1])
    length = fft.next_fast_len(vectors.shape[1], real=True)
    turned = fft.rfft(vectors.astype(np.float32) * flips, length).view(np.float32)
    return np.packbits(turned[:, 2 : 2 + length // 64 * 64] > 0, axis=1).view(np.uint64)


@njit(nogil=True, cache=True, fastmath=True)
def _dots(codes: np.ndarray, query: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(result)):
        total = np.float32(0)
        for column in range(len(query)):
            total += np.float32(codes[row, column]) * query[column]
        result[row] = total


@intrinsic
def _count_bits(context: object, word: Any) -> Any:
    """The processor's own instruction, for which Numba has no name."""
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@njit(nogil=True, cache=True)
def _estimates(
    words: np.ndarray, present: np.ndarray, signs: np.ndarray, cosines: np.ndarray, result: np.ndarray
) -> None:
    for row in range(len(result)):
        differing = 0
        for column in range(len(signs)):
            differing += _count_bits(words[row, column] ^ signs[column])  # type: ignore[call-arg]
        if present[row]:
            result[row] = cosines[differing]
