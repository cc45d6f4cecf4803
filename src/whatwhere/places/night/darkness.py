"""Telling night images from day ones.

Brightness alone cannot: a camera's gain or night mode can make the night the brighter of the two.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.special import expit

MEASURES = 8
_RIDGE = 0.01


def measure_light(image: np.ndarray) -> np.ndarray:
    """A few statistics of an (H, W, 3) uint8 image, the first being its mean from 0 to 1, and then a 1."""
    small = np.asarray(Image.fromarray(image).resize((48, 36), Image.Resampling.BOX)) / 255
    grey, (red, _, blue) = small.mean(axis=2), small.mean(axis=(0, 1))
    colour = np.sqrt(np.ptp(small, axis=2).mean())
    return np.array(
        [grey.mean(), grey[:12].mean(), *np.quantile(grey, (0.1, 0.5, 0.9)), colour, red - blue, 1]
    )


def fit_night_test(nights: Sequence[np.ndarray], days: Sequence[np.ndarray]) -> np.ndarray:
    """Weights whose product with an image's measures is positive by night: a logistic regression."""
    measures, night = np.array([*nights, *days]), np.repeat([1.0, 0.0], [len(nights), len(days)])
    shares = np.where(night, 0.5 / len(nights), 0.5 / len(days))
    penalty, weights = _RIDGE * np.diag(measures.var(axis=0) + 1e-6), np.zeros(MEASURES)
    for _ in range(20):
        chance = expit(measures @ weights)
        slope = measures.T @ (shares * (chance - night)) + penalty @ weights
        weights -= np.linalg.solve((measures.T * shares * chance * (1 - chance)) @ measures + penalty, slope)
    return weights
