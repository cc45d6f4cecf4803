"""Boxes in the files of labelling tools and spreadsheets."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere import Box, Boxes, InputError
from whatwhere.io import holds_predictions, read_boxes, read_labels, write_boxes
from whatwhere.io.box_files import write_labelcloud

ANGLES = (0.2, -0.1, 2.0)


def about(axis, angle):
    matrix, (a, b) = np.eye(3), ((axis + 1) % 3, (axis + 2) % 3)
    matrix[[a, a, b, b], [a, b, a, b]] = np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)
    return matrix


def xyz(values):
    return dict(zip("xyz", map(float, values), strict=True))


def labelcloud(angles):
    sides = {"length": 3, "width": 2, "height": 1}
    return {
        "objects": [
            {"name": "cart", "centroid": xyz([4, 5, 6]), "dimensions": sides, "rotations": xyz(angles)}
        ]
    }


def read(tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    (box,) = read_labels(tmp_path / "a.json")
    np.testing.assert_allclose([box.center, box.size], [[4, 5, 6], [3, 2, 1]])
    return box.axes


def test_labelcloud_turns_about_fixed_axes(tmp_path):
    x, y, z = map(about, range(3), ANGLES)
    signs = [(a, b, c) for c in (-1, 1) for a, b in ((-1, -1), (-1, 1), (1, 1), (1, -1))]
    vertices = (np.multiply(signs, (1.5, 1, 0.5)) @ (z @ y @ x).T + (4, 5, 6)).tolist()
    forms = (
        labelcloud(ANGLES),
        labelcloud(np.degrees(ANGLES) % 360),
        {"objects": [{"name": "a", "vertices": vertices}]},
    )
    for document in forms:
        np.testing.assert_allclose(read(tmp_path, document), z @ y @ x, atol=1e-9)


def test_small_angles_need_labelclouds_own_word(tmp_path):
    with pytest.raises(InputError, match="degrees or radians"):
        read(tmp_path, labelcloud([0, 0, 2]))
    for form, angle in (("centroid_abs", np.radians(2)), ("centroid_rel", 2)):
        (tmp_path / "_classes.json").write_text(json.dumps({"classes": [], "format": form}))
        np.testing.assert_allclose(read(tmp_path, labelcloud([0, 0, 2])), about(2, angle), atol=1e-9)


def test_sustechpoints_turns_about_its_own_axes(tmp_path):
    x, y, z = map(about, range(3), ANGLES)
    pose = {"position": xyz([4, 5, 6]), "scale": xyz([3, 2, 1]), "rotation": xyz(ANGLES)}
    np.testing.assert_allclose(read(tmp_path, [{"psr": pose, "obj_type": "Car"}]), x @ y @ z, atol=1e-9)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    names=st.lists(st.text("=+-@'\",; aé1", min_size=1).map(str.strip).filter(bool), max_size=3),
    seed=st.integers(0, 99),
    name=st.sampled_from(["a.csv", "a.json"]),
)
def test_results_come_back_as_they_were_written(tmp_path_factory, names, seed, name):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("boxes") / name
    turns = [turn / np.linalg.norm(turn) for turn in rng.normal(size=(len(names), 4))]
    boxes = Boxes(
        tuple(Box(n, rng.normal(size=3), rng.random(3), q, 0.5) for n, q in zip(names, turns, strict=True)),
        units=1.0,
    )
    write_boxes(path, boxes) if name == "a.csv" else write_labelcloud(path, boxes, "a.ply")
    assert holds_predictions(path)
    for box, same in zip(boxes, read_boxes(path), strict=True):
        assert (box.label, box.score) == (same.label, same.score)
        np.testing.assert_allclose(box.corners, same.corners, atol=1e-6)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    write_boxes(tmp_path / "a.csv", Boxes((Box("=1+1", (0, 0, 0), (1, 1, 1)),), aligned=True))
    assert (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()[1] == "'=1+1,,0,0,0,1,1,1"
    assert read_labels(tmp_path / "a.csv").aligned


def test_a_spreadsheets_labels(tmp_path):
    text = (
        "\ufeffMy labels\r\n\r\nLength;Width;Height;X (m);Y (m);Z (m);Class;{}\r\n3;2;1;0,5;1,25;2;bed;90\r\n"
    )
    (tmp_path / "a.csv").write_text(text.format("yaw_degrees"), encoding="utf-8", newline="")
    (box,) = read_labels(tmp_path / "a.csv")
    assert replace(box, rotation=None) == Box("bed", (0.5, 1.25, 2), (3, 2, 1), None)
    np.testing.assert_allclose(box.axes, about(2, np.pi / 2), atol=1e-9)
    (tmp_path / "a.csv").write_text(text.format("yaw"), encoding="utf-8", newline="")
    with pytest.raises(InputError, match="'yaw' is unclear"):
        read_labels(tmp_path / "a.csv")


def test_labelclouds_list_of_classes_only_grows(tmp_path):
    own = {"classes": [{"name": "cart", "id": 4, "color": "#123456"}], "default": 4, "format": "centroid_abs"}
    (tmp_path / "_classes.json").write_text(json.dumps(own))
    write_labelcloud(tmp_path / "a.json", Boxes((Box("bed", (0, 0, 0), (1, 1, 1)),)), "a.ply")
    first, second = json.loads((tmp_path / "_classes.json").read_text())["classes"]
    assert (first, second["name"], second["id"]) == (own["classes"][0], "bed", 5)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('"arm\nchair",1,2,0,1,1,1\nbed,4,2,0,2,1,1', "line break inside a cell"),
        ("chair,1,2,0,1,1,1\nbed,4,2,0,2,1,1\nTotal,5,4,0,3,2,2", "sum of the others"),
    ],
)
def test_a_spreadsheets_rows_that_are_not_boxes(tmp_path, rows, cause):
    (tmp_path / "a.csv").write_text(f"label,x,y,z,length,width,height\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_boxes(tmp_path / "a.csv")
