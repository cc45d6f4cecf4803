"""The state from which a run resumes."""

from __future__ import annotations

import io
import json
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from whatwhere.errors import InputError
from whatwhere.io import atomic_write
from whatwhere.weights import FILE_IN_RUN

_FREE_TO_CHANGE = {"epochs", "steps", "workers", "mixed_precision"}


@dataclass
class Clock:
    step: int = 0
    seconds: float = 0.0


@dataclass
class Checkpoint:
    run: Path
    identity: dict[str, Any]
    module: nn.Module
    optimizers: list[torch.optim.Optimizer]

    @property
    def path(self) -> Path:
        return self.run / "checkpoint.pt"

    def save(self, clock: Clock) -> None:
        state = {
            "identity": json.dumps(self.identity),
            "clock": asdict(clock),
            "module": self.module.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
        }
        # Writing by itself, torch would report a full disk as an internal error.
        torch.save(state, buffer := io.BytesIO())
        with atomic_write(self.path) as temporary:
            temporary.write_bytes(buffer.getbuffer())

    def restore(self) -> Clock:
        """Load the stored state, if there is one, and say how far it had come."""
        if not self.path.exists():
            if (self.run / FILE_IN_RUN).exists():
                raise InputError(
                    f"{self.run}: holds a model but no checkpoint. Choose another folder, "
                    f"and add --from {self.run} to start from that model."
                )
            return Clock()
        try:
            state = torch.load(self.path, "cpu", weights_only=True)
            stored, clock = json.loads(state["identity"]), Clock(**state["clock"])
        except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, TypeError, OSError) as error:
            raise InputError(
                f"{self.path}: is damaged. Train into another folder, with --from {self.run}."
            ) from error
        for key, value in json.loads(json.dumps(self.identity)).items():
            if key not in _FREE_TO_CHANGE and stored.get(key) != value:
                raise InputError(
                    f"{self.run}: holds a run whose {key} was {stored.get(key)}, not {value}. "
                    "Repeat its command to resume it, or choose another folder."
                )
        self.module.load_state_dict(state["module"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        return clock
