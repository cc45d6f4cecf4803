from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import whatwhere as ww
from whatwhere.geometry.poses import as_pose, planar
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.places.keyframes import keyframes
from whatwhere.simulate.streets import simulate_drives

PANORAMA = (gaussian_filter(np.random.default_rng(0).normal(size=(48, 900)), 2) * 300 + 128).clip(0, 255)


@pytest.fixture(scope="module")
def street():
    return simulate_drives(1, 0, 1)[0].shots[0].read().cloud[::8]


def recording(count, frame, pose=lambda number: None):
    shots = (
        Shot(str(n), lambda n=n: frame(n), None if pose(n) is None else as_pose(pose(n)))
        for n in range(count)
    )
    return Recording("walk", "walk", tuple(shots))


def kept(frames, distance=None):
    return np.array([int(shot.name) for shot in keyframes(frames, distance)])


def view(left):
    return Frame(np.dstack([PANORAMA[:, left : left + 64].astype(np.uint8)] * 3))


def test_a_long_drive_is_thinned_by_how_far_its_lidar_sees(street):
    for scale in (1, 0.1):
        frames = recording(
            400, lambda n, s=scale: Frame(cloud=street * s), lambda n, s=scale: (s * min(n, 300) / 5, 0, 0)
        )
        rows = kept(frames)
        assert 1 <= np.diff(rows).min() / 5 <= np.diff(rows).max() / 5 <= 4
        assert 280 < rows[-1] <= 300
    assert len(kept(frames, 0)) == 400


def test_a_short_or_already_thinned_recording_is_kept_whole(street):
    assert len(kept(recording(200, lambda n: Frame(cloud=street), lambda n: (0, 0, 0)))) == 200
    assert len(kept(recording(300, lambda n: Frame(cloud=street), lambda n: (min(n, 280) * 9, 0, 0)))) == 300


def test_a_turn_makes_a_keyframe_for_a_camera_only(street):
    def turning(number):
        return planar(np.radians(2 * number))

    assert kept(recording(20, view, turning), 1).tolist() == [0, 8, 16]
    assert kept(recording(20, lambda n: Frame(cloud=street), turning), 1).tolist() == [0]


def test_without_poses_a_changed_view_makes_a_keyframe(street):
    pan = kept(recording(300, lambda n: view(max(n - 100, 0))))
    assert pan[1] > 100
    assert 2 <= np.diff(pan[1:]).min() <= np.diff(pan[1:]).max() <= 16
    drive = kept(recording(40, lambda n: Frame(cloud=street - (max(n - 10, 0) / 2, 0, 0))), 1)
    assert drive[1] > 10
    assert 2 <= np.diff(drive[1:]).min() <= np.diff(drive[1:]).max() <= 12


def test_a_map_gives_the_stored_poses_of_its_keyframes():
    (drive,) = simulate_drives(5, 0, 1)
    shots = tuple(replace(shot, pose=as_pose((number, 0, 0))) for number, shot in enumerate(drive))
    with ww.PlaceMap.build(drive := replace(drive, shots=shots), keyframe_distance=1.5) as places:
        assert places.poses_of(drive) == {shot.name: shot.pose for shot in shots[::2]}
