"""Training on a user's own labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.detection.datasets import LabelledScan
from whatwhere.detection.datasets.survey import Surveyed, hold_out, label_faults, same_rooms
from whatwhere.detection.frames import SCAN_FRAME
from whatwhere.detection.lessons import Lessons
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.io import write_boxes, write_cloud
from whatwhere.simulate import ROOM_CLASSES, simulate_room
from whatwhere.simulate.surfaces import TOP, Block, sample_blocks


@pytest.fixture(scope="module")
def room():
    return simulate_room("faults", kind="living room", thorough=True)


def surveyed(names, labels=None):
    one = ww.Boxes((ww.Box("chair", (0, 0, 0), (1, 1, 1)),))
    return [
        Surveyed(LabelledScan(name, None), boxes, 1.0)
        for name, boxes in zip(names, labels or [one] * len(names), strict=True)
    ]


def table_top(seed):
    """4 cm cubes on a board, beside an unlabelled ball. It is made 15 times too large, and shrunk."""
    rng = np.random.default_rng(seed)
    places = rng.permutation([(x, y) for x in (-1.2, 0, 1.2) for y in (-1.2, 0, 1.2)])[:4] + rng.uniform(
        -0.2, 0.2, (4, 2)
    )
    cubes = [Block(0.6, 0.6, 0.6, x, y, 0, rng.uniform(0, 2)) for x, y in places[1:]]
    blocks = [Block(4, 4, 0.001, faces=TOP), Block(0.6, 0.6, 0.6, *places[0], soft=9), *cubes]
    points = sample_blocks(blocks, [0] * 5, np.empty((0, 7)), seed).points / 15
    boxes = (
        ww.Box("cube", (c.x / 15, c.y / 15, 0.02), (0.04,) * 3, (0, 0, np.sin(c.yaw / 2), np.cos(c.yaw / 2)))
        for c in cubes
    )
    return points, ww.Boxes(tuple(boxes))


def test_one_class_of_small_cubes_is_learnt(tmp_path):
    for seed in range(6):
        points, boxes = table_top(seed)
        write_cloud(tmp_path / f"top{seed}.ply", points)
        write_boxes(tmp_path / f"top{seed}.json", boxes)
    write_cloud(tmp_path / "bare.ply", points[points[:, 2] < 0.001])
    write_boxes(tmp_path / "bare.json", ww.Boxes())
    ww.train_detector(
        tmp_path, tmp_path / "run", start="rooms", settings={"steps": 70, "rate": 4e-3, "batch": 2}
    )
    points, boxes = table_top(99)
    found = ww.detect(points, tmp_path / "run")
    assert [box.label for box in found] == ["cube"] * 3
    for box in boxes:
        assert min(np.linalg.norm(np.subtract(box.center, other.center)) for other in found) < 0.01


@pytest.mark.parametrize("keep", [True, False])
def test_other_classes_are_kept_unless_dropped(tmp_path, room, keep, notes):
    labels = ww.Boxes(
        (
            *(replace(box, label="settee") for box in room.boxes if box.label == "sofa"),
            ww.Box("settee", (50, 0, 0), (1, 1, 1)),
        )
    )
    write_cloud(tmp_path / "room.ply", room.points)
    write_boxes(tmp_path / "room.json", labels)
    ww.train_detector(tmp_path, tmp_path / "run", start="rooms", settings={"steps": 3, "keep_classes": keep})
    assert "labels hold no points: 1 settee" in notes.text
    detector = ww.Detector.load(tmp_path / "run")
    assert detector.classes == (*ROOM_CLASSES * keep, "settee")
    assert not keep or len(detector(room.points)) >= 0.7 * len(ww.detect(room.points))


@pytest.mark.parametrize("preset", ["rooms", "votenet-sunrgbd"])
def test_a_class_keeps_its_weights_when_the_list_changes(preset):
    old, new = (DetectionNetwork(PRESETS[preset].settings, classes) for classes in ("abc", "cxa"))
    assert new.adopt(old) > 0.99
    name = "head.classes.weight" if preset == "rooms" else "head.output.weight"
    torch.testing.assert_close(new.state_dict()[name][[-3, -1]], old.state_dict()[name][[-1, -3]])


def test_mirrored_labels_are_reported(room):
    assert label_faults(room.points, room.boxes) == []
    assert "y negated" in label_faults(room.points * (1, -1, 1), room.boxes)[-1]


@pytest.mark.parametrize(
    ("names", "rooms"),
    [
        ("scene0000_00 scene0000_01 scene0001_00", [0, 0, 1]),
        ("kitchen_1 kitchen_2 office_1", [0, 0, 1]),
        ("den den_rescan hall", [0, 0, 1]),
        ("scan_1 scan_2 scan_3", [0, 1, 2]),
        ("room0001 room0002", [0, 1]),
    ],
)
def test_rescans_are_known_by_name(names, rooms):
    assert same_rooms(surveyed([f"{name}.ply" for name in names.split()])).tolist() == rooms


def test_rescans_are_known_by_layout(room):
    turned = ww.Boxes(
        tuple(
            replace(box, center=(9 - box.center[1], box.center[0], box.center[2])) for box in room.boxes[1:]
        )
    )
    other = simulate_room("other", kind="living room", thorough=True).boxes
    assert same_rooms(surveyed(["one", "two", "three"], [room.boxes, other, turned])).tolist() == [0, 1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_room_stays_on_one_side_of_the_split(seed):
    names = [f"scene{room}_{take}.ply" for room in range(7) for take in range(3)]
    training, validation = ({scan.name[:6] for scan in side} for side in hold_out(surveyed(names), seed))
    assert (len(training), len(validation)) == (6, 1)
    assert not training & validation


def test_a_fragment_is_scored_by_its_labels_up_and_the_given_units(command, tmp_path):
    points = np.random.default_rng(0).uniform(0, 40, (8, 3))
    turns = Rotation.from_euler("x", -90, degrees=True) * Rotation.from_rotvec([[0, 0, 0.3], [0, 0, 1]])
    boxes = tuple(ww.Box("chair", (20, 20, 20), (9, 9, 9), tuple(turn)) for turn in turns.as_quat())
    ww.io.write_cloud(tmp_path / "a.ply", points)
    ww.io.write_boxes(tmp_path / "a.json", ww.Boxes(boxes))
    assert command("evaluate", "detector", tmp_path).err.strip().endswith("give --units")
    assert command("evaluate", "detector", tmp_path, "--units", "cm").status == 0


def test_a_coarse_label_takes_the_finer_class_that_the_teacher_sees():
    def cube(label, x, score=None):
        return ww.Box(label, (x, 0, 0.5), (1, 1, 1), score=score)

    labels = ww.Boxes((cube("other_furniture", 0), cube("other_furniture", 3), cube("crate", 6)))
    seen = [
        ("trash_can", 0, 0.2),
        ("lamp", 3, 0.9),
        ("trash_can", 6, 0.9),
        ("lamp", 9, 0.9),
        ("bed", 12, 0.2),
    ]
    lessons = Lessons(PRESETS["rooms"], (), (), ("other_furniture", "crate"))
    refined, others = lessons._consult(labels, ww.Boxes(tuple(cube(*one) for one in seen)), SCAN_FRAME)
    assert [box.label for box in refined] == ["trash_can", "other_furniture", "crate"]
    assert list(others) == [cube("lamp", 9, 0.9)]
