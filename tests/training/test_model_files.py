import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

import whatwhere as ww
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.weights import flatten, override

RECIPE = PRESETS["rooms"]


def test_a_model_comes_back_whole(tmp_path):
    network = DetectionNetwork(override(RECIPE.settings, {"scale": "15", "indoors": "no"}), ("würfel", "b"))
    network.save(tmp_path / "model.safetensors")
    loaded = DetectionNetwork.load(tmp_path)
    assert (loaded.settings, loaded.classes) == (network.settings, network.classes)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict())


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (None, "not a whatwhere model"),
        ({"format": 99, "kind": "detector"}, "newer format"),
        ({"format": 1, "kind": "places"}, "is a places model"),
        ({"format": 1, "kind": "detector"}, "settings are damaged"),
        (
            {"format": 1, "kind": "detector", "settings": flatten(RECIPE.settings), "classes": ["a"]},
            "do not fit",
        ),
    ],
)
def test_unusable_models_are_named(tmp_path, header, cause):
    save_file({"x": torch.ones(1)}, tmp_path / "m.safetensors", header and {"whatwhere": json.dumps(header)})
    with pytest.raises(ww.InputError, match=f"m.safetensors: .*{cause}"):
        ww.Detector.load(tmp_path / "m.safetensors")


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_survive_being_typed(preset):
    typed = {key: str(value) for key, value in flatten(PRESETS[preset]).items()}
    assert override(RECIPE, typed) == PRESETS[preset]


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(sorted(flatten(RECIPE))), st.text("0123456789.,-einfatru ", max_size=6))
def test_any_text_gives_a_setting_of_the_right_type_or_a_clear_error(key, text):
    try:
        value = flatten(override(RECIPE, {key: text}))[key]
    except ww.InputError as error:
        assert "setting" in str(error)
    else:
        assert isinstance(value, type(flatten(RECIPE)[key]) if key not in ("epochs", "clip") else float)
