import json
import shutil
import subprocess
import sys

import pytest

import whatwhere as ww
from whatwhere.io import read_boxes


def test_detect_prints_a_table_or_writes_files(command, labelled_rooms, tmp_path):
    scan = labelled_rooms / "room0000.ply"
    boxes, printed = ww.detect(scan), command("detect", scan)
    assert [line.split()[0] for line in printed.out.splitlines()] == ["label", *(box.label for box in boxes)]
    assert "units m, up z" in printed.err
    for _ in range(2):  # A result may be replaced.
        assert command("detect", scan, "-o", tmp_path / "out").status == 0
    assert read_boxes(tmp_path / "out/room0000.json") == boxes


@pytest.mark.parametrize("name", ["boxes.json", "boxes.CSV"])
def test_one_scan_can_be_written_to_a_named_file(command, labelled_rooms, tmp_path, name):
    scan, other, target = labelled_rooms / "room0000.ply", labelled_rooms / "room0001.ply", tmp_path / name
    assert "Give -o a folder" in command("detect", scan, other, "-o", target).err
    assert "Change the name" in command("detect", scan, "-o", tmp_path / "a.json", "--format", "csv").err
    assert "holds labels" in command("detect", scan, "-o", scan.with_suffix(".json")).err
    assert list(tmp_path.iterdir()) == []
    assert command("detect", scan, "-o", target).status == 0
    assert [box.label for box in read_boxes(target)] == [box.label for box in ww.detect(scan)]


def test_detect_never_replaces_labels(command, labelled_rooms):
    before = (labelled_rooms / "room0000.json").read_bytes()
    result = command("detect", labelled_rooms / "room0000.ply", "-o", labelled_rooms)
    assert (result.status, "holds labels" in result.err) == (1, True)
    assert (labelled_rooms / "room0000.json").read_bytes() == before


def test_predictions_are_not_taken_for_labels(command, labelled_rooms, tmp_path):
    command("detect", shutil.copy(labelled_rooms / "room0000.ply", tmp_path), "-o", tmp_path)
    result = command("train", "detector", tmp_path, "-o", tmp_path / "run")
    assert (result.status, "predictions, not labels" in result.err) == (1, True)


@pytest.mark.parametrize("kept", [None, 0, 5000])
def test_a_bad_scan_gets_one_line_and_costs_the_others_nothing(command, labelled_rooms, tmp_path, kept):
    good, bad = labelled_rooms / "room0000.ply", tmp_path / "bad.ply"
    if kept is not None:
        bad.write_bytes(good.read_bytes()[:kept])
    alone = command("detect", bad)
    assert (alone.status, alone.out, alone.err.count("\n")) == (1, "", 1)
    assert str(bad) in alone.err
    assert command("detect", bad, good, "-o", tmp_path / "out").status == 1
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["room0000.json"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train detector simulated -o run --set bloks=1", "blocks"),
        ("train detector simulated -o run --set blocks", "KEY=VALUE"),
        ("train detector simulated -o run --set blocks=many", "whole number"),
        ("train detector simulated -o run --set widths=8,8", "differ in length"),
        ("train detector simulated -o run --preset big", "3dlg-scannet"),
        ("train detector . -o run", "no labelled scans"),
        ("detect scan.ply --model absent", "no such model"),
        ("detect scan.ply --device abacus", "not present"),
    ],
)
def test_mistakes_get_one_line(command, monkeypatch, tmp_path, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = command(*arguments.split())
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert cause in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("preset", "setting"),
    [
        ("3dlg-scannet", "blocks=3"),
        ("3dlg-scannet", "blocks=0"),
        ("3dlg-scannet", "interaction=none"),
        ("3dlg-sunrgbd", "interaction=attention"),
        ("3dlg-sunrgbd", "context=false"),
        ("votenet-scannet", "interaction=dpi"),
        ("votenet-sunrgbd", "head=bin-free"),
    ],
)
def test_presets_and_ablations_train_and_predict(command, labelled_rooms, narrow, tmp_path, preset, setting):
    changes = ("--preset", preset, *narrow, "--set", setting, "--set", "steps=2")
    assert command("train", "detector", labelled_rooms, "-o", tmp_path, *changes).status == 0
    key, value = setting.split("=")
    assert (
        str(json.loads(command("info", tmp_path / "model.safetensors", "--json").out)[key]).lower() == value
    )
    found = command("detect", labelled_rooms / "room0000.ply", "--model", tmp_path, "--min-score", 0)
    assert len(found.out.splitlines()) > 1
    assert (
        "mean"
        in command("evaluate", "detector", labelled_rooms, "--model", tmp_path, "--protocol", "benchmark").out
    )


def test_simulate_then_evaluate(command, tmp_path):
    assert command("simulate", "rooms", "-o", tmp_path, "--count", 3, "--seed", 5).status == 0
    rows = [line.split() for line in command("evaluate", "detector", tmp_path).out.splitlines()]
    labels = {box.label for path in tmp_path.glob("*.json") for box in read_boxes(path)}
    assert {row[0] for row in rows} == {"class", "mean", *labels}
    assert float(rows[-1][-2]) > 50


def test_help_imports_nothing_heavy():
    check = "import sys, whatwhere.cli; print({'torch', 'numba', 'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize(("form", "name"), [("csv", "room0000.csv"), ("labelcloud", "room0000.json")])
def test_other_formats_hold_the_same_boxes(command, labelled_rooms, tmp_path, form, name):
    scan = labelled_rooms / "room0000.ply"
    for _ in range(2):
        assert command("detect", scan, "--format", form, "-o", tmp_path).status == 0
    for box, same in zip(ww.detect(scan), read_boxes(tmp_path / name), strict=True):
        assert (box.label, box.corners) == (same.label, pytest.approx(same.corners, abs=1e-6))
