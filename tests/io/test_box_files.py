import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.io import holds_predictions, read_boxes, read_labels, write_boxes

CHAIR = Box("chair", (1.0, 2.0, 0.5), (0.5, 0.5, 1.0))
ENTRY = {"label": "chair", "center": [1, 2, 0.5], "size": [0.5, 0.5, 1]}


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.lists(
        st.builds(
            Box,
            st.text("aé椅\"\\<,'", min_size=1),
            st.tuples(*[st.floats(-1e7, 1e7)] * 3),
            st.tuples(*[st.floats(0, 1e4)] * 3),
            st.floats(-3, 3).map(lambda angle: (0.0, 0.0, np.sin(angle), np.cos(angle))),
            st.none() | st.floats(0, 1),
        ),
        max_size=3,
    )
)
def test_boxes_come_back_exactly(tmp_path_factory, entries):
    path = tmp_path_factory.getbasetemp() / "boxes.json"
    boxes = Boxes(tuple(entries), aligned=True, units=0.001, up=(0.0, -1.0, 0.0), floor=0.0)
    write_boxes(path, boxes)
    assert read_boxes(path) == boxes


def test_a_label_typed_in_notepad(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"boxes": [ENTRY | {"note": "mine"}]}), encoding="utf-8-sig")
    assert read_labels(tmp_path / "a.json") == Boxes((CHAIR,))


@pytest.mark.parametrize(
    "change",
    [
        {"label": 3},
        {"center": [1, 2]},
        {"center": [1, 2, float("nan")]},
        {"center": [1, 2, 10**400]},
        {"size": [1, -1, 1]},
        {"size": None},
        {"rotation": [0, 0, 0, 0]},
        {"score": 91},
        {"score": True},
    ],
)
def test_a_bad_value_is_located(tmp_path, change):
    (tmp_path / "a.json").write_text(json.dumps({"boxes": [ENTRY, ENTRY | change]}))
    with pytest.raises(InputError, match=rf'a\.json: box 2: "{next(iter(change))}"'):
        read_boxes(tmp_path / "a.json")


@pytest.mark.parametrize("result", [Boxes((replace(CHAIR, score=np.float32(0.5)),)), Boxes(units=1.0)])
def test_predictions_are_not_labels(tmp_path, result):
    write_boxes(tmp_path / "a.json", result)
    assert holds_predictions(tmp_path / "a.json")
    with pytest.raises(InputError, match="to accept them as labels"):
        read_labels(tmp_path / "a.json")


@pytest.mark.parametrize(
    "document",
    [
        {"boxes": []},
        {"boxes": [ENTRY], "units": 1},
        {"boxes": [ENTRY, ENTRY | {"score": 0.5}]},
        {"units": 1},
        [1],
    ],
)
def test_other_files_may_not_be_replaced(tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert not holds_predictions(tmp_path / "a.json")
