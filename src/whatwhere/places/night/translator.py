"""A trained translator, which turns night images into day and leaves the others alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch

from whatwhere.places.night.darkness import MEASURES, measure_light
from whatwhere.places.night.networks import Generator, resized, to_tensor
from whatwhere.places.night.settings import Settings
from whatwhere.places.patches import image_reliability
from whatwhere.places.stored import StoredModel
from whatwhere.weights import flatten, override


class NightToDay(StoredModel):
    """Called with an (H, W, 3) uint8 RGB image. A translated one has the size that the model works at."""

    kind: ClassVar[str] = "night"
    night_test: torch.Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, self.generator = settings, Generator(settings)
        self.register_buffer("night_test", torch.zeros(MEASURES))

    def description(self) -> dict[str, Any]:
        return {"settings": flatten(self.settings)}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self:
        return cls(override(Settings(), description["settings"]))

    def forward(self, image: np.ndarray) -> np.ndarray:
        # A generator would paint a scene on a black image, which would then pass for a working camera's.
        return self.translate(image) if self.is_night(image) and image_reliability(image) > 0 else image

    def is_night(self, image: np.ndarray) -> bool:
        measures = measure_light(image)
        if self.settings.dark:
            return bool(measures[0] < self.settings.dark)
        return bool(measures @ self.night_test.cpu().numpy() > 0)

    @torch.no_grad()
    def translate(self, image: np.ndarray) -> np.ndarray:
        day = self.generator(to_tensor(resized(image, self.settings.side)[None]).to(self.night_test.device))
        return (127.5 * day[0] + 128).byte().permute(1, 2, 0).contiguous().cpu().numpy()
