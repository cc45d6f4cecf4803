"""The shipped model, on simulated rooms that it has not seen."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.detection.metrics import Labelled, score
from whatwhere.detection.results import result_names
from whatwhere.simulate import simulate_room


@pytest.fixture(scope="module")
def detector():
    return ww.Detector.load(device="cpu")


@pytest.fixture(scope="module")
def room():
    return simulate_room("test", kind="meeting room", thorough=True)


def matched(boxes, others, move=lambda center: center, reach=0.15):
    """The share of the confident boxes that have a twin among the others."""
    confident = [box for box in boxes if (box.score or 1) > 0.5]
    assert len(confident) >= 4
    return np.mean(
        [
            any(
                other.label == box.label and np.linalg.norm(move(box.center) - np.array(other.center)) < reach
                for other in others
            )
            for box in confident
        ]
    )


def test_the_shipped_model_is_compact_and_good(detector):
    assert sum(weight.numel() for weight in detector.network.parameters()) <= 3e6
    rooms = [simulate_room(f"test {k}") for k in range(12)]

    def upright(boxes):
        rows = [[*box.center, *box.size, Rotation.from_quat(box.rotation).as_rotvec()[2]] for box in boxes]
        return Labelled(
            np.reshape(rows, (-1, 7)), [box.label for box in boxes], np.array([box.score for box in boxes])
        )

    found = [upright(detector(room.points, min_score=0.01, up="z", units="m")) for room in rooms]
    assert score([upright(room.boxes) for room in rooms], found).mean(4)[0] > 65


def test_the_same_points_in_any_container_or_order_give_the_same_boxes(detector, room, tmp_path):
    boxes = detector(room.points)
    ww.io.write_cloud(tmp_path / "room.ply", room.points)
    assert boxes == detector(room.points) == ww.detect(tmp_path / "room.ply", device="cpu")
    assert matched(boxes, detector(torch.from_numpy(room.points)), reach=0.05) == 1
    assert matched(boxes, detector(room.points[np.argsort(room.points[:, 0])]), reach=0.05) == 1


@pytest.mark.parametrize(
    ("angles", "per_metre", "offset"),
    [((0, 0, 37), 1, 0), ((-90, 0, 0), 1000, 0), ((25, 0, 10), 1 / 0.3048, 0), ((0, 0, 0), 1, 5.7e6)],
)
def test_results_are_in_the_scans_own_frame_and_units(detector, room, angles, per_metre, offset):
    turn = Rotation.from_euler("xyz", angles, degrees=True)

    def move(points):
        return turn.apply(np.array(points, float)) * per_metre + offset

    moved = detector(move(room.points))
    assert matched(detector(room.points), moved, move, 0.15 * per_metre) >= 0.85
    assert moved.units == pytest.approx(1 / per_metre)
    np.testing.assert_allclose(moved.up, turn.apply([0, 0, 1]), atol=0.02)
    np.testing.assert_allclose(moved[0].axes[:, 2], moved.up, atol=1e-6)
    assert moved[0].contains(move(room.points)).sum() > 50


def test_several_looks_find_the_same_objects_once(detector, room):
    one, many = detector(room.points, looks=1), detector(room.points, looks=8)
    assert one != many
    assert matched(many, one) >= 0.85
    assert matched(many, room.boxes) >= matched(one, room.boxes) - 0.05
    assert len(many) == pytest.approx(len(one), rel=0.2)


def test_threads_change_neither_the_boxes_nor_torchs_limit(detector, room):
    before, results = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(detector(room.points, looks=3))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    assert matched(*results, reach=1e-3) == 1


def test_aligned_boxes_follow_the_axes(detector, room):
    boxes = detector(room.points, aligned=True)
    assert boxes.aligned
    assert {box.rotation for box in boxes} == {(0, 0, 0, 1)}


def test_a_large_floor_is_tiled_and_each_object_found_once(detector, room):
    offsets = [np.array([8.3 * x, 8.9 * y, 0]) for x in range(3) for y in range(2)]
    strays = np.array([[1000.0, 0, 0], [0, -900, 40]])
    whole, single = (
        detector(np.vstack([*(room.points + offset for offset in offsets), strays])),
        detector(room.points),
    )
    assert np.mean([matched(single, whole, offset.__add__) for offset in offsets]) > 0.9
    assert len(whole) == pytest.approx(6 * len(single), rel=0.2)


def test_far_strays_change_nothing(detector, room):
    strays = np.array([[1000, 0, 0], [0, -900, 40], [1, 1, -800]], np.float32)
    assert detector(np.vstack([room.points, strays]), up="z") == detector(room.points, up="z")


@pytest.mark.parametrize("pitch", [3.2, 4.1])
def test_each_storey_is_searched(detector, room, pitch):
    offsets = [np.array([0, 0, pitch * storey]) for storey in range(3)]
    whole, single = detector(np.vstack([room.points + offset for offset in offsets])), detector(room.points)
    assert min(matched(single, whole, offset.__add__) for offset in offsets) > 0.85
    assert len(whole) == pytest.approx(3 * len(single), rel=0.2)
    assert whole.floor == pytest.approx(single.floor, abs=0.03)


def test_a_depth_image_is_a_scan(tmp_path):
    depth = np.full((8, 10), 2000, np.uint16)
    depth[0, :2] = 0, 65535
    Image.fromarray(depth).save(tmp_path / "frame.PNG")
    with pytest.raises(ww.InputError, match=r"intrinsics\.txt"):
        ww.read_cloud(tmp_path / "frame.PNG")
    (tmp_path / "intrinsics.txt").write_text("10 0 4\n0 20 3\n0 0 1\n")
    points = ww.read_cloud(tmp_path / "frame.PNG").points
    assert len(points) == 78
    np.testing.assert_allclose(points[[0, -1]], [[-0.4, -0.3, 2], [1, 0.4, 2]], rtol=1e-6)


def test_bare_walls_and_noise_give_no_boxes(detector):
    rng, size = np.random.default_rng(0), np.array([5, 4, 2.6])
    noise, walls = rng.uniform(0, size, (2, 50_000, 3))
    axes = rng.integers(3, size=len(walls))
    walls[np.arange(len(walls)), axes] = size[axes] * rng.integers(2, size=len(walls))
    assert list(detector(walls)) == []
    assert list(detector(noise, up="z", units="m")) == []


@pytest.mark.parametrize("count", [1, 3, 40])
def test_a_few_points_give_no_boxes(detector, room, count):
    assert list(detector(room.points[:count], up="z", units="m")) == []


def test_the_wrong_shape_is_shown(detector):
    with pytest.raises(ww.InputError, match=r"\(3, 50\)"):
        detector(np.zeros((3, 50)))


def test_results_never_share_a_name():
    paths = ["a/room.ply", "b/room.ply", "b/hall.ply", "b/hall.pcd", "b/den.las"]
    assert result_names(list(map(Path, paths))) == ["a_room", "b_room", "hall.ply", "hall.pcd", "den"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(detector, room):
    assert matched(detector(room.points), ww.detect(room.points, device="cuda"), reach=0.02) == 1


def test_a_tilted_scan_is_scored_in_its_labels_frame(detector, room, tmp_path):
    tilt = Rotation.from_euler("x", 8, degrees=True)
    ww.io.write_cloud(tmp_path / "a.ply", points := tilt.apply(room.points))
    chairs = [points[box.contains(room.points)] for box in room.boxes if box.label == "chair"]
    hulls = tuple(ww.Box("chair", tuple((p.min(0) + p.max(0)) / 2), tuple(np.ptp(p, axis=0))) for p in chairs)
    ww.io.write_boxes(tmp_path / "a.json", ww.Boxes(hulls, aligned=True))
    assert ww.evaluate_detector(tmp_path).map25 > 80
