"""Upright boxes against Shapely and the obvious loops."""

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

from whatwhere.errors import InputError
from whatwhere.geometry import Box, box_hulls, box_iou, non_maximum_suppression, points_in_boxes


def random_boxes(seed, count=30, on_lattice=False):
    """On a lattice, boxes share edges and corners."""
    low, high = [-1, -1, -1, 0.3, 0.3, 0.3, -7], [1, 1, 1, 3, 3, 3, 7]
    boxes = np.random.default_rng(seed).uniform(low, high, (count, 7))
    step = np.array([0.5] * 6 + [np.pi / 4])
    return np.round(boxes / step) * step if on_lattice else boxes


def as_box(row):
    return Box("thing", tuple(row[:3]), tuple(row[3:6]), tuple(Rotation.from_euler("z", row[6]).as_quat()))


def shapely_iou(a, b):
    first, second = (np.array([as_box(row).corners for row in rows]) for rows in (a, b))
    footprints = shapely.polygons(first[:, None, :4, :2]), shapely.polygons(second[:, :4, :2])
    area = shapely.area(shapely.intersection(*footprints, grid_size=1e-10))
    height = np.minimum(first[:, 4, 2:], second[:, 4, 2]) - np.maximum(first[:, 0, 2:], second[:, 0, 2])
    shared = area * height.clip(0)
    return shared / (a[:, 3:6].prod(axis=1)[:, None] + b[:, 3:6].prod(axis=1) - shared)


@pytest.mark.parametrize("on_lattice", [False, True])
@pytest.mark.parametrize("offset", [0, 5e6])
def test_iou_matches_shapely(on_lattice, offset):
    a, b = random_boxes(0, 30, on_lattice), random_boxes(1, 40, on_lattice)
    shift = np.array([offset] * 3 + [0] * 4)
    np.testing.assert_allclose(box_iou(a + shift, b + shift), shapely_iou(a, b), atol=1e-7)


def test_iou_of_identical_flat_and_no_boxes():
    boxes = random_boxes(2)
    turned = boxes[:, [0, 1, 2, 4, 3, 5, 6]] + [0, 0, 0, 0, 0, 0, np.pi / 2]
    assert (np.diag(box_iou(boxes, boxes)) == 1).all()
    assert (np.diag(box_iou(boxes, turned)) == 1).all()
    for size in (3, 4, 5):
        flat = boxes * (np.arange(7) != size)
        assert not box_iou(flat, np.concatenate([flat, boxes])).any()
    assert box_iou(np.empty((0, 7)), boxes).shape == (0, 30)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("threshold", [0, 0.1, 0.3, 1])
@pytest.mark.parametrize("min_score", [0, 6])
def test_suppression_matches_the_greedy_loop(grouped, threshold, min_score):
    rng = np.random.default_rng(3)
    boxes, scores = random_boxes(3, 80), rng.integers(0, 9, 80)
    groups = rng.choice(["bed", "chair", "sofa"] if grouped else ["any"], 80)
    overlaps, expected = box_iou(boxes, boxes), np.full(80, -1)
    for best in np.argsort(-scores, kind="stable"):
        if expected[best] < 0:
            same = (overlaps[best] > threshold) & (groups == groups[best])
            expected[(expected < 0) & same & (scores[best] >= min_score)] = best
            expected[best] = best
    keepers = non_maximum_suppression(boxes, scores, threshold, groups if grouped else None, min_score)
    np.testing.assert_array_equal(keepers, expected)


def test_suppressing_no_boxes():
    assert non_maximum_suppression(np.empty((0, 7)), [], 0.5, []).shape == (0,)


@pytest.mark.parametrize("margin", [0, 0.2, -0.1])
def test_points_in_boxes_agrees_with_box(margin):
    boxes, points = random_boxes(4), np.random.default_rng(4).uniform(-2, 2, (500, 3))
    expected = [as_box(row).contains(points, margin) for row in boxes]
    np.testing.assert_array_equal(points_in_boxes(points, boxes, margin), expected)


def test_hulls_touch_the_corners():
    boxes = random_boxes(5)
    expected = [[*row[:3], *np.ptp(as_box(row).corners, axis=0), 0] for row in boxes]
    np.testing.assert_allclose(box_hulls(boxes), expected)


@pytest.mark.parametrize(
    ("scores", "threshold", "message"),
    [([1], 0.5, r"got \(1,\)"), ([1, np.nan], 0.5, "NaN"), ([1, 2], 25, "between 0 and 1")],
)
def test_bad_suppression_arguments_are_named(scores, threshold, message):
    with pytest.raises(InputError, match=message):
        non_maximum_suppression(random_boxes(6, 2), scores, threshold)
