"""Where networks run."""

from __future__ import annotations

import os

import torch

from whatwhere.errors import InputError


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device, or the best one present."""
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        device = torch.device(name or best)
    except RuntimeError:
        device = torch.device("meta")
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    absent = device.type != best.type or (device.index or 0) >= torch.accelerator.device_count()
    if device.type != "cpu" and absent:
        raise InputError(
            f"The device {name} is not present. Use --device {best.type}, or leave the option out."
        )
    return device
