"""Registration beside small-gicp, and normals beside an eigensolver."""

import numpy as np
import pytest
import small_gicp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from whatwhere.geometry.normals import fit_planes
from whatwhere.geometry.poses import difference, invert, rigid, transform
from whatwhere.places.registration import Surface, measure_fit, register

quick = settings(max_examples=20, deadline=None, derandomize=True)


def hall(rng, count):
    """Noisy points on the faces of a box around the sensor."""
    rays = rng.normal(size=(count, 3))
    return rays / np.abs(rays).max(axis=1, keepdims=True) * (6, 4, 2) + rng.normal(0, 0.02, (count, 3))


@quick
@given(st.integers(0, 999))
def test_registration_gives_the_pose_of_small_gicp(seed):
    rng = np.random.default_rng(seed)
    motion = rigid(Rotation.from_rotvec(rng.normal(0, 0.05, 3)).as_matrix(), rng.normal(0, 0.2, 3))
    frame = rigid(Rotation.random(rng=rng).as_matrix(), rng.normal(0, 0.3, 3))
    place, query = transform(frame, hall(rng, 2000)), transform(invert(motion), hall(rng, 700))
    clouds = [small_gicp.PointCloud(points) for points in (place, query)]
    for cloud in clouds:
        small_gicp.estimate_covariances(cloud, num_neighbors=10)
    expected = small_gicp.align(
        *clouds, small_gicp.KdTree(clouds[0]), frame, translation_epsilon=1e-5, rotation_epsilon=1e-5
    ).T_target_source
    found = register(Surface(place), Surface(query), frame, [1.0, 1.0])
    assert np.less(difference(found, frame @ motion), (0.03, 0.5)).all()
    for _ in range(4):  # It stops early, and the reference was asked to converge.
        found = register(Surface(place), Surface(query), found, [1.0])
    assert np.less(difference(found, expected), (1e-3, 0.02)).all()


def test_clouds_that_never_meet_keep_their_guess_and_do_not_fit():
    surface, guess = Surface(hall(np.random.default_rng(0), 200)), rigid(np.eye(3), (50, 0, 0))
    assert np.allclose(register(surface, surface, guess, [1.0]), guess)
    fit = measure_fit(surface, surface, guess, 0.1, np.eye(3))
    assert (fit.overlap, fit.hold) == (0, 0)


@quick
@given(st.integers(0, 999), st.floats(0.05, 2))
def test_a_surface_meets_the_nearest_points_within_reach(seed, reach):
    rng = np.random.default_rng(seed)
    points, others = hall(rng, 300), 1.2 * hall(rng, 100)
    distances, nearest = KDTree(points).query(others)
    rows, offsets, normals = Surface(points).meet(others, reach)
    assert rows.tolist() == np.flatnonzero(distances < reach).tolist()
    assert np.allclose(offsets, (others - points[nearest])[rows])
    assert np.allclose(np.abs(normals), np.abs(Surface(points).normals[nearest[rows]]))


@quick
@given(st.integers(0, 999), st.sampled_from([1e-4, 1, 1e6]))
def test_normals_are_the_thinnest_axes(seed, scale):
    rng = np.random.default_rng(seed)
    points, patches = scale * (hall(rng, 200) + 100), rng.permutation(200).reshape(20, 10)
    expected = np.array([np.linalg.eigh(np.cov(points[patch].T))[1][:, 0] for patch in patches])
    assert np.allclose(np.abs((fit_planes(points, patches)[0] * expected).sum(axis=1)), 1)


@pytest.mark.parametrize("along", [(0, 0, 0), (0, 0, 1), (1, 0, 0), (1, 2, 3)])
def test_a_line_or_a_point_has_a_unit_normal_across_it(along):
    ((normal,), _) = fit_planes(np.outer(np.arange(10.0), along), np.arange(10)[None])
    assert (np.linalg.norm(normal), normal @ along) == pytest.approx((1, 0), abs=1e-4)
