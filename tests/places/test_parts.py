"""The pipeline's parts beside independent references."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere import InputError
from whatwhere.geometry.poses import Pose, difference, invert, planar, transform
from whatwhere.places import dino
from whatwhere.places.answers import Candidate, Fix
from whatwhere.places.default import DefaultDescriber
from whatwhere.places.indices import Index, SignIndex, top_rows
from whatwhere.places.metrics import PlaceScores, judge
from whatwhere.places.overhead import Overhead
from whatwhere.places.patches import unit
from whatwhere.places.search import search
from whatwhere.places.sketch import Sketch, quantise


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
def test_patch_features_equal_those_of_transformers(onednn, monkeypatch):
    from transformers import AutoModel

    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: onednn)
    image = np.random.default_rng(0).integers(0, 256, (5 * 14, 8 * 14, 3), np.uint8)
    pixels = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    model = AutoModel.from_pretrained(dino.REPOSITORY, revision=dino.REVISION)
    with torch.no_grad():
        states = model(torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True)
        expected = model.layernorm(states.hidden_states[11])[0, 1:].reshape(5, 8, -1)
    assert np.allclose(dino.load_dino.__wrapped__("cpu")(image, 5, 8), expected, atol=2e-3)


def test_a_missing_image_model_says_how_to_supply_it(monkeypatch, tmp_path):
    real = dino.weights_file()

    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.delenv(dino.LOCAL_COPY, raising=False)
    with pytest.raises(InputError, match=f"could not be downloaded.*{dino.LOCAL_COPY}"):
        dino.load_dino.__wrapped__("cpu")
    monkeypatch.setenv(dino.LOCAL_COPY, str(tmp_path))
    with pytest.raises(InputError, match="missing, damaged"):
        dino.load_dino.__wrapped__("cpu")
    monkeypatch.setenv(dino.LOCAL_COPY, str(real))
    assert dino.weights_file() == real


def test_vlad_equals_a_literal_loop():
    patches = unit(np.random.default_rng(0).normal(size=(4, 6, 7, 128)).astype(np.float32))
    describer = DefaultDescriber().fitted([Sketch(grid) for grid in patches[1:]])
    centres, sums = describer.fit["centres"], np.zeros((32, 128))
    for patch in patches[0].reshape(-1, 128):
        closest = np.argmax([patch @ centre / np.linalg.norm(centre) for centre in centres])
        sums[closest] += patch - centres[closest]
    restored = DefaultDescriber.from_bytes(describer.to_bytes())
    expected = unit(unit(sums @ describer.fit["whitening"]).ravel())
    assert np.allclose(restored.describe(None, Sketch(patches[0]))["image"], expected, atol=1e-5)


def fences(rng):
    starts, runs = rng.uniform(-14, 14, (2, 12, 1, 2))
    feet = (starts + runs / 2 * rng.random((12, 250, 1))).reshape(-1, 2)
    return np.column_stack([feet, rng.uniform(0, 4, len(feet))]).astype(np.float32)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(-np.pi, np.pi), st.floats(-5, 5), st.floats(-5, 5))
def test_the_view_from_above_ignores_and_recovers_a_motion(seed, yaw, x, y):
    rng, motion = np.random.default_rng(seed), planar(yaw, (x, y, 0))
    points = fences(rng)
    place, other = Overhead(points, 0.6), Overhead(fences(rng), 0.6)
    query = Overhead(transform(invert(motion), points).astype(np.float32), 0.6)
    assert query.key() @ place.key() > 0.6 > query.key() @ other.key()
    _, degrees, number = max(query.yaws([other, place], 2))
    (_, correlations), (_, found) = query.motions([other, place], [0, degrees])
    assert number == 1
    assert 0.6 < correlations.max() <= 1
    assert np.less(difference(found[correlations.argmax()], motion), (0.7, 2)).all()


def test_search_is_exact_across_chunks_and_skips_missing_rows():
    rng = np.random.default_rng(0)
    codes, query, index = rng.integers(-127, 128, (9000, 20), np.int8), unit(rng.normal(size=20)), Index()
    for row in range(0, 9000, 2):
        index.put(row, codes[row])
    expected = unit(codes[:8500:2].astype(float)) @ query
    ranking = search({"cloud": index}, {"cloud": query}, {"cloud": 1}, 8500, 25)
    assert ranking.rows == (2 * np.argsort(-expected)[:25]).tolist()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 3000), st.integers(1, 6), st.floats(0, 1))
def test_the_top_rows_are_those_of_a_full_sort(length, count, missing):
    rng = np.random.default_rng(length)
    scores = np.where(rng.random(length) < missing, np.nan, rng.integers(0, 500, length))
    expected = sorted(np.flatnonzero(~np.isnan(scores)), key=lambda row: -scores[row])
    assert top_rows(scores, count) == expected[:count]


def test_signs_find_the_first_answers_of_an_exact_search():
    rng = np.random.default_rng(0)
    codes = {row: code for row, code in enumerate(rng.integers(-99, 100, (5000, 1100), np.int8)) if row % 7}
    index, vectors = SignIndex(codes.get), unit(np.array(list(codes.values()), np.float32))
    for row, code in codes.items():
        index.put(row, code)
    for query in unit(vectors[::500] + 0.1 * rng.normal(size=(9, 1100))):
        exact, similarities = vectors @ query, index.similarities(query, 5000)
        assert top_rows(similarities, 1) == [list(codes)[exact.argmax()]]
        assert np.nanmax(similarities) == pytest.approx(exact.max(), abs=1e-5)
        assert np.isnan(similarities[::7]).all()


def test_signs_hear_a_few_large_values_over_many_small_ones():
    rng = np.random.default_rng(0)
    codes = np.hstack([rng.integers(-99, 100, (3000, 30)), rng.integers(-2, 3, (3000, 1000))]).astype(np.int8)
    index = SignIndex(codes.__getitem__)
    for row, code in enumerate(codes):
        index.put(row, code)
    for row in range(0, 3000, 300):
        query = unit(np.concatenate([codes[row, :30], rng.integers(-2, 3, 1000)]).astype(np.float32))
        assert top_rows(index.similarities(query, 3000), 1) == [row]


def test_the_more_reliable_channel_leads_and_the_other_is_still_heard():
    vectors, indices = (
        unit(np.random.default_rng(0).normal(size=(300, 64))),
        {"image": Index(), "cloud": Index()},
    )
    for row, vector in enumerate(vectors):
        for index in indices.values():
            index.put(row, quantise(vector, np.int8)[0])
    query = {"image": vectors[7], "cloud": vectors[99]}
    for reliability, first in (({"image": 1, "cloud": 0.02}, 7), ({"image": 0.02, "cloud": 1}, 99)):
        rows = search(indices, query, reliability, 300, 10).rows
        assert rows[0] == first
        assert {7, 99} <= set(rows)


def test_scores_of_a_worked_example():
    places = {"a": Pose((0, 0, 0)), "b": Pose((100, 0, 0))}
    ranked = Candidate("a", 0.9), Candidate("b", 0.5)
    found, lost = Fix(True, 0.9, ranked, "a", places["a"]), Fix(False, 0.1, ranked)
    truths = [Pose((x, 0, 0)) for x in (3, 1, 99, 500, 600)]
    summary = PlaceScores(tuple(judge([found, lost, lost, found, lost], truths, places, 5, 10))).summary()
    assert (summary["known queries"], summary["unknown queries"]) == (3, 2)
    assert (summary["recall@1"], summary["recall@5"]) == (pytest.approx(200 / 3), 100)
    assert (summary["precision of found"], summary["unknown rejected"]) == (50, 50)
    assert summary["recall of found"] == pytest.approx(100 / 3)
