import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.detection.metrics import Labelled, score
from whatwhere.detection.selection import (
    Candidates,
    long_side_first,
    select,
    select_for_benchmark,
    tight_hulls,
)
from whatwhere.geometry import box_iou


def cubes(*xs):
    return np.array([[x, 0, 0, 1, 1, 1, 0] for x in xs], float).reshape(-1, 7)


def literal_ap(truths, predictions, label, threshold):
    guesses = [
        (value, scan, box)
        for scan, found in enumerate(predictions)
        for box, name, value in zip(*found, strict=True)
        if name == label
    ]
    claimed, hits = set(), []
    for _, scan, box in sorted(guesses, key=lambda guess: -guess[0]):
        rivals = [truth for truth, name in zip(*truths[scan][:2], strict=True) if name == label]
        iou, k = max(((box_iou([box], [truth])[0, 0], k) for k, truth in enumerate(rivals)), default=(0, 0))
        hits.append(iou > threshold and (scan, k) not in claimed)
        claimed |= {(scan, k)} if hits[-1] else set()
    precision = [np.mean(hits[: k + 1]) for k in range(len(hits))]
    count = sum(truth.labels.count(label) for truth in truths)
    return 100 * sum(max(precision[k:]) for k, hit in enumerate(hits) if hit) / count


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 10**6))
def test_average_precision_beside_a_loop(seed):
    rng = np.random.default_rng(seed)

    def scan(count, names):
        boxes = rng.uniform((0, 0, 0, 0.8, 0.8, 0.8, 0), (1, 1, 0.2, 1.4, 1.4, 1.4, 3), (count, 7))
        return Labelled(boxes, rng.choice(list(names), count).tolist(), rng.random(count))

    truths, predictions = (
        [scan(n, "ab") for n in (4, 0, 3)],
        [scan(n, "abc") for n in (9, 4, rng.integers(6))],
    )
    result = score(truths, predictions)
    assert set(result.classes) == {name for truth in truths for name in truth.labels}
    for label, (_, *precisions) in result.classes.items():
        assert precisions == pytest.approx(
            [literal_ap(truths, predictions, label, limit) for limit in (0.25, 0.5)]
        )


def test_a_fine_class_counts_as_coarse_only_where_the_labels_lack_it():
    found = [Labelled(cubes(0), ["trash_can"], np.ones(1))]
    assert score([Labelled(cubes(0), ["other_furniture"], np.ones(1))], found).map25 == 100
    assert score([Labelled(cubes(0, 5), ["other_furniture", "trash_can"], np.ones(2))], found).map25 == 0


def test_users_get_one_confident_label_per_object():
    boxes = np.array([[0, 0, 0, 2, 1, 1, 0], [0, 0, 0, 1, 2, 1, np.pi / 2], [5, 0, 0, 1, 1, 1, 0]])
    candidates = Candidates(
        boxes, np.array([[0.9, 0.8], [0.9, 0.1], [0.0, 0.5]]), np.ones(3), np.empty((0, 3)), np.zeros(3, int)
    )
    found = select(candidates, 0.3, 0.3)
    assert (found.classes.tolist(), found.scores.tolist()) == ([0, 1], [0.9, 0.5])
    np.testing.assert_allclose(found.boxes, boxes[[0, 2]], atol=1e-9)
    assert select(candidates, 0.01, 0.3).classes.tolist() == [0, 1, 1]


def test_a_score_is_the_mean_of_each_looks_best():
    scores, looks = np.array([[0.9], [0.5], [0.7], [0.8]]), np.array([0, 0, 1, 1])
    found = select(Candidates(cubes(0, 0, 0, 5), scores, np.ones(4), np.empty((0, 3)), looks), 0.01, 0.5)
    np.testing.assert_allclose(found.scores, [0.8, 0.4])


def test_the_benchmarks_protocol():
    # Kept; suppressed; overlapping but of another class; without points; too weak.
    boxes, objectness = cubes(0, 0.2, 0.1, 9, 3), np.array([0.9, 0.8, 0.7, 0.9, 0.05])
    probabilities = np.array([[0.6, 0.4], [0.9, 0.1], [0.3, 0.7], [1, 0], [1, 0]])
    points = np.repeat([[0.0, 0, 0], [3, 0, 0], [9, 0, 0]], (5, 5, 4), axis=0)
    found = select_for_benchmark(
        Candidates(boxes, objectness[:, None] * probabilities, objectness, points, np.zeros(5, int))
    )
    assert found.boxes[:, 0].tolist() == [0, 0, 0.1, 0.1]
    assert found.classes.tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(found.scores, [0.54, 0.36, 0.21, 0.49])


def test_putting_the_long_side_first_keeps_the_box():
    boxes = np.random.default_rng(0).uniform((0, 0, 0, 0.2, 0.2, 0.2, -7), (1, 1, 1, 2, 2, 2, 7), (40, 7))
    turned = long_side_first(boxes)
    np.testing.assert_allclose(np.diag(box_iou(turned, boxes)), 1, atol=1e-5)
    assert (turned[:, 3] >= turned[:, 4]).all()


def test_the_aligned_box_of_a_round_table_is_not_its_hull():
    angles = np.linspace(0, 7, 200)
    rim = np.column_stack([np.cos(angles) / 2, np.sin(angles) / 2, np.full(200, 0.7)])
    (box,) = tight_hulls(np.array([[0, 0, 0.4, 1, 1, 0.8, np.pi / 4]]), rim)
    np.testing.assert_allclose(box, [0, 0, 0.4, 1, 1, 0.8, 0], atol=0.01)
