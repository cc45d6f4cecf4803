"""The optimisers that a schedule can name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from whatwhere.weights import Schedule


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made nearly orthogonal (Jordan et al., 2024), scaled to take AdamW's rates.

    torch.optim.Muon iterates in bfloat16, which most CPUs emulate far too slowly.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], rate: float, momentum: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "momentum": momentum, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
                average.lerp_(matrix.grad, 1 - group["momentum"])
                update = orthogonalise(matrix.grad.lerp(average, group["momentum"]))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=0.2 * group["lr"] * max(matrix.shape) ** 0.5)


def orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """Push all singular values towards 1 with a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix


def make_optimizers(model: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    rate, betas, decay = schedule.rate, (schedule.momentum, 0.999), schedule.weight_decay
    if schedule.optimizer != "muon":
        kind = torch.optim.AdamW if schedule.optimizer == "adamw" else torch.optim.Adam
        return [kind(weights, rate, betas, weight_decay=decay, fused=True)]
    # Muon suits hidden layers. Narrow matrices, which are inputs and outputs, stay with AdamW.
    hidden = {weight for weight in weights if weight.ndim == 2 and min(weight.shape) >= 40}
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW([w for w in weights if w not in hidden], rate, betas, weight_decay=0, fused=True)
    ]
    if hidden:
        optimizers.append(Muon([w for w in weights if w in hidden], rate, schedule.momentum, decay))
    return optimizers
