"""Which frames go together in a training tuple."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from whatwhere.errors import InputError
from whatwhere.places.picnet.settings import Recipe


class Tuples:
    """Draws from frames at (N, 3) positions in metres."""

    def __init__(self, positions: np.ndarray, recipe: Recipe) -> None:
        self.positions, self.recipe, self._tree = positions, recipe, KDTree(positions)
        close, around = (
            self._tree.query_ball_point(positions, radius, return_length=True)
            for radius in (recipe.same_place, recipe.other_place)
        )
        self.queries = np.flatnonzero((close > 1) & (around < len(positions)))
        """The frames that have both a positive and a negative."""
        if not len(self.queries):
            raise InputError(
                f"no frame has both another within {recipe.same_place:g} m and one beyond "
                f"{recipe.other_place:g} m. Give poses in metres, or --set same_place and other_place."
            )

    def group(self, query: int, rng: np.random.Generator) -> np.ndarray:
        """The query and its positives, which repeat if it has too few."""
        close = self._within(query, self.recipe.same_place)
        close = rng.permutation(close[close != query])
        return np.array([query, *np.resize(close, self.recipe.positives)])

    def quadruplet(self, query: int, rng: np.random.Generator, vectors: np.ndarray | None) -> np.ndarray:
        """The query, its positives, its negatives and the other negative.

        Given the frames' (N, D) unit `vectors`, the first negatives are the hardest of a random pool.
        """
        recipe, far = self.recipe, np.ones(len(self.positions), bool)
        far[self._within(query, recipe.other_place)] = False
        negatives = rng.permutation(np.flatnonzero(far))
        if vectors is not None:
            pool = negatives[: recipe.mining_pool]
            hard = pool[np.argsort(-(vectors[pool] @ vectors[query]))[: recipe.hard_negatives]]
            negatives = np.concatenate([hard, negatives[~np.isin(negatives, hard)]])
        negatives = np.resize(negatives, recipe.negatives)
        # The other negative is another place than all of these, or in a small area as far as can be.
        gaps = KDTree(self.positions[[query, *negatives]]).query(self.positions)[0]
        other = rng.choice(np.flatnonzero((gaps > recipe.same_place) | (gaps == gaps.max())))
        return np.array([*self.group(query, rng), *negatives, other])

    def masks(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(B, B) each: which of these frames are each other's positives, and which negatives."""
        distances = np.linalg.norm(self.positions[frames, None] - self.positions[frames], axis=2)
        same = (distances <= self.recipe.same_place) & (frames[:, None] != frames)
        return same, distances > self.recipe.other_place

    def _within(self, frame: int, radius: float) -> np.ndarray:
        return np.array(self._tree.query_ball_point(self.positions[frame], radius, return_sorted=True))
