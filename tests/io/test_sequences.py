"""Data sets' own layouts, written here as their documentation describes them, and pairing by time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation, Slerp

from whatwhere import InputError, open_recording
from whatwhere.geometry.poses import rigid, transform
from whatwhere.io.timing import Trajectory, pair_by_time

quick = settings(max_examples=40, deadline=None, derandomize=True)
LANDMARKS = np.random.default_rng(0).uniform(-20, 20, (300, 3))


def motion(seed):
    return rigid(Rotation.random(random_state=seed).as_matrix(), np.random.default_rng(seed).normal(size=3))


def picture(path, value, dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((480, 640), value, dtype)).save(path, compress_level=1)


@pytest.fixture
def kitti(tmp_path):
    """Frames 1 and 2 of three. Every scan sees the same landmarks."""
    folder, camera_from_lidar = tmp_path / "sequences/07", motion(9)
    (folder / "velodyne").mkdir(parents=True)
    (tmp_path / "poses").mkdir()
    np.savetxt(tmp_path / "poses/07.txt", [motion(number)[:3].ravel() for number in range(3)], "%e")
    matrices = {"P2": [700, 0, 600, 42, 0, 700, 180, 0, 0, 0, 1, 0], "Tr": camera_from_lidar[:3].ravel()}
    (folder / "calib.txt").write_text("".join(f"{k}: {' '.join(map(str, v))}\n" for k, v in matrices.items()))
    for number in (1, 2):
        points = transform(np.linalg.inv(motion(number) @ camera_from_lidar), LANDMARKS)
        np.column_stack([points, np.full(300, 0.3)]).astype("<f4").tofile(
            folder / f"velodyne/{number:06}.bin"
        )
        picture(folder / f"image_2/{number:06}.png", number)
    return folder


def test_kitti_poses_put_every_scan_on_the_same_landmarks(kitti):
    recording = open_recording(kitti)
    assert [(shot.name, shot.read().image.max()) for shot in recording] == [("000001", 1), ("000002", 2)]
    for shot in recording:
        assert np.allclose(transform(shot.pose.matrix, shot.read().cloud), LANDMARKS, atol=1e-3)


def test_kitti_without_scans_has_the_colour_cameras_poses(kitti):
    (kitti / "velodyne").rename(kitti / "elsewhere")
    left_of_the_grey_camera = transform(motion(1), np.array([-0.06, 0, 0]))
    assert np.allclose(open_recording(kitti).shots[0].pose.position, left_of_the_grey_camera, atol=1e-5)


def test_kitti_without_calibration_has_its_lidar_look_ahead_and_up(kitti):
    (kitti / "calib.txt").unlink()
    axes = (np.linalg.inv(motion(1)) @ open_recording(kitti).shots[0].pose.matrix)[:3, :3].T
    assert np.allclose(axes[[0, 2]], [(0, 0, 1), (0, -1, 0)], atol=1e-5)


def test_kitti_with_another_sequences_poses_is_refused(kitti):
    np.savetxt(kitti / "poses.txt", [motion(number)[:3].ravel() for number in range(2)])
    with pytest.raises(InputError, match=r"poses\.txt.*frame 000002"):
        open_recording(kitti)


def test_tum_is_paired_by_time_and_posed_between_samples(tmp_path, notes):
    folder = tmp_path / "rgbd_dataset_freiburg2_desk"
    times = {"rgb": [1.000, 1.033, 1.066, 1.2], "depth": [1.012, 1.078, 1.14, 1.9]}
    for kind, stamps in times.items():
        names = [f"{1305031100 + time:.6f}" for time in stamps]
        for number, name in enumerate(names[:3]):
            picture(folder / kind / f"{name}.png", *((number,) if kind == "rgb" else (7500, np.uint16)))
        (folder / f"{kind}.txt").write_text("# a title\n" + "".join(f"{n} {kind}/{n}.png\n" for n in names))
    rows = [f"{1305031101 + step / 100:.4f} {step} 2 3 0 0 0.6 0.8" for step in range(10)]
    (folder / "groundtruth.txt").write_text("\n".join(["# timestamp tx ty tz qx qy qz qw", *rows]))
    first, second, third = open_recording(folder)
    assert (first.read().image.max(), second.read().image.max(), third.read().image) == (0, 2, None)
    assert (first.read().depth.max(), first.read().intrinsics[0, 0]) == (1.5, 520.9)
    assert (*second.pose.position, *second.pose.rotation) == pytest.approx(
        (7.8, 2, 3, 0, 0, 0.6, 0.8), abs=1e-3
    )
    assert third.pose is None
    for note in (
        "1 of the 4 files",
        "1 of 3 depth have no partner",
        "1 of 3 images",
        "1 frames have no pose",
    ):
        assert note in notes.text
    other = open_recording(folder, depth_scale=1000, intrinsics=[[400, 0, 320], [0, 400, 240], [0, 0, 1]])
    assert (other.shots[0].read().depth.max(), other.shots[0].read().intrinsics[0, 0]) == (7.5, 400)


def test_seven_scenes(tmp_path):
    for number, pose in enumerate([motion(0), np.full((4, 4), np.inf)]):
        picture(tmp_path / f"seq-01/frame-{number:06}.color.png", 9)
        picture(tmp_path / f"seq-01/frame-{number:06}.depth.png", (2500, 65535)[number], np.uint16)
        np.savetxt(tmp_path / f"seq-01/frame-{number:06}.pose.txt", pose, "%.7e", "\t ", "\t\r\n")
    tracked, lost = open_recording(tmp_path / "seq-01")
    frame = tracked.read()
    assert (tracked.name, frame.image.max(), frame.depth.max()) == ("frame-000000", 9, 2.5)
    assert frame.intrinsics.tolist() == [[585, 0, 320], [0, 585, 240], [0, 0, 1]]
    assert np.allclose(tracked.pose.matrix, motion(0), atol=1e-6)
    assert (lost.pose, lost.read().depth.max()) == (None, 0)
    with pytest.raises(InputError, match="such as seq-01"):
        open_recording(tmp_path)


def test_files_named_by_time_are_paired_by_it(tmp_path):
    (tmp_path / "clouds").mkdir()
    for number in range(3):
        np.save(tmp_path / f"clouds/1700000000{number}00000000.npy", np.ones((4, 3)))
        picture(tmp_path / f"images/1700000000.{number}1.png", number)
    assert [shot.read().image.max() for shot in open_recording(tmp_path)] == [0, 1, 2]
    for path in list((tmp_path / "images").iterdir()):
        path.rename(path.with_name(path.name.replace("17", "16")))
    with pytest.raises(InputError, match="one clock"):
        open_recording(tmp_path)


@quick
@given(st.integers(0, 999))
def test_partners_are_those_of_a_search_through_all_pairs(seed):
    rng = np.random.default_rng(seed)
    mine, theirs = np.arange(20) / 10 + rng.normal(0, 0.003, 20), np.sort(rng.uniform(0, 2, 90))
    gaps = np.abs(mine[:, None] - theirs)
    expected = [row.argmin() if row.min() <= 0.02 else None for row in gaps]
    assert [frame.get("b") for frame in pair_by_time("", {"a": mine, "b": theirs})] == expected


@quick
@given(st.integers(0, 999), st.floats(0, 0.4))
def test_a_trajectory_interpolates_as_scipy_does(seed, time):
    times, turns = np.arange(5) / 10, Rotation.random(5, random_state=seed)
    rows = np.column_stack([times * 3, times, -times, turns.as_quat()])
    trajectory = Trajectory(times[::-1], rows[::-1])
    expected = rigid(Slerp(times, turns)(time).as_matrix(), (3 * time, time, -time))
    assert np.allclose(trajectory.at(time), expected)
    assert trajectory.at(0.5) is trajectory.at(-0.1) is None
