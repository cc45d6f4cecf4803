"""Labelled boxes stored in a map."""

import json

import numpy as np
import pytest

import whatwhere as ww
from whatwhere.geometry.poses import invert, planar, transform
from whatwhere.places.answers import read_answers
from whatwhere.simulate.streets import simulate_drives

TURNED = (0, 0, np.sin(0.2), np.cos(0.2))


@pytest.fixture(scope="module")
def drive():
    return simulate_drives(3, 0, 1)[0]


@pytest.fixture
def furnished(drive, tmp_path):
    """A map with three objects that lie 3, 2 and 40 m from its second place."""
    here = drive.shots[1].pose.matrix
    spots = {"table": (3, 0, 0), "'); --": (0, -2, 0), "far": (0, 40, 0)}
    boxes = [ww.Box(name, transform(here, np.array(at)), (2, 1, 0.5), TURNED) for name, at in spots.items()]
    clouds = tmp_path / "clouds"
    clouds.mkdir()
    with ww.PlaceMap.create(tmp_path / "a.map") as places:
        for shot in drive:
            np.save(clouds / shot.name, shot.read().cloud)
            places.add(shot.name, cloud=shot.read().cloud, world_from_sensor=shot.pose)
        assert places.objects is None
        assert places.locate(cloud=drive.shots[1].read().cloud).objects is None
        places.set_objects(boxes)
        yield places


def test_an_answer_has_the_near_objects_in_the_sensors_frame(furnished, drive, command, tmp_path):
    query = tmp_path / "clouds/000001.npy"
    assert "'); -- 2.0 m, table 3.0 m" in command("locate", tmp_path / "a.map", query).out
    command("locate", tmp_path / "a.map", query, "-o", tmp_path / "out.jsonl")
    centres = [box["center"] for box in json.loads((tmp_path / "out.jsonl").read_text())["objects"]]
    assert np.allclose(centres, [(0, -2, 0), (3, 0, 0)], atol=0.02)
    expected = transform(invert(drive.shots[1].pose.matrix), furnished.objects[0].corners)
    assert np.allclose(read_answers(tmp_path / "out.jsonl")[0].objects[1].corners, expected, atol=0.02)


def test_objects_are_replaced_whole_or_not_at_all(furnished, tmp_path):
    with ww.PlaceMap.open(tmp_path / "a.map") as reader:
        with pytest.raises(ww.InputError):
            furnished.set_objects([ww.Box("lost", (0, 0, np.nan), (1, 1, 1))])
        assert [box.label for box in reader.objects] == ["table", "'); --", "far"]
        furnished.set_objects(ww.Boxes(up=(0, 0, 1), floor=0.5))
        assert reader.objects == ww.Boxes(up=(0, 0, 1), floor=0.5)
        assert reader.info()["objects"] == 0


def test_objects_follow_updated_poses(furnished):
    before, motion = furnished.objects[0].corners, planar(1, (5, 6, 0))
    furnished.update_poses({place.name: place.pose.moved(motion) for place in furnished.places})
    assert np.allclose(furnished.objects[0].corners, transform(motion, before))
