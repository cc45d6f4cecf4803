"""Images as grids of DINOv2 patch features: making one, judging the image, and matching two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from hashlib import shake_128

import numpy as np
from PIL import Image
from scipy import fft, ndimage

IMAGE_MODEL = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
WIDTH = 128
_PATCHES = 290
_AROUND, _FULL_SUPPORT = 3, 12


@dataclass(frozen=True, eq=False)
class Pairs:
    """Patches of two images that are each other's most similar."""

    mine: np.ndarray
    """(M, 2) centres as shares of the first image's height and width."""
    theirs: np.ndarray
    score: float
    """The share of patches whose neighbours have moved with them, weighted by similarity."""


def extract_patches(image: np.ndarray, device: str | None) -> np.ndarray:
    """(rows, columns, 128) float32 unit features of an (H, W, 3) uint8 image."""
    from whatwhere.places.dino import load_dino

    aspect = np.clip(image.shape[1] / image.shape[0], 1 / 6, 6)
    rows = round(np.sqrt(_PATCHES / aspect))
    features = load_dino(device)(image, rows, round(_PATCHES / rows))
    return unit(features @ _projection(features.shape[-1]))


def image_reliability(image: np.ndarray) -> float:
    """0 for a black, blank or pure-noise image, low for a blurred one, and 1 for one with detail."""
    grey = np.asarray(Image.fromarray(image).convert("L").resize((256, 192), Image.Resampling.BOX), "f")
    smooth = ndimage.gaussian_filter(grey, 2)
    contrast, detail = float(smooth.std()), float((grey - smooth).std())
    if contrast < max(0.5, 0.3 * detail):
        return 0.0
    return min(contrast / 4, 1) * min(detail / contrast / 0.1, 1)


def match_patches(mine: np.ndarray, theirs: np.ndarray) -> Pairs:
    """Only neighbours must move alike, so a shift, a turn or a step to the side costs little."""
    similarity = mine.reshape(-1, mine.shape[2]) @ theirs.reshape(-1, theirs.shape[2]).T
    best = similarity.argmax(axis=1)
    mutual = np.flatnonzero(similarity.argmax(axis=0)[best] == np.arange(len(best)))
    here = np.array(np.divmod(mutual, mine.shape[1]), np.int8)
    there = np.array(np.divmod(best[mutual], theirs.shape[1]), np.int8)
    flow = there - here
    near = np.abs(here[:, None] - here[:, :, None]).max(axis=0) <= _AROUND
    alike = np.abs(flow[:, None] - flow[:, :, None]).max(axis=0) <= 1
    support = np.minimum((near & alike).sum(axis=1) - 1, _FULL_SUPPORT) / _FULL_SUPPORT
    score = float(similarity[mutual, best[mutual]] @ support) / len(best)
    return Pairs((here.T + 0.5) / mine.shape[:2], (there.T + 0.5) / theirs.shape[:2], score)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. Zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


@cache
def _projection(width: int) -> np.ndarray:
    """An orthogonal one that is as good as random. Maps depend on it, so no generator's stream is used."""
    bits = np.unpackbits(np.frombuffer(shake_128(b"whatwhere").digest(width // 8), np.uint8))
    return ((1 - 2.0 * bits[:, None]) * fft.dct(np.eye(width), norm="ortho")[:, :WIDTH]).astype(np.float32)
