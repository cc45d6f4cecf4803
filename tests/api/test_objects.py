"""Objects in a map, on simulated flats."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.api.fusion import fuse
from whatwhere.geometry.poses import Pose, as_pose, invert, rigid, transform
from whatwhere.io import read_boxes
from whatwhere.io.frames import Frame, Shot
from whatwhere.simulate.flats import simulate_flat
from whatwhere.simulate.writing import write_recording


@pytest.fixture(scope="module")
def flat():
    return simulate_flat(2, ("bedroom", "meeting room"))


@pytest.fixture(scope="module")
def mapped(flat, tmp_path_factory):
    path = tmp_path_factory.mktemp("flat") / "flat.map"
    ww.map_with_objects(flat.walks[0], path).close()
    return path


@pytest.fixture
def places(mapped, tmp_path):
    (tmp_path / "copy.map").write_bytes(mapped.read_bytes())
    with ww.PlaceMap.open(tmp_path / "copy.map") as places:
        yield places


def twins(box, boxes, reach=0.25):
    return [
        b for b in boxes if b.label == box.label and np.linalg.norm(np.subtract(b.center, box.center)) < reach
    ]


def furniture(flat):
    return [box for box in flat.boxes if box.label in ("bed", "chair")]


def changed(walk, change):
    """The walk after a change to the world's points."""

    def shot(old):
        points = change(transform(old.pose.matrix, old.read().cloud))
        return replace(old, read=lambda: Frame(cloud=transform(invert(old.pose.matrix), points)))

    return replace(walk, shots=tuple(map(shot, walk.shots)))


def test_a_map_holds_each_piece_of_furniture_once(flat, places):
    counts = [len(twins(box, places.objects)) for box in furniture(flat)]
    assert len(counts) >= 5
    assert max(counts) == 1
    assert np.mean(counts) >= 0.8


def test_the_maps_frame_may_be_turned_and_far_away(flat, places):
    far = rigid(Rotation.from_euler("xz", (100, 30), degrees=True).as_matrix(), (5e5, 5.7e6, 40))
    walk = replace(flat.walks[0], shots=tuple(replace(s, pose=s.pose.moved(far)) for s in flat.walks[0]))
    objects = ww.map_with_objects(walk).objects
    np.testing.assert_allclose(objects.up, far[:3, 2], atol=0.02)
    assert objects.floor == pytest.approx(far[:3, 3] @ objects.up, abs=0.2)
    assert np.mean([len(twins(box.moved(far), objects)) == 1 for box in furniture(flat)]) >= 0.8


def test_a_query_gets_the_objects_around_it_in_its_own_frame(flat, places):
    bed = next(box for box in flat.boxes if box.label == "bed")
    shot = min(flat.walks[1], key=lambda shot: np.linalg.norm(np.subtract(shot.pose.position, bed.center)))
    fix = places.locate(cloud=shot.read().cloud)
    assert len(twins(bed.moved(invert(shot.pose.matrix)), fix.objects)) == 1


def test_a_second_walk_doubles_nothing_and_drops_what_has_gone(flat, places):
    bed, before = next(box for box in flat.boxes if box.label == "bed"), places.objects
    sensors = [shot.pose.position for shot in flat.walks[1]]

    def without_the_bed(points):
        # Each ray that ended on the bed goes on to the floor.
        hit, sensor = bed.contains(points, 0.05), sensors.pop(0)
        rays = points[hit] - sensor
        points[hit] = sensor + rays * sensor[2] / np.maximum(-rays[:, 2:], 0.3)
        return points

    walk = changed(flat.walks[1], without_the_bed)
    places.add_recording(walk, trust_poses=True)
    after = ww.update_objects(places, walk)
    assert twins(bed, before)
    assert not twins(bed, after, 0.6)
    counts = [len(twins(box, after)) for box in furniture(flat) if box.label == "chair"]
    assert max(counts) == 1
    assert np.mean(counts) >= 0.8


def test_what_a_walk_does_not_see_stays(flat, places):
    before, walk = places.objects, replace(flat.walks[1], shots=flat.walks[1].shots[:2])
    walk = changed(walk, lambda points: points[points[:, 0] > 0.5])
    places.add_recording(walk, trust_poses=True)
    after = ww.update_objects(places, walk)
    unseen = [box for box in before if box.center[0] < -0.5]
    assert unseen
    assert all(box in after for box in unseen)
    assert len(after) <= len(before) + 2


def test_a_probe_is_seen_before_a_wall_and_not_behind_it():
    depth, intrinsics = np.full((48, 64), 2, np.float32), np.array([[50.0, 0, 32], [0, 50, 24], [0, 0, 1]])
    shot = Shot("a", lambda: Frame(depth=depth, intrinsics=intrinsics), as_pose(np.eye(4)))
    fusion = fuse([shot], np.array([[0, 0, 1.0], [0, 0, 2.05], [0, 0, 2.5], [2, 0, 1], [0, 0, -1]]))
    assert fusion.seen.tolist() == [True, True, False, False, False]
    np.testing.assert_allclose(fusion.points[:, 2], 2, atol=1e-6)
    np.testing.assert_allclose(fusion.up, [0, -1, 0])


def test_the_commands(command, flat, tmp_path):
    path, walks = tmp_path / "a.map", [replace(walk, shots=walk.shots[:8]) for walk in flat.walks]
    assert (
        command("map", "build", write_recording(tmp_path / "one", walks[0]), "-o", path, "--objects").status
        == 0
    )
    assert "bed" in command("map", "objects", path).out
    assert command("map", "objects", path, "-o", tmp_path / "objects.json").status == 0
    before = read_boxes(tmp_path / "objects.json")
    command("locate", path, tmp_path / "one", "-o", tmp_path / "answers.jsonl")
    answers = map(json.loads, (tmp_path / "answers.jsonl").read_text().splitlines())
    assert any(box["label"] == "bed" for answer in answers for box in answer["objects"] or ())
    assert (
        command("map", "add", path, write_recording(tmp_path / "two", walks[1]), "--trust-poses").status == 0
    )
    assert command("map", "objects", path, "-o", tmp_path / "objects.json").status == 0
    assert len(read_boxes(tmp_path / "objects.json")) > len(before)
    assert command("map", "objects", path, "-o", path).status == 1


def test_a_recording_without_orientations_or_outdoors_is_refused_first(command, flat, tmp_path):
    walk = replace(flat.walks[0], shots=flat.walks[0].shots[:3])
    blind = replace(walk, shots=tuple(replace(shot, pose=Pose(shot.pose.position)) for shot in walk))
    result = command(
        "map", "build", write_recording(tmp_path / "a", blind), "-o", tmp_path / "a.map", "--objects"
    )
    assert (result.status, "orientation" in result.err) == (1, True)
    with pytest.raises(ww.InputError, match="only rooms"):
        ww.map_with_objects(changed(walk, lambda points: 15 * points), tmp_path / "a.map")
    assert not (tmp_path / "a.map").exists()
