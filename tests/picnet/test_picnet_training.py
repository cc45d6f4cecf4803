"""Training, evaluating and mapping, as a user does."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

import whatwhere as ww
from whatwhere.io.recordings import open_recording
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.places.picnet.network import PICNet
from whatwhere.places.picnet.settings import PRESETS, Settings
from whatwhere.places.picnet.task import PlacesTask
from whatwhere.simulate.streets import simulate_drives


def weights(run):
    return load_file(run / "model.safetensors")


@pytest.mark.parametrize("trunk", ["resnet50", "dinov2"])
def test_the_trunks_equal_those_of_transformers(trunk, resnet, tmp_path, monkeypatch):
    from transformers import Dinov2Config, Dinov2Model

    theirs = resnet
    if trunk == "dinov2":
        theirs = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).eval()
        for weight in theirs.parameters():
            weight.data += 0.2 * torch.randn_like(weight) if weight.ndim == 1 else 0
        theirs.save_pretrained(tmp_path)
        monkeypatch.setenv("WHATWHERE_DINOV2", str(tmp_path))
    ours = PICNet(Settings(cloud="none", image=trunk, clusters=2, descriptor=2)).image_trunk.eval()
    ours.load_published()
    images = torch.randint(256, (2, 56, 70, 3), dtype=torch.uint8)
    pixels = (images / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        output = theirs(pixels.permute(0, 3, 1, 2), output_hidden_states=True)
        if trunk == "resnet50":
            expected = output.last_hidden_state.permute(0, 2, 3, 1)
        else:
            expected = theirs.layernorm(output.hidden_states[11])[:, 1:].view(2, 4, 5, -1)
    found = ours(images)
    assert_close(found, expected, atol=2e-3, rtol=1e-3)
    found.square().sum().backward()
    assert all(weight.grad is not None for weight in ours.parameters())


@pytest.mark.parametrize(
    ("change", "scored"),
    [
        ({}, "2"),
        ({"loss": "quadruplet", "batch": 4, "negatives": 6, "mining_steps": 20}, "2"),
        ({"cloud": "lpd", "steps": 160}, "1"),  # From so few points and frames, it learns only its own town.
    ],
)
def test_training_raises_recall(change, scored, tmp_path, tiny, two_towns):
    settings = tiny | {"image": "none", "widths": "16,16,32", "clusters": 8, "batch": 16, "steps": 80}
    settings |= change
    options = {"validate": two_towns / scored, "cache": two_towns / "cache"}
    before, after = (
        ww.train_places(
            two_towns / "1", tmp_path / str(steps), settings=settings | {"steps": steps}, **options
        )
        for steps in (1, settings["steps"])
    )
    assert after["recall@1"] > before["recall@1"] + 10


def test_reversed_clouds_teach_the_opposite_direction(tmp_path, tiny, two_towns):
    there, back = (tmp_path / "drives" / name for name in ("there", "back"))
    for source, copy in (("0-day", there), ("1-night", back)):
        shutil.copytree(two_towns / "2" / source, copy, ignore=shutil.ignore_patterns("images"))
    for path in back.glob("clouds/*"):
        ww.io.write_cloud(path, ww.read_cloud(path).points * (-1, -1, 1))
    settings = tiny | {"image": "none", "widths": "16,16,32", "clusters": 8, "batch": 16, "steps": 80}
    options = {"validate": tmp_path / "drives", "cache": two_towns / "cache"}
    one_way, both_ways = (
        ww.train_places(
            two_towns / "1", tmp_path / str(share), settings=settings | {"reverse": share}, **options
        )
        for share in (0, 0.5)
    )
    assert both_ways["recall@1"] > one_way["recall@1"] + 10


@pytest.fixture(scope="module")
def two_towns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towns")
    for seed, count in ((1, 80), (2, 40)):
        ww.simulate_streets(folder / str(seed), count, seed, drives=2)
    return folder


def test_a_resumed_run_equals_an_unbroken_one_while_mining(town, tiny, tmp_path, interrupted):
    settings = tiny | {"steps": 5, "batch": 1, "mining_start": 0.1, "hard_negatives": 2}

    def train(name):
        ww.train_places(
            town, tmp_path / name, preset="pic-04-lpd", settings=settings, cache=tmp_path / "cache"
        )

    train("whole")
    interrupted(PlacesTask, 3, lambda: train("broken"))
    assert torch.load(tmp_path / "broken/checkpoint.pt")["module"]["_extra_state"].shape == (36, 32)
    train("broken")
    assert_close(weights(tmp_path / "whole"), weights(tmp_path / "broken"), atol=0, rtol=0)


def test_cached_features_give_the_recall_that_evaluation_finds(run, town, tiny, tmp_path):
    scores = ww.train_places(town, tmp_path, start=run, validate=town, settings={"steps": 2, "near": 5})
    summary = ww.evaluate_retrieval(town, tmp_path, near=5).summary()
    assert scores["recall@1"] == pytest.approx(summary["all sensors"]["recall@1"], abs=1.5)
    for sensor in ("image", "cloud"):
        assert scores[f"recall@1 {sensor}"] == pytest.approx(summary[sensor]["recall@1"], abs=1.5)
    before, after = weights(run), weights(tmp_path)
    assert all(torch.equal(before[name], after[name]) for name in before if "image_trunk" in name)


def test_a_shared_cache_follows_the_settings_and_the_files(town, tiny, tmp_path):
    data, cache = shutil.copytree(town, tmp_path / "data"), tmp_path / "cache"

    def files(name, **changes):
        ww.train_places(data, tmp_path / name, settings=tiny | {"image": "none"} | changes, cache=cache)
        return len(list(cache.glob("*/*")))

    assert [files("a"), files("b", clusters=2), files("c", reach=30)] == [36, 36, 72]
    ww.io.write_cloud(data / "0-day/clouds/000000.ply", simulate_drives(1, 9, 1)[0].shots[0].read().cloud)
    assert files("d") == 73


def test_a_black_image_or_no_image_leaves_the_cloud_branch(run, town, tmp_path, command):
    data = shutil.copytree(town, tmp_path / "data")
    shutil.rmtree(data / "1-night/images")
    for path in data.glob("2-day/images/*"):
        Image.new("RGB", (64, 48)).save(path)
    result = command("evaluate", "places", data, "--model", run, "--protocol", "benchmark", "--json")
    pairs = json.loads(result.out)["pairs"]
    assert len(pairs) == 6
    for pair in pairs:
        assert pair["recalls"]["all sensors"] == pair["recalls"]["cloud"]
        assert pair["recalls"]["cloud"][0] > 50
        assert pair["recalls"]["image"][-1] == 0


@pytest.fixture
def pixels_for_dino(monkeypatch):
    """A map verifies images by DINOv2's patches. Their pixels do as well for the very same image."""

    def patches(image, rows, columns):
        pixels = np.asarray(Image.fromarray(image).resize((16 * columns, 8 * rows)), np.float32)
        cells = pixels.reshape(rows, 8, columns, 48).swapaxes(1, 2).reshape(rows, columns, 384)
        return cells - cells.mean(axis=2, keepdims=True)

    monkeypatch.setattr("whatwhere.places.dino.load_dino", lambda device: patches)


@pytest.mark.usefixtures("pixels_for_dino")
def test_a_map_holds_its_models_and_answers_with_either_sensor(run, night_run, town, tmp_path, command):
    copies = [shutil.copytree(source, tmp_path / source.name) for source in (run, night_run)]
    shots, files = open_recording(town / "1-night").shots, tmp_path / "few"
    shutil.copytree(town / "1-night", files, ignore=shutil.ignore_patterns("00000[1-46-9].*", "000010.*"))
    result = command(
        "map", "build", files, "-o", tmp_path / "a.map", "--model", copies[0], "--night", copies[1]
    )
    assert result.status == 0
    for copy in copies:
        shutil.rmtree(copy)
    with ww.PlaceMap.open(tmp_path / "a.map") as places:
        assert (places.info()["describer"], places.info()["preprocessor"]) == ("places", "night")
        frame = shots[5].read()
        for given in (
            {"image": frame.image},
            {"cloud": frame.cloud},
            {"image": 0 * frame.image, "cloud": frame.cloud},
        ):
            assert places.locate(**given).place == "000005"


def test_the_night_model_stays_with_the_network_that_was_trained_on_it(night_run, town, tiny, tmp_path):
    ww.train_places(town, tmp_path, settings=tiny | {"cloud": "none"}, night=night_run)
    model = PICNetDescriber.from_bytes(PICNetDescriber.load(tmp_path).to_bytes())
    frames = [open_recording(town / name).shots[0].read() for name in ("0-day", "1-night")]
    translated, model.night = [model.prepare(frame)["pixels"] for frame in frames], None
    assert [
        np.array_equal(model.prepare(f)["pixels"], t) for f, t in zip(frames, translated, strict=True)
    ] == [True, False]


def test_attention_is_drawn(run, town, tmp_path):
    frames = ww.view_attention(tmp_path / "a.png", town / "0-day", run, count=2)
    assert [(one.pixel_weights.shape, one.point_weights.shape) for one in frames] == [((12, 16), (128,))] * 2
    assert 0 < frames[0].point_weights.min() < frames[0].point_weights.max() < 1
    assert np.asarray(Image.open(tmp_path / "a.png")).std() > 20


def test_drives_without_images_train_the_cloud_branch_unless_a_preset_says_otherwise(town, tiny, tmp_path):
    data = shutil.copytree(town, tmp_path / "data", ignore=shutil.ignore_patterns("images"))
    ww.train_places(data, tmp_path / "run", settings=tiny)
    assert PICNetDescriber.load(tmp_path / "run").settings.sensors == ("cloud",)
    with pytest.raises(ww.InputError, match="--set image=none"):
        ww.train_places(data, tmp_path / "other", preset="pic-04-pv", settings=tiny)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--preset", "pic-05"), ", ".join(PRESETS)),
        (("--set", "cluster=3"), "clusters"),
        (("--set", "image=none", "--set", "other_place=900"), "beyond 900 m"),
        (("--night", "rooms"), "Give a night model"),
    ],
)
def test_mistakes_get_one_line(words, message, command, town, tmp_path):
    result = command("train", "places", town, "-o", tmp_path, *words)
    assert result.status == 1
    assert message in result.err
    assert result.err.count("\n") == 1


TWO_PROCESSES = """
import json, os, sys, torch, whatwhere as ww
from whatwhere.places.night import teaching as night
from whatwhere.places.picnet import teaching as places

town, folder, tiny, tiny_night = *sys.argv[1:3], *map(json.loads, sys.argv[3:])
loop, results = places.train, []
def train(task, *rest):
    scores = loop(task, *rest)
    results.append((torch.cat([w.flatten() for w in task.objective.parameters()]), scores))
places.train = night.train = train
ww.train_places(town, folder + "/places", preset="pic-04-lpd", validate=town, settings=tiny | {"batch": 1})
ww.train_night(town, folder + "/night", settings=tiny_night)
torch.save(results, f"{folder}/{os.environ['RANK']}.pt")
"""


def test_two_processes_end_with_equal_weights_and_scores(town, tiny, tiny_night, tmp_path):
    (tmp_path / "job.py").write_text(TWO_PROCESSES)
    torchrun = "-m torch.distributed.run --nproc-per-node=2 --master-addr=127.0.0.1"
    port = f"--master-port={30_000 + os.getpid() % 2000}"
    job = [tmp_path / "job.py", town, tmp_path, json.dumps(tiny), json.dumps(tiny_night)]
    subprocess.run([sys.executable, *torchrun.split(), port, *job], check=True, timeout=600)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert len(first) == 2
    assert_close(first, second, atol=0, rtol=0)
