"""Each fast operator against a slow, obvious twin."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.errors import InputError
from whatwhere.geometry import ball_query, farthest_points, nearest, voxel_downsample, voxel_indices

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
UTM = np.array([500_000.0, 5_600_000.0, 300.0])


@st.composite
def clouds(draw):
    """Float32 clouds with what breaks trees and grids: ties, repeats, flatness and strays."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    points = rng.uniform(-1, 1, (draw(st.sampled_from([1, 2, 17, 300, 1500])), 3))
    shape = draw(st.sampled_from(["cube", "lattice", "line", "spot", "strays"]))
    if shape == "lattice":
        points = np.round(points * 4) / 4
    elif shape == "line":
        points[:, 1:] = 0
    elif shape == "spot":
        points[:] = points[0]
    elif shape == "strays":
        points[::50] *= 1000
    return points.astype(np.float32)


def squared_distances(queries, points):
    return ((queries[:, None] - points) ** 2).sum(axis=2)


def queries_for(points):
    return np.concatenate([points[:30], points[:30] + np.float32(0.1), [[9, 9, 9]]], dtype=np.float32)


@quick
@given(clouds(), st.integers(0, 200))
def test_farthest_points_match_brute_force(points, count):
    count = min(count, len(points))
    expected, distances = [], np.full(len(points), np.inf)
    while len(expected) < count:
        expected.append(distances.argmax())
        distances = np.minimum(distances, squared_distances(points[expected[-1:]], points)[0])
        distances[expected] = -1
    chosen = farthest_points(points, count)
    assert chosen.dtype == np.int64
    assert chosen.tolist() == expected


@quick
@given(clouds(), st.sampled_from([0.01, 0.25, 0.6, 5000.0]), st.sampled_from([1, 5, 48]))
def test_ball_query_matches_brute_force(points, radius, count):
    centres = queries_for(points)
    expected = []
    for row in squared_distances(centres, points):
        hits = np.flatnonzero(row < np.float32(radius**2))[:count].tolist() or [-1]
        expected.append(hits + hits[:1] * (count - len(hits)))
    assert ball_query(points, centres, radius, count).tolist() == expected


@quick
@given(clouds(), st.sampled_from([1, 3, 16, 100]))
def test_nearest_matches_brute_force(points, count):
    queries, count = queries_for(points), min(count, len(points))
    squared = squared_distances(queries, points)
    distances, indices = nearest(points, queries, count)
    np.testing.assert_array_equal(indices, np.argsort(squared, kind="stable")[:, :count])
    np.testing.assert_allclose(distances, np.sqrt(np.sort(squared)[:, :count]), rtol=1e-6)


def check_voxels(points, size):
    cells, labels = np.unique(np.floor(points.astype(np.float64) / size), axis=0, return_inverse=True)
    sums = np.stack([np.bincount(labels, column) for column in points.T], axis=1)
    means = voxel_downsample(points, size)
    assert (means.shape, means.dtype) == (cells.shape, points.dtype)
    expected = (sums / np.bincount(labels)[:, None])[labels]
    np.testing.assert_allclose(
        means[voxel_indices(points, size)], expected, rtol=2 * np.finfo(points.dtype).eps
    )


@quick
@given(clouds(), st.sampled_from([0.001, 0.25, 3.0]))
def test_voxels_match_brute_force(points, size):
    check_voxels(points, size)


def test_voxels_survive_growing_their_table():
    check_voxels(np.random.default_rng(0).uniform(-3, 3, (200_000, 3)), 0.07)


def test_utm_offsets_change_nothing():
    # Multiples of 2**-12 are exact with the offset in float64, and lost with it in float32.
    points = np.random.default_rng(1).integers(0, 4096, (2000, 3)) / 4096
    # A stray in front must not become the origin.
    points[0] = -UTM
    moved = points + UTM
    np.testing.assert_array_equal(farthest_points(moved[1:], 99), farthest_points(points[1:], 99))
    for run in (lambda p: ball_query(p, p[1:50], 0.1, 8), lambda p: nearest(p, p[1:50], 4)[1]):
        np.testing.assert_array_equal(run(moved), run(points))
        assert (run(moved) != run(moved)[:, :1]).any()
    np.testing.assert_allclose(
        voxel_downsample(moved, 0.125) - UTM, voxel_downsample(points, 0.125), atol=1e-7
    )


def test_lists_and_strided_or_read_only_arrays_are_accepted():
    table = np.random.default_rng(2).random((100, 6))
    table.flags.writeable = False
    expected = farthest_points(table[:, :3].copy(), 10)
    for points in (table[:, :3], table[:, :3].tolist(), np.asfortranarray(table[:, :3])):
        np.testing.assert_array_equal(farthest_points(points, 10), expected)


def test_empty_inputs_give_empty_results():
    none, some = np.empty((0, 3)), np.eye(3)
    assert voxel_downsample(none, 1).shape == (0, 3)
    assert farthest_points(none, 0).shape == (0,)
    assert ball_query(some, none, 1, 4).shape == (0, 4)
    assert (ball_query(none, some, 1, 4) == -1).all()
    assert nearest(some, none, 2)[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: farthest_points(np.zeros((3, 5)), 2), r"got \(3, 5\)"),
        (lambda: farthest_points(np.eye(3), 4), "at least 4"),
        (lambda: farthest_points("room.ply", 4), "array of numbers"),
        (lambda: voxel_downsample([[0, 0, np.nan], [1, 1, 1]], 1), "1 of 2 rows"),
        (lambda: farthest_points(np.eye(3) * 1e300, 2), "more than 3e38"),
        (lambda: voxel_downsample(np.eye(3), 0), "size"),
        (lambda: ball_query(np.eye(3), [[np.inf, 0, 0]], 1, 1), "centres"),
        (lambda: ball_query(np.eye(3), np.eye(3), np.nan, 1), "radius"),
        (lambda: nearest(np.eye(3), np.eye(3), 1.5), "count"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_importing_needs_no_torch():
    code = "import sys, whatwhere.geometry; print({'torch', 'scipy.spatial'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
