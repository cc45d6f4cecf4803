"""Model files as each format version wrote them. Later releases must open them and give the same outputs.

Their weights are random. The image trunk's repeat, so that the file packs small. The frame is simulated.
"""

import lzma
from pathlib import Path

import numpy as np
import pytest

from whatwhere.io.frames import Frame
from whatwhere.places.night.translator import NightToDay
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.weights.files import FORMAT_VERSION

versions = pytest.mark.parametrize(
    "folder", [Path(__file__).with_name(f"version-{number + 1}") for number in range(FORMAT_VERSION)]
)


@versions
def test_a_night_model_gives_its_stored_image(folder):
    stored = np.load(folder / "frame.npz")
    translated = NightToDay.load(folder / "night.safetensors")(stored["pixels"])
    np.testing.assert_allclose(translated.astype(int), stored["translated"], atol=1)


@versions
def test_a_picnet_gives_its_stored_descriptors(folder):
    stored = np.load(folder / "frame.npz")
    model = PICNetDescriber.from_bytes(lzma.decompress((folder / "picnet.safetensors.xz").read_bytes()))
    (vectors,) = model.describe_all([model.prepare(Frame(stored["pixels"], stored["points"]))])
    for channel in ("image", "cloud", "image+cloud"):
        np.testing.assert_allclose(vectors[channel], stored[channel], atol=5e-4)
