"""A trained PIC-Net with its preprocessing: from frames to descriptors."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image

from whatwhere.io.frames import Frame
from whatwhere.places.describer import Vectors
from whatwhere.places.night.translator import NightToDay
from whatwhere.places.patches import image_reliability
from whatwhere.places.picnet.features import local_features
from whatwhere.places.picnet.network import Inputs, PICNet
from whatwhere.places.picnet.settings import Settings
from whatwhere.places.picnet.submaps import prepare_cloud
from whatwhere.places.sketch import SENSORS, Sketch
from whatwhere.places.stored import StoredModel
from whatwhere.weights import flatten, override

Arrays = dict[str, np.ndarray]
"""One frame's fields of `Inputs`."""


class PICNetDescriber(StoredModel):
    """A model that was trained on translated night images holds its translator, and goes on using it."""

    kind: ClassVar[str] = "places"

    def __init__(self, network: PICNet, night: NightToDay | None = None) -> None:
        super().__init__()
        self.network, self.night, self.settings = network, night, network.settings

    def description(self) -> dict[str, Any]:
        return {"settings": flatten(self.settings), "night": self.night and self.night.description()}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self:
        night = description["night"] and NightToDay.from_description(description["night"])
        return cls(PICNet(override(Settings(), description["settings"])), night)

    def describe(self, frame: Frame, sketch: Sketch) -> Vectors:
        arrays = self.prepare(frame, sketch.reliability)
        return self.vectors(self.collate([arrays]))[0] if arrays else {}

    def prepare(self, frame: Frame, sensors: Container[str] = SENSORS, prepared: bool = False) -> Arrays:
        """The network's inputs, without those of a blank image or an empty cloud."""
        arrays, settings = {}, self.settings
        used = [sensor for sensor in settings.sensors if sensor in sensors]
        if "image" in used and frame.image is not None and image_reliability(frame.image) > 0:
            image, (width, height) = (
                self.night(frame.image) if self.night else frame.image,
                settings.image_size,
            )
            arrays["pixels"] = np.array(
                Image.fromarray(image).resize((width, height), Image.Resampling.BILINEAR)
            )
        if "cloud" in used and frame.cloud is not None:
            points = prepare_cloud(frame.cloud, settings.preparation, prepared)
            if points is not None:
                arrays["points"] = points
            if points is not None and settings.cloud == "lpd":
                arrays["local"], neighbours = local_features(points)
                arrays["neighbours"] = neighbours[:, : settings.neighbours].astype(np.int32)
        return arrays

    def collate(self, frames: Sequence[Arrays]) -> Inputs:
        """Frames with the same sensors, on the network's device."""
        device = next(self.network.parameters()).device
        return Inputs(**{name: tensor.to(device) for name, tensor in stack(frames).items()})

    @torch.no_grad()
    def vectors(self, inputs: Inputs) -> list[Vectors]:
        channels = {name: vectors.cpu().numpy() for name, vectors in self.network(inputs).items()}
        return [dict(zip(channels, row, strict=True)) for row in zip(*channels.values(), strict=True)]

    def describe_all(self, frames: Sequence[Arrays]) -> list[Vectors]:
        """Prepared frames, whichever sensors each has."""
        described: dict[int, Vectors] = {}
        for fields in {frozenset(arrays) for arrays in frames if arrays}:
            rows = [row for row, arrays in enumerate(frames) if arrays.keys() == fields]
            described.update(
                zip(rows, self.vectors(self.collate([frames[row] for row in rows])), strict=True)
            )
        return [described.get(row, {}) for row in range(len(frames))]


def stack(frames: Sequence[Arrays]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(np.stack([arrays[name] for arrays in frames])) for name in frames[0]}
