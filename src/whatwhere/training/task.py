"""What the training loop needs to know about a job."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn


class Task(ABC):
    objective: nn.Module
    """Holds the weights. Called with a batch, it returns named scalars; those named `loss...` are summed."""
    size: int
    """Samples in an epoch."""
    identity: dict[str, Any]
    """JSON values that must be unchanged for a run to resume."""
    period: int = 0
    """If not 0, samples this far apart share inputs that are worth keeping."""
    prepares_ahead: bool = True
    """False if batches depend on the current weights, and so cannot be made in other processes."""

    @abstractmethod
    def batch(self, samples: Sequence[int]) -> Any:
        """The batch of these sample numbers, which count on through the epochs. The same on every call."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Named scores of the current weights, or none. Every process calls it."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write the model that users load."""

    def advance(self, step: int, progress: float) -> None:  # noqa: B027
        """Called before each update, with the share of the run that is done."""


def shuffled(sample: int, size: int, seed: int) -> int:
    """The item that a sample number stands for: each epoch is a new permutation of `range(size)`."""
    return int(_permutation(size, seed, sample // size)[sample % size])


@lru_cache(2)
def _permutation(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
