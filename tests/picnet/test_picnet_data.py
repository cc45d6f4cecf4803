"""Simulated streets, submaps, Oxford's layouts and its protocol."""

import csv
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.geometry.poses import Pose, transform
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.io.pickles import read_pickle
from whatwhere.io.recordings import open_recordings
from whatwhere.places.datasets import Drives, open_drives, oxford
from whatwhere.places.datasets.camera import pair_by_time, read_camera
from whatwhere.places.datasets.drives import hold_out
from whatwhere.places.picnet.settings import Preparation
from whatwhere.places.picnet.submaps import find_ground, prepare_cloud
from whatwhere.places.retrieval import ALL, score_retrieval, top_percent, true_matches
from whatwhere.simulate.streets import simulate_drives
from whatwhere.simulate.streets.solids import FOLIAGE, GROUND, Solid, cast
from whatwhere.simulate.streets.town import build_town

PUBLISHED = Path(__file__).parents[3] / "shared" / "data" / "layouts" / "pointnetvlad"
EAST, NORTH, START = 620084.402381, 5735712.768124, 1_415_985_057_262_127
"""The centre of a test square, and a time in microseconds."""
quick = settings(max_examples=25, deadline=None, derandomize=True)


def write_table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def drives_at(*places, queries=None):
    shots = (tuple(Shot(str(k), Frame, Pose(tuple(at))) for k, at in enumerate(some)) for some in places)
    return Drives("", tuple(Recording(str(k), "", some) for k, some in enumerate(shots)), queries=queries)


@quick
@given(st.integers(0, 9999))
def test_rays_stop_where_marching_along_them_enters_a_solid(seed):
    rng = np.random.default_rng(seed)
    material, roof = [(0, 0), (0, 0.7), (FOLIAGE, 0)][seed % 3]
    solid = Solid(8, rng.normal(), 3, *rng.uniform(1, 3, 3), material, roof=roof, yaw=rng.uniform(0, 7))
    azimuths, slopes = rng.uniform(-0.3, 0.3, 6), rng.uniform(-0.3, 0.5, (6, 5))
    distances, owners = cast(np.array([solid], float), np.array([0, 0, 1.8]), azimuths, slopes)
    steps = np.arange(0, 15, 0.002)
    for (column, row), slope in np.ndenumerate(slopes):
        points = steps[:, None] * (np.cos(azimuths[column]), np.sin(azimuths[column]), slope) + (0, 0, 1.8)
        local = Rotation.from_euler("z", -solid.yaw).apply(points - solid[:3])
        inside = np.linalg.norm(local / solid[3:6], 2 if material else np.inf, axis=1) < 1
        inside &= local[:, 2] < solid.half_height - roof * np.abs(local[:, 1])
        stopped = inside | (points[:, 2] < 0)
        assert min(distances[column, row], 15) == pytest.approx(steps[stopped].min(initial=15), abs=0.01)
        assert not stopped.any() or owners[column, row] == (0 if inside[stopped.argmax()] else GROUND)


def test_drives_differ_but_their_scans_agree_through_their_poses():
    day, night, _, back = simulate_drives(10, seed=2, drives=4)
    frames, walls = [], []
    for shot in (day.shots[4], night.shots[4], back.shots[5]):
        frames.append(shot.read())
        points = transform(shot.pose.matrix, frames[-1].cloud[np.linalg.norm(frames[-1].cloud, axis=1) < 25])
        assert np.quantile(points[:, 2], 0.1) == pytest.approx(0, abs=0.05)
        walls.append(points[points[:, 2] > 3.3])
    assert all(np.median(KDTree(walls[0]).query(other)[0]) < 0.3 for other in walls[1:])
    assert frames[1].image.mean() < 0.4 * frames[0].image.mean()
    assert day.shots[4].pose.matrix[:, 0] @ back.shots[5].pose.matrix[:, 0] < -0.8


def test_a_town_has_look_alike_blocks():
    blocks = build_town(2000, "any").blocks
    assert 0.6 * len(blocks) < len({block.shape for block in blocks}) < len(blocks)


def test_simulating_repeats_by_seed_and_overwrites_nothing(command, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert command("simulate", "streets", "-o", tmp_path / name, "--count", 2, "--seed", seed).status == 0
    assert [len(drive) for drive in open_recordings(tmp_path / "a")] == [2] * 5
    a, b, c = ((tmp_path / name / "1-night/clouds/000001.ply").read_bytes() for name in "abc")
    assert a == b != c
    assert "already holds" in command("simulate", "streets", "-o", tmp_path / "a").err


@quick
@given(st.integers(0, 9999))
def test_the_ground_goes_even_when_it_slopes_and_a_wall_is_larger(seed):
    rng = np.random.default_rng(seed)
    ground, wall = (
        rng.uniform(-15, 15, (2000, 3)) * (1, 0.4, 0.001),
        rng.uniform(0, 12, (4000, 3)) * (1, 0, 1),
    )
    cloud = np.vstack([ground, wall + np.array([0, 6, 0])])
    tilted = Rotation.from_rotvec(rng.uniform(-0.12, 0.12, 3)).apply(cloud) + rng.normal(size=3)
    found = find_ground(tilted, 0.5, rng)
    assert found[:2000].all()
    assert not found[cloud[:, 2] > 1].any()


def test_submaps_have_the_benchmarks_form():
    cloud = simulate_drives(1, drives=1)[0].shots[0].read().cloud
    points = prepare_cloud(cloud, Preparation())
    assert points.shape == (4096, 3)
    assert np.abs(points).max() <= 1
    assert np.linalg.norm(points, axis=1).mean() == pytest.approx(0.5, abs=0.08)
    metres = 40 * prepare_cloud(cloud, Preparation(points=512, metric=True))
    assert metres[:, 2].min() > -1.5
    assert KDTree(metres).query(cloud[(cloud[:, 2] > -1) & (np.linalg.norm(cloud, axis=1) < 40)])[0].max() < 3
    for nothing in (cloud[:0], 0 * cloud, cloud[cloud[:, 2] < -1.7], np.ones((500, 3))):
        assert prepare_cloud(nothing, Preparation()) is None


@quick
@given(st.lists(st.integers(0, 99), min_size=1), st.sets(st.integers(0, 99), min_size=1))
def test_pairing_is_equation_1(wanted, offered):
    offered = sorted(offered)
    rows, gaps = pair_by_time(START + np.array(wanted), START + np.array(offered))
    expected = [min(offered, key=lambda other: abs(other - time)) for time in wanted]
    assert [offered[row] for row in rows] == expected
    assert gaps.tolist() == np.abs(np.subtract(wanted, expected)).tolist()


def test_a_mosaic_is_gbrg_and_a_colour_image_is_kept(tmp_path):
    Image.fromarray(np.tile(np.array([[100, 30], [200, 100]], np.uint8), (8, 10))).save(tmp_path / "raw.png")
    Image.new("RGB", (10, 8), (200, 100, 30)).save(tmp_path / "done.png")
    for name in ("raw.png", "done.png"):
        assert np.array_equal(read_camera(tmp_path / name), np.full((8, 10, 3), (200, 100, 30)))


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """Two runs that leave a test square westwards, with their images in a download of their own."""
    root = tmp_path_factory.mktemp("benchmark")
    for name, drive in zip(
        (oxford.DAY_RUNS[0], oxford.NIGHT_RUNS[0]), simulate_drives(14, drives=2), strict=True
    ):
        run, pictures, rows = root / "data/oxford" / name, root / "images" / name / "stereo/centre", []
        for folder in (run / "pointcloud_20m", run / "pointcloud_20m_10overlap", pictures):
            folder.mkdir(parents=True)
        for number, shot in enumerate(drive):
            time, frame = START + 3_000_000 * number, shot.read()
            rows.append((time, NORTH, EAST - 85 - 20 * number))
            for folder in run.glob("pointcloud_20m*"):
                (frame.cloud[:4096] / 60).astype("<f8").tofile(folder / f"{time}.bin")
            if number != 2:
                Image.fromarray(frame.image[::2, ::2, 1]).save(pictures / f"{time + 20_000}.png")
        for kind in ("20m", "20m_10overlap"):
            write_table(run / f"pointcloud_locations_{kind}.csv", "timestamp,northing,easting", rows)
    return root


def test_the_benchmark_splits_by_the_squares_and_reports_gaps(benchmark, notes):
    training, test = (open_drives(benchmark / "data", side, benchmark / "images") for side in (True, False))
    assert [len(drive) for drive in (*training.recordings, *test.recordings)] == [10, 10, 14, 14]
    assert test.queries[0].tolist() == [True] * 4 + [False] * 10
    assert training.positions()[0][0].tolist() == [EAST - 165, NORTH, 0]
    assert [shot.read().image is None for shot in test.recordings[0]][:4] == [False, False, True, False]
    assert "1 of 14 submaps have no image" in notes.text
    assert "2 of the protocol's 23 runs" in notes.text


def test_the_benchmark_trains_and_evaluates_by_command(benchmark, command, tmp_path, tiny, tiny_night, sets):
    data, images = benchmark / "data", ("--images", benchmark / "images")
    train = ("train", "places", data, "-o", tmp_path / "run", "--preset", "pic-04-pv", *sets(tiny))
    assert "--images" in command(*train).err
    result = command("train", "night", data, *images, "-o", tmp_path / "night", *sets(tiny_night))
    assert "10 night and 10 day" in result.err
    assert command(*train, *images, "--night", tmp_path / "night").status == 0
    result = command(
        "evaluate", "places", data, *images, "--model", tmp_path / "run", "-o", tmp_path / "r.png"
    )
    assert "mean of 2 pairs" in result.out
    assert "recall@1%" in result.out
    assert np.asarray(Image.open(tmp_path / "r.png")).std() > 10


@pytest.mark.parametrize(
    ("rows", "problem"), [([("1.41599E+15", NORTH, EAST)] * 2, "rounded"), ([(START, NORTH, EAST)], "4,096")]
)
def test_damaged_benchmark_files_are_named(tmp_path, rows, problem):
    write_table(tmp_path / "run/pointcloud_locations_20m.csv", "timestamp,northing,easting", rows)
    (tmp_path / "run/pointcloud_20m").mkdir()
    np.ones(300).tofile(tmp_path / f"run/pointcloud_20m/{START}.bin")
    with pytest.raises(ww.InputError, match=f"pointcloud_.*{problem}"):
        open_drives(tmp_path).recordings[0].shots[0].read()


@pytest.mark.parametrize("yaw", [0.4, 3.13])
def test_raw_scans_join_into_the_surfaces_that_they_saw(tmp_path, yaw):
    """In RobotCar's frames, where z is down, a car passes a wall 6 m to its right at 10 m/s."""
    run, mounts = (
        tmp_path / "run",
        {"ins": (-1.5, 0.1, 1, 0, 0.04, 0), "lms_front": (2, 0.2, 1, -0.04, -1.4, 0.03)},
    )
    for folder in (run / "lms_front", tmp_path / "extrinsics"):
        folder.mkdir(parents=True)
    for name, values in mounts.items():
        (tmp_path / "extrinsics" / f"{name}.txt").write_text(" ".join(map(str, values)))

    def matrix(x, y, z, roll, pitch, yaw):
        turn = (
            Rotation.from_euler("z", yaw) * Rotation.from_euler("y", pitch) * Rotation.from_euler("x", roll)
        )
        return np.block([[turn.as_matrix(), np.c_[[x, y, z]]], [0, 0, 0, 1]])

    def ins(seconds):
        heading = (yaw + 0.05 * np.sin(seconds) + np.pi) % (2 * np.pi) - np.pi
        return (
            NORTH + 10 * seconds * np.cos(yaw),
            EAST + 10 * seconds * np.sin(yaw),
            -111,
            0.01,
            0.02,
            heading,
        )

    right = np.array([-np.sin(yaw), np.cos(yaw), 0])
    rows = [(START + 50_000 * k, "INS_SOLUTION_GOOD", *ins(k / 20)) for k in range(130)]
    write_table(run / "gps/ins.csv", "timestamp,ins_status,northing,easting,down,roll,pitch,yaw", rows)
    for k in range(-3, 160):
        laser = matrix(*ins(k / 25)) @ np.linalg.inv(matrix(*mounts["ins"])) @ matrix(*mounts["lms_front"])
        rays = np.array([(np.cos(a), np.sin(a), 0) for a in np.linspace(0.6, 1.5, 8)])
        ranges = (6 - (laser[:3, 3] - (NORTH, EAST, 0)) @ right) / (rays @ laser[:3, :3].T @ right)
        (rays * ranges[:, None] + (0, 0, 500)).tofile(run / f"lms_front/{START + 40_000 * k}.bin")

    (drive,) = open_drives(tmp_path).recordings
    assert len(drive) == 3
    for number, shot in enumerate(drive):
        cloud = shot.read().cloud
        east, north, _ = (transform(shot.pose.matrix, cloud) - (EAST, NORTH, 0)).T
        np.testing.assert_allclose(north * right[0] + east * right[1], 6, atol=0.01)
        assert cloud[:, 1].max() < -5  # y is left
        assert cloud[:, 2].mean() < -1  # and the laser looks down
        assert np.ptp(cloud[:, 0]) == pytest.approx(20, abs=2)
        assert np.hypot(*np.subtract(shot.pose.position[:2], (EAST, NORTH))) == pytest.approx(
            10 + 20 * number, abs=1.5
        )
    (tmp_path / "extrinsics/ins.txt").unlink()
    with pytest.raises(ww.InputError, match=r"ins\.txt: is missing"):
        open_drives(tmp_path)


def test_validation_is_held_out_by_area():
    line = np.arange(200)[:, None] * (3.0, 4, 0)
    training, held = hold_out(drives_at(line, line[::-1] + 1), 50)
    assert len(held) == 60
    assert KDTree(np.vstack(held.positions())).query(np.vstack(training.positions()))[0].min() > 50
    assert len(training) > 300


def test_the_protocol_equals_a_loop():
    rng = np.random.default_rng(0)
    places = [rng.random((count, 3)) * (3000, 20, 0) for count in (250, 350, 40)] + [np.full((3, 3), 1e5)]
    vectors = [
        np.sin(at[:, :1] * np.linspace(0.001, 0.02, 8)) + rng.normal(0, 0.4, (len(at), 8)) for at in places
    ]
    vectors = [some / np.linalg.norm(some, axis=1, keepdims=True) for some in vectors]
    queries, curves, percents = [at[:, 0] < 900 for at in places], [], []
    for m, n in permutations(range(3), 2):
        firsts = []
        for at, vector in zip(places[n][queries[n]], vectors[n][queries[n]], strict=True):
            true = np.linalg.norm(places[m] - at, axis=1) <= 25
            if true.any():
                firsts.append(1 + true[np.linalg.norm(vectors[m] - vector, axis=1).argsort()].argmax())
        curves.append([100 * np.mean(np.array(firsts) <= count) for count in range(1, 26)])
        percents.append(curves[-1][(2, 4, 1)[m] - 1])
    described = [({"cloud": vector}, {}) for vector in np.vstack(vectors)]
    scores = score_retrieval(drives_at(*places, queries=queries), described, 25)
    np.testing.assert_allclose(scores.curves()[ALL], np.mean(curves, axis=0))
    assert scores.summary()[ALL]["recall@1%"] == pytest.approx(np.mean(percents))
    assert top_percent(3000) == 30


def test_a_constant_or_missing_descriptor_earns_nothing():
    line, same = np.arange(30)[:, None] * (100.0, 0, 0), ({"cloud": np.ones(1)}, {})
    for described in ([same] * 60, [same] * 30 + [({}, {})] * 30):
        assert max(score_retrieval(drives_at(line, line), described, 25).curves()[ALL]) == 0


@pytest.mark.skipif(not PUBLISHED.exists(), reason="needs the benchmark's own lists of queries")
def test_the_split_and_the_true_matches_are_the_benchmarks(tmp_path):
    database, expected = (
        read_pickle(PUBLISHED / f"oxford_evaluation_{x}.pickle") for x in ("database", "query")
    )
    for run in database:
        rows = [(Path(one["query"]).stem, one["northing"], one["easting"]) for one in run.values()]
        table = tmp_path / Path(run[0]["query"]).parents[1] / "pointcloud_locations_20m.csv"
        write_table(table, "timestamp,northing,easting", rows)
    write_table(tmp_path / "oxford/2014-05-19-13-20-57" / table.name, "timestamp,northing,easting", rows)
    drives = open_drives(tmp_path)
    places = drives.positions()
    assert (len(places), len(drives), sum(map(sum, drives.queries))) == (23, 9492, 3030)
    for m, n in permutations(range(23), 2):
        names = np.array([shot.name for shot in drives.recordings[n]])[drives.queries[n]]
        assert names.tolist() == [Path(one["query"]).stem for one in expected[n].values()]
        ours = true_matches(places[n][drives.queries[n]], places[m], 25)
        assert ours == [sorted(one[m]) for one in expected[n].values()]
