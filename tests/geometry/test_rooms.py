"""Heading, floor, up and units of rooms made of cuboids."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from whatwhere.errors import InputError
from whatwhere.geometry import (
    dominant_heading,
    floor_height,
    level_room,
    parse_units,
    parse_up,
    voxel_downsample,
)
from whatwhere.geometry.scale import infer_units
from whatwhere.geometry.surfaces import sketch
from whatwhere.simulate import simulate_room

FURNITURE = [
    ([0.1, 0.1, 0], [2.0, 1.5, 0.5]),
    ([2.8, 1.8, 0.72], [1.4, 0.9, 0.03]),
    ([3.0, 1.2, 0], [0.45, 0.45, 0.45]),
    ([3.6, 2.8, 0], [0.45, 0.45, 0.45]),
    ([0.3, 3.4, 0], [1.2, 0.55, 0.9]),
    ([4.4, 0.2, 0], [0.55, 1.0, 1.9]),
]


def cuboid(rng, corner, size, density, faces=range(6)):
    """Points on the faces numbered −x, +x, −y, +y, −z, +z."""
    parts = []
    for face in faces:
        points = rng.random((int(density * np.prod(size) / size[face // 2]), 3))
        points[:, face // 2] = face % 2
        parts.append(points * size + corner)
    return np.concatenate(parts)


def make_room(size=(5, 4, 2.6), density=400, furnished=True):
    rng = np.random.default_rng(0)
    parts = [cuboid(rng, [0, 0, 0], size, density)]
    for x, y in np.ndindex(int(size[0] // 5) * furnished, int(size[1] // 4)):
        for corner, extents in FURNITURE:
            parts.append(cuboid(rng, np.add(corner, [5 * x, 4 * y, 0]), extents, density, [0, 1, 2, 3, 5]))
    points = np.concatenate(parts)
    return points + rng.normal(0, 0.005, points.shape)


def turn(axes, *degrees):
    return Rotation.from_euler(axes, np.squeeze(degrees), degrees=True).as_matrix()


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(a @ b, -1, 1)))


ROOM = make_room()
STRAYS = np.random.default_rng(1).normal(0, 1000, (20, 3))
SCANS = {
    "whole": ROOM,
    "no ceiling": ROOM[ROOM[:, 2] < 2.1],
    "little floor": ROOM[(ROOM[:, 2] > 0.05) | (np.arange(len(ROOM)) % 20 == 0)],
    "strays": np.concatenate([STRAYS, ROOM]),
    "utm": ROOM + np.array([500_000, 5_600_000, 0]),
}
POSES = [
    *(turn("x", angle).round() for angle in (0, 90, 180, 270)),
    *(turn("y", angle).round() for angle in (90, 270)),
    turn("zx", 37, 25),
    turn("zx", 37, 110),
]


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("degrees", [0, 1.3, 37, 44.9, -71, 180])
def test_heading_follows_the_walls(scan, degrees):
    heading = dominant_heading(voxel_downsample(SCANS[scan] @ turn("z", degrees).T, 0.05))
    assert -np.pi / 4 <= heading < np.pi / 4
    assert abs((np.degrees(heading) - degrees + 45) % 90 - 45) < 0.3


def test_a_single_point_has_no_heading_and_is_its_own_floor():
    assert (dominant_heading([[1, 2, 3]]), floor_height([[1, 2, 3]])) == (0, 3)


@pytest.mark.parametrize("scan", SCANS)
def test_floor_height(scan):
    reflections = np.random.default_rng(2).uniform([0, 0, -2], [5, 4, 0], (200, 3))
    points = voxel_downsample(np.concatenate([SCANS[scan], reflections]), 0.05)
    assert floor_height(points + np.array([0, 0, 7.0])) == pytest.approx(7, abs=0.05)


# A ceiling with almost no floor under it, exactly upside down, passes for a floor without a ceiling.
@pytest.mark.parametrize(
    ("scan", "pose"),
    [(scan, pose) for scan in SCANS for pose in POSES if (scan, pose[2, 2]) != ("little floor", -1)],
)
def test_up_is_found_in_any_pose(scan, pose):
    levelling = level_room(SCANS[scan] @ pose.T)
    rotation = levelling.level_from_scan
    assert degrees_between(levelling.up, pose[:, 2]) < 0.5
    assert levelling.units == 1
    np.testing.assert_allclose(rotation @ levelling.up, [0, 0, 1], atol=1e-12)
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(rotation) > 0


def test_a_nearly_level_scan_is_left_alone():
    np.testing.assert_array_equal(level_room(ROOM @ turn("zx", 20, 1.5).T).level_from_scan, np.eye(3))


def test_order_of_points_does_not_matter():
    tilted = ROOM @ turn("x", 25).T
    np.testing.assert_array_equal(level_room(tilted).up, level_room(tilted[::-1]).up)


@pytest.mark.parametrize("pitch", [0, 15, 30])
def test_a_depth_frame_is_levelled(pitch):
    camera_from_room = turn("zx", 60, 90 + pitch)
    points = (make_room(density=3000) - [0.3, 1.9, 1.4]) @ camera_from_room.T
    points = points[(np.abs(points[:, :2]) < points[:, 2:] * [0.6, 0.45]).all(axis=1)]
    points = points[np.argsort(points[:, 2])]
    pixels = np.floor(points[:, :2] / points[:, 2:] * 60)
    seen = points[np.unique(pixels, axis=0, return_index=True)[1]]
    levelling = level_room(seen * 1000)
    assert degrees_between(levelling.up, camera_from_room[:, 2]) < 1
    assert levelling.units == 0.001


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("units", [0.01, 0.001, 0.3048])
def test_units_are_found(scan, units):
    assert level_room(SCANS[scan] / units).units == units


@pytest.mark.parametrize("units", [1, 0.3048])
@pytest.mark.parametrize("shape", [(10, 10, 1), (1, 1, 2), (2, 2, 3), (4, 4, 5)])
def test_buildings_are_measured_by_their_storeys(shape, units):
    room = make_room(density=60)
    building = np.concatenate([room + np.multiply(place, [5.2, 4.2, 2.9]) for place in np.ndindex(shape)])
    levelling = level_room(building / units)
    assert (levelling.units, levelling.up.tolist()) == (units, [0, 0, 1])


def test_a_furnished_hall_is_not_a_room_in_feet():
    assert level_room(make_room((20, 16, 7), density=40)).units == 1


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (ROOM / 30, "no room.*--units"),
        (ROOM * 17, "no room.*--units"),
        (ROOM / 0.0254, "no room.*--units"),
        (make_room((20, 16, 7), density=40, furnished=False), "both m and ft.*--units"),
        (make_room((9, 8, 2.6), furnished=False)[:, [2, 0, 1]], "--up"),
        (np.eye(3), "--up and --units"),
        (np.ones((500, 3)), "--up and --units"),
        (np.empty((0, 3)), "--up and --units"),
    ],
)
def test_unclear_scans_ask_for_a_flag(points, message):
    with pytest.raises(InputError, match=message):
        level_room(points)


def test_what_is_given_is_used_as_it_is():
    levelling = level_room(np.eye(3), up="-y", units="2.5")
    assert (levelling.up.tolist(), levelling.units) == ([0, -1, 0], 2.5)
    assert level_room(ROOM @ turn("x", 10).T, up="z").up.tolist() == [0, 0, 1]
    assert level_room(ROOM * 17, units=1 / 17).up.tolist() == [0, 0, 1]


def test_flags_are_parsed():
    assert [parse_units(name) for name in ("CM", " in", "1e-3", 2)] == [0.01, 0.0254, 0.001, 2]
    assert [parse_up(name).tolist() for name in ("+X", "-z")] == [[1, 0, 0], [0, 0, -1]]
    for wrong in ("yards", "0", "-1", "nan", "inf", ""):
        for parse, flag in ((parse_units, "--units"), (parse_up, "--up")):
            with pytest.raises(InputError, match=flag):
                parse(wrong)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [100, 160, 30_000])
@pytest.mark.parametrize("size", [(3, 3, 3), (4, 4, 0), (4, 0, 3), (0, 0, 3), (1e-30,) * 3, (1e30,) * 3])
def test_shapes_that_are_no_rooms_get_a_rotation_or_a_clear_error(size, count):
    points = np.random.default_rng(count).random((count, 3)) * size
    try:
        rotation = level_room(points).level_from_scan
    except InputError as error:
        assert "--u" in str(error)
    else:
        assert np.linalg.det(rotation) == pytest.approx(1)


def test_a_judge_settles_a_close_case():
    rng, size = np.random.default_rng(0), np.array([3.0, 3.0, 3.0])
    cube, axes = rng.uniform(0, size, (30_000, 3)), rng.integers(3, size=30_000)
    cube[np.arange(len(cube)), axes] = size[axes] * rng.integers(2, size=len(cube))
    assert level_room(cube).up.tolist() == [0, 0, 1]
    assert level_room(cube, judge=lambda reading: 5 * reading.up[1]).up.tolist() == [0, 1, 0]


def test_a_floor_too_wide_for_its_sketch_is_measured_by_its_middle_rooms():
    room = sketch(simulate_room("wide", kind="meeting room", thorough=True).points)
    assert infer_units(replace(room, whole=replace(room, spacing=4.5)), np.array([0.0, 0, 1])) == 1
