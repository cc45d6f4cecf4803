import zipfile
from collections import Counter

import numpy as np
import pytest
import trimesh

import whatwhere as ww
from whatwhere.geometry import dominant_heading
from whatwhere.simulate import ROOM_CLASSES, load_library, simulate_room
from whatwhere.simulate.surfaces import FRONT, Block, sample_blocks
from whatwhere.simulate.visibility import View, visible

NO_OPENINGS = np.empty((0, 7))


@pytest.fixture(scope="module")
def rooms():
    return [simulate_room(seed) for seed in range(60)]


def test_a_seed_gives_one_room(rooms):
    again = simulate_room(3)
    np.testing.assert_array_equal(again.points, rooms[3].points)
    assert again.boxes == rooms[3].boxes != rooms[4].boxes


def test_every_class_occurs_and_no_other(rooms):
    assert set(Counter(box.label for room in rooms for box in room.boxes)) == set(ROOM_CLASSES)


def test_labels_are_tight_around_points(rooms):
    for room in rooms[:8]:
        for box in room.boxes:
            local = (room.points[box.contains(room.points)] - box.center) @ box.axes
            np.testing.assert_allclose(np.ptp(local, axis=0), box.size, atol=0.051)


def test_rooms_stand_at_any_heading(rooms):
    headings = [dominant_heading(room.points) for room in rooms]
    assert np.histogram(headings, 4, (-np.pi / 4, np.pi / 4))[0].min() >= 5


def test_a_fully_rounded_block_is_a_ball():
    ball = sample_blocks([Block(1, 1, 1, 2, 3, 4, yaw=0.3, soft=9)], [7], NO_OPENINGS, 0)
    np.testing.assert_allclose(ball.points - (2, 3, 4.5), ball.normals / 2, atol=1e-5)
    assert set(ball.owners) == {7}


def test_a_screen_casts_the_shadow_that_geometry_predicts():
    blocks = [Block(4, 0.001, 3, faces=FRONT), Block(1, 0.001, 1, 0, 1.5, 1, faces=FRONT)]
    scene = sample_blocks(blocks, [0, 1], NO_OPENINGS, 0)
    seen = visible(scene.points, scene.normals, [View(0, 3, 1.5)])
    # Halfway to the wall, the screen's shadow is twice its size.
    from_middle = np.abs(scene.points[:, [0, 2]] - (0, 1.5)).max(axis=1)
    wall = scene.owners == 0
    assert not seen[wall & (from_middle < 0.92)].any()
    assert seen[wall & (from_middle > 1.15)].mean() > 0.98
    assert seen[~wall].mean() > 0.98


def test_library_models_get_their_size_and_front(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    seat = trimesh.creation.box(bounds=[[0, 0, 0], [10, 10, 10]])
    back = trimesh.creation.box(bounds=[[0, 10, 0], [10, 20, 1]])
    with zipfile.ZipFile(tmp_path / "own.sh3f", "w") as archive:
        archive.writestr("own/chair.obj", (seat + back).export(file_type="obj"))
        catalogue = (
            "name#1=Oak chair\r\nmodel#1=/own/chair.obj\r\nwidth#1=45\r\ndepth#1=50\r\nheight#1=90\r\n"
        )
        archive.writestr("PluginFurnitureCatalog.properties", catalogue)
    for _ in range(2):  # The second time comes from the cache.
        (model,) = load_library(tmp_path)["chair"]
        assert (model.label, model.size) == ("chair", (0.45, 0.5, 0.9))
        assert model.surface[model.surface[:, 2] > 0.6, 1].max() < -0.35


def test_a_folder_without_libraries_is_named(tmp_path):
    with pytest.raises(ww.InputError, match="sweethome3d-furniture"):
        ww.simulate_rooms(tmp_path / "out", furniture=tmp_path)


def test_existing_scans_are_not_replaced(labelled_rooms):
    with pytest.raises(ww.InputError, match="already holds"):
        ww.simulate_rooms(labelled_rooms, 1)
