import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from whatwhere import InputError
from whatwhere.geometry.poses import as_pose, difference, fit_rigid, invert, rigid, transform

quick = settings(max_examples=40, deadline=None, derandomize=True)


@quick
@given(st.integers(0, 2**32 - 1))
def test_motions_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    turn, shift, points = Rotation.random(rng=rng), rng.normal(0, 1e6, 3), rng.normal(0, 5, (4, 3))
    motion = rigid(turn.as_matrix(), shift)
    moved = turn.apply(points) + shift
    assert np.allclose(transform(motion, points), moved, rtol=0, atol=1e-6)
    assert np.allclose(invert(motion), np.linalg.inv(motion), rtol=0, atol=1e-6)
    assert np.allclose(fit_rigid(moved, points), motion, rtol=0, atol=1e-5)
    assert np.allclose(as_pose([*shift, *turn.as_quat()]).matrix, as_pose(motion).matrix, rtol=0, atol=1e-9)
    assert difference(motion, np.eye(4)) == pytest.approx(
        (np.linalg.norm(shift), np.degrees(turn.magnitude()))
    )


def test_a_mirror_image_is_fitted_by_a_rotation():
    points = np.random.default_rng(0).normal(size=(9, 3))
    assert np.linalg.det(fit_rigid(points * (1, 1, -1), points)) == pytest.approx(1)


@pytest.mark.parametrize(
    "values",
    [
        [1, 2],
        [1, 2, np.nan],
        [0] * 7,
        np.diag([2, 2, 2, 1]),
        np.diag([1, 1, -1, 1]),
        rigid(np.eye(3), (1, 2, 3)).T,
    ],
)
def test_what_is_no_pose_is_refused(values):
    with pytest.raises(InputError, match="pose"):
        as_pose(values)
