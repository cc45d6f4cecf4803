"""PIC-Net as a job for the training loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from whatwhere.geometry.poses import planar, transform
from whatwhere.places.datasets import Drives
from whatwhere.places.describer import Vectors
from whatwhere.places.picnet.cache import BATCH, Entry, read_cache
from whatwhere.places.picnet.describer import PICNetDescriber, stack
from whatwhere.places.picnet.mining import Tuples
from whatwhere.places.picnet.network import Inputs
from whatwhere.places.picnet.objective import Batch, Objective
from whatwhere.places.picnet.settings import Recipe
from whatwhere.places.retrieval import ALL, Described, score_retrieval
from whatwhere.training import Task, shuffled
from whatwhere.weights import flatten, processes


@dataclass(frozen=True, eq=False)
class Validation:
    drives: Drives
    entries: Sequence[Entry]


class PlacesTask(Task):
    objective: Objective

    def __init__(
        self,
        model: PICNetDescriber,
        entries: Sequence[Entry],
        tuples: Tuples,
        validation: Validation | None,
        seed: int,
    ) -> None:
        self.model, self.entries, self.tuples, self.validation, self.seed = (
            model,
            entries,
            tuples,
            validation,
            seed,
        )
        recipe = self.recipe = tuples.recipe
        self.objective, self.size = Objective(model.network, recipe), len(tuples.queries)
        self.identity = {
            **flatten(recipe),
            "night": model.night is not None,
            "number of frames": len(entries),
        }
        self._mines = recipe.loss == "quadruplet" and recipe.hard_negatives > 0
        self.prepares_ahead = not self._mines

    def batch(self, samples: Sequence[int]) -> Batch:
        rng, tuples, mined = np.random.default_rng([self.seed, samples[0]]), self.tuples, self.objective.mined
        queries = [tuples.queries[shuffled(sample, self.size, self.seed)] for sample in samples]
        if self.recipe.loss == "quadruplet":
            vectors = None if mined is None else mined.numpy()
            frames = np.concatenate([tuples.quadruplet(query, rng, vectors) for query in queries])
        else:
            frames = np.concatenate([tuples.group(query, rng) for query in queries])
        arrays = read_cache([self.entries[frame] for frame in frames])
        if "points" in arrays[0]:
            mirror = rng.choice((-1, 1), 3) ** np.array([1, 1, 0]) if self.recipe.mirror else np.ones(3)
            for one in arrays:
                one["points"] = _moved(one["points"] * mirror, self.recipe, rng)
        return Batch(Inputs(**stack(arrays)), *map(torch.from_numpy, tuples.masks(frames)))

    def advance(self, step: int, progress: float) -> None:
        due = self.objective.mined is None or step % self.recipe.mining_steps == 0
        if self._mines and progress >= self.recipe.mining_start and due:
            self.objective.eval()
            channel = "+".join(self.model.settings.sensors)
            self.objective.mined = torch.from_numpy(
                np.stack([one[channel] for one in self._describe(self.entries)])
            )
            self.objective.train()

    def validate(self) -> dict[str, float]:
        if self.validation is None:
            return {}
        described: list[Described] = [(vectors, {}) for vectors in self._describe(self.validation.entries)]
        scores = score_retrieval(self.validation.drives, described, self.recipe.near)
        summary = scores.summary() if scores.pairs else {}
        whole = summary.pop(ALL, {})
        branches = {f"recall@1 {sensor}": values["recall@1"] for sensor, values in summary.items()}
        return {name: whole[name] for name in ("recall@1", "recall@1%") if whole} | branches

    def save(self, path: Path) -> None:
        self.model.save(path)

    def _describe(self, entries: Sequence[Entry]) -> list[Vectors]:
        if torch.distributed.is_initialized():
            # Each process has gathered its own batch-norm statistics since the last step.
            for buffer in self.model.network.buffers():
                torch.distributed.broadcast(buffer, 0)
        mine = processes.share(entries)
        batches = (read_cache(mine[start : start + BATCH]) for start in range(0, len(mine), BATCH))
        return processes.gather([vectors for batch in batches for vectors in self.model.describe_all(batch)])


def _moved(points: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    """LPD-Net's local features and neighbours stay valid: they do not depend on these motions."""
    turn, x, y = rng.uniform(-1, 1, 3) * (np.radians(recipe.turn), recipe.shift, recipe.shift)
    turn += np.pi * bool(recipe.reverse and rng.random() < recipe.reverse)
    return transform(planar(turn, (x, y, 0)), points).astype(np.float32)
