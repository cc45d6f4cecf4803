"""How a model is trained. It lives apart from the loop so that presets load without the loop's imports."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from whatwhere.weights.settings import require


@dataclass(frozen=True)
class Schedule:
    epochs: float = 1.0
    """Passes over the training data."""
    steps: int = 0
    """If not zero, the number of updates; it replaces `epochs`."""
    batch: int = 4
    """Samples per process and pass through the network."""
    accumulate: int = 1
    """Batches per update."""
    optimizer: Literal["muon", "adamw", "adam"] = "adamw"
    rate: float = 1e-3
    momentum: float = 0.9
    weight_decay: float = 0.0
    clip: float = 0.0
    """Largest norm of the gradient; 0 for any."""
    warmup: float = 0.0
    """Share of the run over which the rate rises from zero."""
    fade: float = 0.0
    """Share of the run, at its end, over which the rate falls to zero."""
    milestones: tuple[float, ...] = ()
    """Shares of the run at which the rate is multiplied by `drop`."""
    drop: float = 0.1
    mixed_precision: bool = True
    """bfloat16 on CUDA."""
    workers: int = 8
    """The most processes that prepare batches; fewer are used where cores are scarce."""

    def __post_init__(self) -> None:
        require(min(self.batch, self.accumulate) >= 1, "batch and accumulate must be at least 1")
        require(self.steps > 0 or self.epochs > 0, "steps or epochs must be above 0")

    def factor(self, progress: float) -> float:
        """The rate's multiplier at a share of the run."""
        rising = min((progress + 0.02 * self.warmup) / self.warmup, 1) if self.warmup else 1
        falling = min((1 - progress) / self.fade, 1) if self.fade else 1
        return rising * falling * self.drop ** sum(progress >= milestone for milestone in self.milestones)
