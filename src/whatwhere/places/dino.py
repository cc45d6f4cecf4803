"""DINOv2-small's patch features (Oquab et al., 2023), computed directly from its published weights."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn import functional

from whatwhere.errors import InputError
from whatwhere.places.patches import IMAGE_MODEL
from whatwhere.weights.devices import choose_device

REPOSITORY, REVISION = IMAGE_MODEL.split("@")
LOCAL_COPY = "WHATWHERE_DINOV2"
PATCH, WIDTH, HEADS, BLOCKS = 14, 384, 6, 11
_FILE = "model.safetensors"
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32) * 255


class Dino:
    """The first eleven of its twelve blocks: the last one serves the class token more than the patches."""

    def __init__(self, weights: dict[str, torch.Tensor], device: torch.device) -> None:
        self._device = device
        self._weights = {name: tensor.to(device) for name, tensor in weights.items()}
        self._positions: dict[tuple[int, int], torch.Tensor] = {}
        for block in range(BLOCKS):
            at, own = f"encoder.layer.{block}.", self._weights
            for part in ("weight", "bias"):
                heads = [own.pop(f"{at}attention.attention.{x}.{part}") for x in ("query", "key", "value")]
                own[f"{at}qkv.{part}"] = torch.cat(heads)
        # The same arithmetic. On AMD processors oneDNN is twice as fast as torch's usual matrix product.
        self._packed = device.type == "cpu" and torch.backends.mkldnn.is_available()
        for name, weight in self._weights.items():
            if name.endswith(".weight") and weight.ndim > 1:
                rows = weight.flatten(1)
                self._weights[name] = torch.ops.mkldnn._reorder_linear_weight(rows) if self._packed else rows

    @torch.inference_mode()
    def __call__(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """(rows, columns, 384) layer-normed features of an (H, W, 3) uint8 image, resized to that grid."""
        resized = Image.fromarray(image).resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
        pixels = torch.from_numpy((np.asarray(resized) - _MEAN) / _DEVIATION).to(self._device)
        patches = pixels.view(rows, PATCH, columns, PATCH, 3).permute(0, 2, 4, 1, 3).flatten(2).flatten(0, 1)
        tokens = self._linear("embeddings.patch_embeddings.projection", patches)
        tokens = torch.cat([self._weights["embeddings.cls_token"][0], tokens]) + self._placed(rows, columns)
        for block in range(BLOCKS):
            self._block(f"encoder.layer.{block}.", tokens)
        return self._norm("layernorm", tokens[1:]).view(rows, columns, WIDTH).cpu().numpy()

    def _block(self, at: str, tokens: torch.Tensor) -> None:
        joined = self._linear(f"{at}qkv", self._norm(f"{at}norm1", tokens))
        query, key, value = joined.view(1, len(tokens), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)
        change = self._linear(f"{at}attention.output.dense", mixed)
        tokens.addcmul_(change, self._weights[f"{at}layer_scale1.lambda1"])
        hidden = self._linear(f"{at}mlp.fc1", self._norm(f"{at}norm2", tokens), gelu=True)
        tokens.addcmul_(self._linear(f"{at}mlp.fc2", hidden), self._weights[f"{at}layer_scale2.lambda1"])

    def _linear(self, name: str, values: torch.Tensor, gelu: bool = False) -> torch.Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        if self._packed:
            return torch.ops.mkldnn._linear_pointwise(
                values, weight, bias, "gelu" if gelu else "none", [], "none"
            )
        values = functional.linear(values, weight, bias)
        return functional.gelu(values) if gelu else values

    def _norm(self, name: str, values: torch.Tensor) -> torch.Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(values, (WIDTH,), weight, bias, eps=1e-6)

    def _placed(self, rows: int, columns: int) -> torch.Tensor:
        if (rows, columns) not in self._positions:
            learnt = self._weights["embeddings.position_embeddings"][0].cpu()
            grid = learnt[1:].T.reshape(1, WIDTH, 37, 37)
            grid = functional.interpolate(grid, (rows, columns), mode="bicubic")
            self._positions[rows, columns] = torch.cat([learnt[:1], grid[0].flatten(1).T]).to(self._device)
        return self._positions[rows, columns]


@cache
def load_dino(device: str | None = None) -> Dino:
    chosen, path = choose_device(device), weights_file()
    try:
        weights = load_file(path)
        if weights["embeddings.position_embeddings"].shape != (1, 37 * 37 + 1, WIDTH):
            raise KeyError
        return Dino(weights, chosen)
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(
            f"{path}: is missing, damaged or not the {_FILE} of {REPOSITORY}; download it again"
        ) from error


def weights_file() -> Path:
    """The user's own copy, else the hub's at the pinned revision, which is downloaded once."""
    if copy := os.environ.get(LOCAL_COPY):
        return Path(copy, _FILE) if Path(copy).is_dir() else Path(copy)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, _FILE, revision=REVISION))
    except Exception as error:  # The hub's client lets its HTTP library's own exceptions through.
        raise InputError(
            f"The image model {REPOSITORY} (88 MB) could not be downloaded ({type(error).__name__}). "
            f"Fetch https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{_FILE} on another machine "
            f"and set {LOCAL_COPY} to its path. Clouds and depth images need no download."
        ) from error
