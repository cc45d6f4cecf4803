import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

import whatwhere as ww
from whatwhere.training import Task, shuffled, train
from whatwhere.training.optimizers import orthogonalise
from whatwhere.weights import Schedule

SCHEDULE = Schedule(steps=30, optimizer="muon", rate=0.02, fade=0.5, workers=0)


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(40, 48), nn.ReLU(), nn.Linear(48, 1))

    def forward(self, x):
        return {"loss": (self.layers(x)[:, 0] - x[:, 0]).square().mean()}


class Toy(Task):
    def __init__(self, dies_at=None):
        self.objective, self.size, self.identity, self.dies_at = Regression(), 16, {}, dies_at
        self.data = torch.randn(16, 40)

    def batch(self, samples):
        return self.data[[shuffled(sample, self.size, 0) for sample in samples]]

    def advance(self, step, progress):
        if step == self.dies_at:
            raise KeyboardInterrupt

    def validate(self):
        return {"error": self.objective(self.data.to(self.objective.layers[0].weight.device))["loss"].item()}

    def save(self, path):
        save_file(self.objective.state_dict(), path)


def weights(run):
    return load_file(run / "model.safetensors")


def test_training_learns_and_logs(tmp_path):
    assert train(Toy(), SCHEDULE, tmp_path)["error"] < Toy().validate()["error"] / 10
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert {"training/loss", "validation/error"} <= set(log.Tags()["scalars"])


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, monkeypatch):
    train(Toy(), SCHEDULE, tmp_path / "whole")
    monkeypatch.setattr("whatwhere.training.loop._CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(Toy(dies_at=13), SCHEDULE, tmp_path / "broken")
    train(Toy(dies_at=0), SCHEDULE, tmp_path / "broken")
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_accumulating_equals_a_larger_batch(tmp_path):
    schedule = replace(SCHEDULE, steps=5, mixed_precision=False)
    train(Toy(), schedule, tmp_path / "large")
    train(Toy(), replace(schedule, batch=2, accumulate=2), tmp_path / "small")
    torch.testing.assert_close(weights(tmp_path / "small"), weights(tmp_path / "large"), atol=1e-3, rtol=0)


def test_minutes_end_an_endless_run(tmp_path):
    train(Toy(), replace(SCHEDULE, steps=10**9), tmp_path, minutes=0.005)
    assert 0 < torch.load(tmp_path / "checkpoint.pt")["clock"]["step"] < 10**9


def test_another_runs_folder_is_left_alone(tmp_path):
    train(Toy(), SCHEDULE, tmp_path)
    before = weights(tmp_path)
    with pytest.raises(ww.InputError, match=r"rate was 0\.02"):
        train(Toy(), replace(SCHEDULE, rate=1), tmp_path)
    (tmp_path / "checkpoint.pt").write_bytes(b"cut off")
    with pytest.raises(ww.InputError, match="damaged"):
        train(Toy(), SCHEDULE, tmp_path)
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(ww.InputError, match="no checkpoint"):
        train(Toy(), SCHEDULE, tmp_path)
    torch.testing.assert_close(weights(tmp_path), before)


def test_diverged_weights_are_not_stored(tmp_path):
    with pytest.raises(ww.InputError, match="diverged"):
        train(Toy(), replace(SCHEDULE, rate=1e30), tmp_path)
    assert not (tmp_path / "model.safetensors").exists()


def test_the_rate_follows_the_schedule():
    steps = Schedule(milestones=(0.25, 0.5), drop=0.2)
    assert [steps.factor(share) for share in (0, 0.25, 0.9)] == pytest.approx([1, 0.2, 0.04])
    assert [Schedule(fade=0.5).factor(share) for share in (0.4, 0.75)] == [1, 0.5]


def test_orthogonalising_keeps_directions_and_evens_out_their_sizes():
    torch.manual_seed(0)
    matrix = torch.randn(96, 48)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, 2) < 0.35


TWO_PROCESSES = """
import os, sys, torch
from dataclasses import replace
from pathlib import Path
from whatwhere import Boxes
from whatwhere.detection.datasets import open_dataset
from whatwhere.detection.lessons import Lessons
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.detection.task import DetectionTask
from whatwhere.simulate import ROOM_CLASSES
from whatwhere.training import train
from whatwhere.weights import override

rank, run = os.environ["RANK"], Path(sys.argv[2])
scans = labelled = open_dataset(sys.argv[1]).scans
if rank == "1":
    scans = [replace(s, read=lambda s=s: s.read()._replace(labels=Boxes())) for s in scans]
small = dict(points=900, centres="96,48,16,8", widths="8,8,8,8", seed_width=16, batch=1)
small |= dict(accumulate=2, steps=3)
for preset, changes in (("rooms", dict(steps=3, batch=1)), ("3dlg-scannet", small)):
    recipe = override(PRESETS[preset], changes)
    network = DetectionNetwork(recipe.settings, ROOM_CLASSES)
    first = torch.nn.utils.parameters_to_vector(network.parameters())
    task = DetectionTask(network, Lessons(recipe, ROOM_CLASSES, scans, ROOM_CLASSES), labelled[:3], False)
    scores = train(task, recipe.schedule, run / preset, minutes=60, device="cpu")
    last = torch.nn.utils.parameters_to_vector(network.parameters())
    torch.save((first, last, scores), run / f"{preset}{rank}.pt")
"""


def test_two_processes_end_with_equal_weights_when_one_has_only_empty_scans(tmp_path, labelled_rooms):
    (tmp_path / "job.py").write_text(TWO_PROCESSES)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    port = f"--master-port={20_000 + os.getpid() % 10_000}"
    subprocess.run([*torchrun, port, tmp_path / "job.py", labelled_rooms, tmp_path], check=True, timeout=400)
    for preset in ("rooms", "3dlg-scannet"):
        (first, last, scores), (_, other, other_scores) = (
            torch.load(tmp_path / f"{preset}{k}.pt") for k in (0, 1)
        )
        assert torch.equal(last, other)
        assert not torch.equal(last, first)
        assert scores == other_scores
