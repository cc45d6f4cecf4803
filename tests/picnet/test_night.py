import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

import whatwhere as ww
from whatwhere.io.images import read_image
from whatwhere.places.night.darkness import fit_night_test, measure_light
from whatwhere.places.night.networks import Discriminator, Generator
from whatwhere.places.night.objective import CycleGAN, Pool
from whatwhere.places.night.settings import PRESETS, Settings
from whatwhere.places.night.task import NightTask
from whatwhere.places.night.translator import NightToDay
from whatwhere.weights import override


def test_the_published_sizes():
    """CycleGAN's code reports 11.378 and 2.765 million weights, some of them biases that a norm cancels."""
    with torch.device("meta"):
        generator, discriminator = Generator(Settings()), Discriminator(64)
    counts = [
        sum(weight.numel() for weight in network.parameters()) for network in (generator, discriminator)
    ]
    assert counts == pytest.approx([11.378e6, 2.765e6], rel=1e-3)
    assert Discriminator(2)(torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)


def test_one_sum_gives_the_gradients_of_the_two_published_steps(tiny_night):
    recipe = override(PRESETS["cyclegan"], tiny_night)
    model, (night, day) = CycleGAN(Generator(recipe.settings), recipe), torch.rand(2, 1, 3, 32, 32) * 2 - 1
    sum(model({"night": night, "day": day}).values()).backward()
    (g, f), (d_day, d_night) = model.generators.values(), model.discriminators.values()
    making = ((d_day(g(night)) - 1) ** 2).mean() + ((d_night(f(day)) - 1) ** 2).mean()
    making += 10 * (f(g(night)) - night).abs().mean() + 10 * (g(f(day)) - day).abs().mean()
    making += 5 * (g(day) - day).abs().mean() + 5 * (f(night) - night).abs().mean()
    judging = sum(
        (((d(real) - 1) ** 2).mean() + (d(fake.detach()) ** 2).mean()) / 2
        for d, real, fake in ((d_day, day, g(night)), (d_night, night, f(day)))
    )
    for loss, networks in ((making, model.generators), (judging, model.discriminators)):
        weights = list(networks.parameters())
        assert_close(
            [w.grad for w in weights], list(torch.autograd.grad(loss, weights)), atol=1e-3, rtol=1e-3
        )


def test_a_full_pool_shows_an_earlier_fake_half_of_the_time():
    fakes = torch.arange(1000.0)[:, None]
    shown = Pool(50)(fakes)
    assert torch.equal(shown[:50], fakes[:50])
    assert (shown <= fakes).all()
    assert (shown < fakes).sum() == pytest.approx(475, abs=60)


def test_night_is_told_from_day_even_if_the_camera_brightens_it(town):
    days, nights = ([read_image(path) for path in sorted(town.glob(f"{k}*/images/*"))] for k in (0, 1))
    for some in (nights, [(255 * (image / 255) ** 0.25).astype(np.uint8) for image in nights]):
        by_night, by_day = (np.array([measure_light(image) for image in side]) for side in (some, days))
        weights = fit_night_test(by_night[:6], by_day[:6])
        assert (by_day[6:] @ weights).max() < 0 < (by_night[6:] @ weights).min()


def test_only_night_images_are_translated(night_run, town):
    model = NightToDay.load(night_run)
    day, night = (read_image(town / name / "images/000003.jpg") for name in ("0-day", "1-night"))
    black = np.zeros_like(day)
    assert model(day) is day
    assert model(black) is black
    assert model(night).shape == (48, 64, 3)
    assert model(night[:, :253]).shape == (48, 51, 3)
    assert np.array_equal(NightToDay.from_bytes(model.to_bytes())(night), model(night))
    assert NightToDay(Settings(width=1, dark=0.99)).is_night(day)
    assert Image.open(night_run / "samples.png").height == 96


def test_a_resumed_run_equals_an_unbroken_one(night_run, town, tiny_night, tmp_path, interrupted):
    interrupted(NightTask, 3, lambda: ww.train_night(town, tmp_path, settings=tiny_night))
    ww.train_night(town, tmp_path, settings=tiny_night)
    assert_close(*(load_file(run / "model.safetensors") for run in (tmp_path, night_run)), atol=0, rtol=0)


def test_two_folders_train_and_one_is_refused(command, town, tiny_night, sets, tmp_path):
    dark = shutil.copytree(town / "1-night/images", tmp_path / "dark")
    result = command("train", "night", dark, town / "0-day", "-o", tmp_path / "run", *sets(tiny_night))
    assert result.status == 0
    assert "--night" in result.err
    result = command("train", "night", dark, "-o", tmp_path / "other")
    assert result.status == 1
    assert "has no night images" in result.err
