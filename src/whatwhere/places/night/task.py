"""Night-to-day as a job for the training loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image

from whatwhere.io import atomic_write
from whatwhere.places.night.darkness import fit_night_test, measure_light
from whatwhere.places.night.networks import resized, to_tensor
from whatwhere.places.night.objective import CycleGAN
from whatwhere.places.night.settings import Recipe
from whatwhere.places.night.translator import NightToDay
from whatwhere.training import Task, shuffled
from whatwhere.weights import flatten

Images = Mapping[str, Sequence[Callable[[], np.ndarray]]]
"""What reads each image of "night" and of "day"."""
Item = TypeVar("Item")
_MEASURED, _VALIDATED, _SHOWN = 200, 16, 4


class NightTask(Task):
    objective: CycleGAN

    def __init__(
        self, model: NightToDay, recipe: Recipe, images: Images, validation: Images, seed: int
    ) -> None:
        self.model, self.recipe, self.images, self.seed = model, recipe, images, seed
        self.objective, self.size = CycleGAN(model.generator, recipe), max(map(len, images.values()))
        self.identity = {
            **flatten(recipe),
            **{f"number of {side} images": len(images[side]) for side in images},
        }
        self.validation = {
            side: [read() for read in _spread(some, _VALIDATED)] for side, some in validation.items()
        }
        measures = {
            side: [measure_light(read()) for read in _spread(images[side], _MEASURED)] for side in images
        }
        model.night_test.copy_(torch.from_numpy(fit_night_test(measures["night"], measures["day"])))

    def batch(self, samples: Sequence[int]) -> dict[str, torch.Tensor]:
        rng, batch = np.random.default_rng([self.seed, samples[0]]), {}
        for number, (side, images) in enumerate(self.images.items()):
            chosen = (images[shuffled(sample, len(images), 2 * self.seed + number)]() for sample in samples)
            batch[side] = to_tensor(np.stack([self._cropped(image, rng) for image in chosen]))
        return batch

    def validate(self) -> dict[str, float]:
        """A GAN's losses say little, so these only show that it runs. Recall is the real measure."""
        model, nights, days = self.model, self.validation["night"], self.validation["day"]
        return {
            "night images taken for night": _percent([model.is_night(image) for image in nights]),
            "day images left alone": _percent([not model.is_night(image) for image in days]),
            "translations taken for day": _percent(
                [not model.is_night(model.translate(one)) for one in nights]
            ),
        }

    def save(self, path: Path) -> None:
        self.model.save(path)
        nights = [
            resized(image, self.recipe.settings.side) for image in _spread(self.validation["night"], _SHOWN)
        ]
        pairs = [np.vstack([image, self.model.translate(image)]) for image in nights]
        with atomic_write(path.with_name("samples.png")) as temporary:
            Image.fromarray(np.hstack([pair for pair in pairs if len(pair) == len(pairs[0])])).save(temporary)

    def _cropped(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        image, crop = resized(image, self.recipe.settings.side), self.recipe.crop
        top, left = (rng.integers(length - crop + 1) for length in image.shape[:2])
        return image[top : top + crop, left : left + crop][:, :: rng.choice((-1, 1))]


def _spread(items: Sequence[Item], most: int) -> Sequence[Item]:
    return items[:: -(-len(items) // most)]


def _percent(flags: Sequence[bool]) -> float:
    return 100 * float(np.mean(flags))
