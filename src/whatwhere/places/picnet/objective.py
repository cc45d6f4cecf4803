"""What a training step computes: descriptors of a batch, and their losses."""

from __future__ import annotations

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from whatwhere.places.picnet.clouds import gather
from whatwhere.places.picnet.losses import lazy_quadruplet, truncated_smooth_ap
from whatwhere.places.picnet.network import FUSED, Inputs, PICNet
from whatwhere.places.picnet.settings import Recipe


class Batch(NamedTuple):
    inputs: Inputs
    """The frames of the tuples, one tuple after the other."""
    same: Tensor
    """(B, B): the frames that are each other's positives."""
    different: Tensor


class Objective(nn.Module):
    def __init__(self, network: PICNet, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.mined: Tensor | None = None
        """(N, D): the training frames' descriptors, as of the last time that mining looked."""
        self._frozen = recipe.frozen and "image" in network.settings.sensors
        if self._frozen:
            network.image_trunk.requires_grad_(False)
        if not recipe.fused_loss:
            network.global_attention.requires_grad_(False)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        recipe, vectors = self.recipe, self._branches(batch.inputs)
        weights = dict.fromkeys(vectors, 1.0)
        if len(vectors) == 2:
            weights = {FUSED: recipe.fused_loss, "image": recipe.image_loss, "cloud": recipe.cloud_loss}
            vectors[FUSED] = self.network.fuse(*self._spoilt(vectors["image"], vectors["cloud"]))
        terms: dict[str, Tensor] = {}
        for channel, weight in weights.items():
            # A branch without a loss is measured all the same: that shows when one sensor does all the work.
            if recipe.loss == "quadruplet":
                tuples = vectors[channel].unflatten(0, (-1, recipe.positives + recipe.negatives + 2))
                loss, active = lazy_quadruplet(tuples, recipe.positives, recipe.margins)
            else:
                loss, active = truncated_smooth_ap(
                    vectors[channel], batch.same, batch.different, recipe.truncation, recipe.temperature
                )
            terms |= {f"active {channel}": active} | ({f"loss {channel}": weight * loss} if weight else {})
        return terms

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._frozen:
            self.network.image_trunk.eval()
        return self

    def get_extra_state(self) -> Tensor | None:
        """In checkpoints, so that a resumed run mines as the unbroken one would have."""
        return self.mined

    def set_extra_state(self, state: Tensor | None) -> None:
        self.mined = state

    def _spoilt(self, image: Tensor, cloud: Tensor) -> tuple[Tensor, Tensor]:
        recipe, (swap, drop) = self.recipe, torch.rand(2, len(image), 1, device=image.device)
        # A query and its positives follow one another, so a frame this far back shows another place.
        image = torch.where(swap < recipe.wrong_images, image.detach().roll(recipe.positives + 1, 0), image)
        return image * (2 * drop >= recipe.sensor_dropout), cloud * (2 - 2 * drop >= recipe.sensor_dropout)

    def _branches(self, inputs: Inputs) -> dict[str, Tensor]:
        if not self.recipe.chunk:
            return self._pooled(inputs)
        count = math.ceil(max(len(field) for field in inputs if field is not None) / self.recipe.chunk)
        fields = [[None] * count if field is None else field.tensor_split(count) for field in inputs]
        parts = [
            checkpoint(self._pooled, Inputs(*part), use_reentrant=False) for part in zip(*fields, strict=True)
        ]
        return {sensor: torch.cat([part[sensor] for part in parts]) for sensor in parts[0]}

    def _pooled(self, inputs: Inputs) -> dict[str, Tensor]:
        vectors = {}
        for sensor, local in self.network.features(inputs):
            if sensor == "image" and self.recipe.patch_dropout:
                count = math.ceil(local.shape[1] * (1 - self.recipe.patch_dropout))
                local = gather(local, torch.rand(local.shape[:2], device=local.device).topk(count)[1])
            vectors[sensor] = self.network.head(sensor)(local)
        return vectors
