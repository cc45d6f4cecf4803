import pytest
import torch
from safetensors.torch import save_file

import whatwhere as ww


@pytest.fixture(scope="session")
def resnet():
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    return ResNetModel(ResNetConfig()).eval()


@pytest.fixture(scope="session", autouse=True)
def without_downloads(resnet, tmp_path_factory):
    """Random weights stand in for ImageNet's."""
    path = tmp_path_factory.mktemp("resnet") / "model.safetensors"
    save_file({f"resnet.{name}": tensor for name, tensor in resnet.state_dict().items()}, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WHATWHERE_RESNET50", str(path))
        yield


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Drives by day, night and day."""
    folder = tmp_path_factory.mktemp("town")
    ww.simulate_streets(folder, count=12, seed=5, drives=3)
    return folder


@pytest.fixture(scope="session")
def tiny():
    """Settings that shrink any preset."""
    sizes = {"points": 128, "widths": "8,8,16", "clusters": 4, "descriptor": 16, "neighbours": 4}
    return sizes | {"image_size": "64,48", "stages": 1, "batch": 4, "negatives": 3, "steps": 3, "workers": 0}


@pytest.fixture(scope="session")
def tiny_night():
    return {"width": 4, "blocks": 1, "side": 48, "crop": 32, "steps": 4, "pool": 2, "workers": 0}


@pytest.fixture(scope="session")
def sets():
    return lambda settings: [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="session")
def night_run(tmp_path_factory, town, tiny_night):
    run = tmp_path_factory.mktemp("night")
    ww.train_night(town, run, settings=tiny_night)
    return run


@pytest.fixture(scope="session")
def run(tmp_path_factory, town, tiny):
    run = tmp_path_factory.mktemp("run")
    ww.train_places(town, run, settings=tiny | {"steps": 20, "reverse": 0})
    return run


@pytest.fixture
def interrupted(monkeypatch):
    """Calls a training function, and stops it before a step as Ctrl-C would, with a checkpoint just made."""

    def call(task, step, train):
        advance = task.advance

        def stop(self, now, progress):
            if now == step:
                raise KeyboardInterrupt
            advance(self, now, progress)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("whatwhere.training.loop._CHECKPOINT_SECONDS", -1)
            patch.setattr(task, "advance", stop)
            train()

    return call


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
