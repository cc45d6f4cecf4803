"""The pipeline on simulated drives and rooms, judged by the simulator's own poses."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.geometry.poses import difference, invert, planar, rigid, transform
from whatwhere.places.indices import SignIndex
from whatwhere.places.search import search
from whatwhere.simulate.streets import simulate_drives

CAMERA = np.array([[70, 0, 40], [0, 70, 30], [0, 0, 1.0]])
UTM = planar(0.7, (620455.9522, 5735197.7635, 60))


@cache
def drive(number, seed=0):
    """Frames and poses. Drive 2 follows drive 0, and drive 3 comes the other way."""
    return [(shot.read(), shot.pose.matrix) for shot in simulate_drives(14, seed, number + 1)[number]]


def mapped(*sensors, frames=None, origin=UTM):
    places = ww.PlaceMap.create()
    for number, (frame, pose) in enumerate(frames or drive(0)):
        pose = None if pose is None else origin @ pose
        places.add(f"m{number}", **{name: getattr(frame, name) for name in sensors}, world_from_sensor=pose)
    return places


shared = cache(mapped)


def assert_at(fix, truth, metres=0.15, degrees=0.5):
    assert fix.found
    assert np.less(difference(fix.world_from_sensor, truth), (metres, degrees)).all()


@pytest.mark.parametrize("sensor", ["level", "pitched", "270 degrees", "shuffled with gaps"])
def test_a_scan_from_the_other_direction_gets_its_pose(sensor):
    places = shared("cloud")
    for frame, pose in drive(3)[2:12:3]:
        cloud = frame.cloud
        if sensor == "pitched":
            mount = rigid(Rotation.from_euler("y", 10, degrees=True).as_matrix())
            cloud, pose = transform(invert(mount), cloud), pose @ mount
        elif sensor == "270 degrees":
            cloud = cloud[np.abs(np.arctan2(cloud[:, 1], cloud[:, 0])) < np.radians(135)]
        elif sensor == "shuffled with gaps":
            cloud = np.random.default_rng(0).permutation(np.vstack([cloud, 0 * cloud, np.nan * cloud]))
        fix = places.locate(cloud=cloud)
        assert_at(fix, UTM @ pose)
        nearest = np.argmin([difference(pose, other)[0] for _, other in drive(0)])
        assert fix.place == fix.candidates[0].place == f"m{nearest}"
        assert np.allclose(
            UTM @ drive(0)[nearest][1] @ fix.place_from_sensor, fix.world_from_sensor, rtol=0, atol=1e-6
        )


def test_the_nearest_place_is_named_even_if_the_search_missed_it(monkeypatch):
    frame, pose = drive(0)[6]

    def missing_it(*arguments):
        ranking = search(*arguments)
        return replace(ranking, rows=[row for row in ranking.rows if row != 6])

    monkeypatch.setattr("whatwhere.places.locating.search", missing_it)
    fix = shared("cloud").locate(cloud=frame.cloud)
    assert fix.place == fix.candidates[0].place == "m6"
    assert_at(fix, UTM @ pose)


def test_a_map_that_outgrows_exact_search_answers_alike(monkeypatch):
    monkeypatch.setattr("whatwhere.places.contents.EXACT_PLACES", 13)
    places, (frame, pose) = mapped("cloud", frames=drive(0)[:13]), drive(3)[7]
    before = places.locate(cloud=frame.cloud)
    places.add("last", cloud=drive(0)[13][0].cloud)
    after = places.locate(cloud=frame.cloud)
    assert isinstance(places._contents.indices["cloud"], SignIndex)
    assert after.place == before.place
    assert_at(after, UTM @ pose)


def test_the_scale_comes_from_the_data():
    places = ww.PlaceMap.create()
    for number, (frame, pose) in enumerate(drive(0)[:5]):
        places.add(number, cloud=frame.cloud / 10, world_from_sensor=rigid(pose[:3, :3], pose[:3, 3] / 10))
    frame, pose = drive(2)[2]
    assert_at(places.locate(cloud=frame.cloud / 10), rigid(pose[:3, :3], pose[:3, 3] / 10), metres=0.015)


def test_another_town_is_unknown():
    for frame, _ in drive(0, seed=5)[::3]:
        fix = shared("cloud").locate(cloud=frame.cloud)
        assert (fix.found, fix.reason, fix.place, fix.world_from_sensor) == (False, "unknown", None, None)
        scores = [candidate.score for candidate in fix.candidates]
        assert len(scores) == 14
        assert scores == sorted(scores, reverse=True)
        assert fix.confidence < 0.5


def test_a_bare_corridor_fixes_no_pose_and_leaves_the_place_to_the_image():
    def corridor(seed):
        rng = np.random.default_rng(seed)
        x, across = rng.uniform(-20, 20, 9000), rng.uniform(-1, 1, 9000)
        wall = np.arange(9000) % 3
        points = np.column_stack(
            [x, np.choose(wall, [-2, 3, across * 2.5 + 0.5]), np.where(wall < 2, across * 2 + 1, -1)]
        )
        return points + rng.normal(0, 0.01, points.shape)

    places = ww.PlaceMap.create()
    images = [frame.image for frame, _ in drive(0)[::6]]
    for number, image in enumerate(images):
        places.add(number, image=image, cloud=corridor(number), world_from_sensor=(100 * number, 0, 0))
    assert not places.locate(cloud=corridor(9)).found
    fix = places.locate(image=images[1][20:, 30:], cloud=corridor(9))
    assert (fix.place, fix.place_from_sensor) == ("1", None)


@pytest.mark.parametrize("posed", [True, False])
def test_look_alikes_are_ambiguous_until_a_sequence_settles_it(posed):
    elsewhere = drive(0, seed=5)
    twin = [*elsewhere[:7], (drive(0)[6][0], elsewhere[7][1]), *elsewhere[8:]]
    frames = [*drive(0), *((frame, planar(0, (900, 0, 0)) @ pose) for frame, pose in twin)]
    places = mapped("cloud", frames=[(frame, pose if posed else None) for frame, pose in frames])
    query = drive(0)[6][0].cloud
    assert places.locate(cloud=query).reason == "ambiguous"
    track = ww.Track()
    for frame, _ in drive(0)[:6]:
        places.locate(cloud=frame.cloud, track=track)
    assert places.locate(cloud=query, track=track).place == "m6"
    assert places.locate(cloud=elsewhere[0][0].cloud, track=track).place == "m14"


def twinned_street():
    """Drive 0, and far away a copy of its shapes in other paint."""
    other = zip(drive(0), drive(0, seed=1), strict=True)
    copy = [
        (replace(frame, image=paint.image), planar(0, (900, 0, 0)) @ pose)
        for (frame, pose), (paint, _) in other
    ]
    return [*drive(0), *copy]


def test_a_twin_that_the_search_missed_still_makes_a_reversed_scan_ambiguous(monkeypatch):
    places, calls = mapped("cloud", frames=twinned_street()), []

    def only_the_copy_at_first(*arguments):
        calls.append(ranking := search(*arguments))
        return replace(ranking, rows=[row for row in ranking.rows if row >= 14 or len(calls) > 1])

    monkeypatch.setattr("whatwhere.places.locating.search", only_the_copy_at_first)
    assert places.locate(cloud=drive(3)[6][0].cloud).reason == "ambiguous"


def test_images_tell_twins_apart_only_if_they_face_the_same_way():
    places, (frame, pose) = mapped("cloud", "image", frames=twinned_street()), drive(0)[6]
    assert_at(places.locate(cloud=frame.cloud, image=frame.image), UTM @ pose)
    # What lies the other way happens to look like the copy's paint.
    assert not places.locate(cloud=drive(3)[7][0].cloud, image=drive(0, seed=1)[6][0].image).found


def test_a_second_lap_without_poses_is_no_look_alike():
    places = mapped("cloud", frames=[(frame, None) for frame, _ in drive(0) + drive(2)])
    fix = places.locate(cloud=drive(3)[7][0].cloud)
    assert fix.found
    assert fix.pose is None
    truth = invert((drive(0) + drive(2))[int(fix.place[1:])][1]) @ drive(3)[7][1]
    assert np.less(difference(fix.place_from_sensor, truth), (0.15, 0.5)).all()


def test_closing_loops_from_an_empty_map():
    places, route, closures = ww.PlaceMap.create(), drive(0) + drive(3), {}
    for number, (frame, pose) in enumerate(route):
        fix = places.locate(cloud=frame.cloud, skip_recent=8)
        if fix.found:
            closures[number] = fix
        drifted = planar(0.002 * number, (0.1 * number, 0, 0)) @ pose
        places.add(str(number), cloud=frame.cloud, world_from_sensor=drifted)
    assert set(closures) >= set(range(19, 27))
    for number, fix in closures.items():
        assert int(fix.place) < number - 8
        truth = invert(route[int(fix.place)][1]) @ route[number][1]
        assert np.less(difference(fix.place_from_sensor, truth), (0.3, 0.5)).all()
    assert closures[24].fit.overlap > 0.5 > closures[24].fit.error
    places.update_poses({str(number): pose for number, (_, pose) in enumerate(route)})
    assert_at(places.locate(cloud=drive(2)[5][0].cloud), drive(2)[5][1])


def test_an_image_gives_the_place_and_its_stored_pose():
    places, (frame, pose) = shared("image", "cloud"), drive(0)[9]
    fix = places.locate(image=frame.image[10::2, 24::2].mean(axis=2) * 0.6)
    assert fix.place == "m9"
    assert fix.place_from_sensor is None
    assert_at(fix, UTM @ pose, 1e-6, 1e-4)
    assert not places.locate(image=np.rot90(frame.image, 2)).found


def test_a_useless_sensor_does_not_spoil_the_other():
    places, (frame, pose) = shared("image", "cloud"), drive(2)[6]
    noise = np.random.default_rng(0).integers(0, 256, frame.image.shape, np.uint8)
    for image in (0 * frame.image, gaussian_filter(frame.image, (12, 12, 0)), noise, drive(0)[12][0].image):
        assert_at(places.locate(image=image, cloud=frame.cloud), UTM @ pose)
    for cloud in (np.empty((0, 3)), np.zeros((999, 3)), frame.cloud[:: len(frame.cloud) // 100]):
        assert places.locate(image=drive(0)[6][0].image, cloud=cloud).place == "m6"
    assert places.locate(image=0 * frame.image).reason == "blank"


def depth_image(seed, world_from_camera):
    """Boxes on the floor of a room, ray-cast. The camera has x right, y down and z forward."""
    rng = np.random.default_rng(seed)
    low = np.column_stack([rng.uniform(-3, 2.5, (14, 2)), np.zeros(14)])
    high = low + rng.uniform(0.3, 1.0, (14, 3))
    rows, columns = np.mgrid[:60, :80]
    rays = (
        np.stack([columns, rows, np.ones_like(rows)], -1)
        @ np.linalg.inv(CAMERA).T
        @ world_from_camera[:3, :3].T
    )
    origin, rays = world_from_camera[:3, 3], rays[:, :, None] + 1e-9
    ends = (np.array([low, high])[:, None, None] - origin) / rays
    enter, leave = ends.min(axis=0).max(axis=-1), ends.max(axis=0).min(axis=-1)
    walls = (
        ((np.array([[-3, -3, 0], [3, 3, 3]])[:, None, None, None] - origin) / rays)
        .max(axis=0)
        .min(axis=(2, 3))
    )
    return np.minimum(np.where((enter < leave) & (enter > 0), enter, np.inf).min(axis=-1), walls)


def camera(yaw, x=0.0, y=0.0):
    return planar(yaw, (x, y, 1.5)) @ rigid(Rotation.from_euler("x", -115, degrees=True).as_matrix())


def test_depth_alone_gives_a_pose_and_rejects_another_room():
    places = ww.PlaceMap.create()
    for number in range(16):
        pose = camera(number * np.pi / 8)
        places.add(number, depth=depth_image(1, pose), intrinsics=CAMERA, world_from_sensor=pose)
    for yaw in (0.9, 2.5, 4.0):
        pose = camera(yaw, 0.15, -0.1)
        millimetres = (depth_image(1, pose) * 1000).astype(np.uint16)
        assert_at(places.locate(depth=millimetres, intrinsics=CAMERA), pose, 0.03, 1)
        assert not places.locate(depth=depth_image(2, pose), intrinsics=CAMERA).found
    with pytest.raises(ww.InputError, match="has only depth"):
        places.locate(cloud=drive(0)[0][0].cloud)
