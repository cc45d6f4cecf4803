"""Every release must open these maps, which were made from a simulated drive. Never make one again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import whatwhere as ww
from whatwhere.io.frames import Frame
from whatwhere.places.store import FORMAT_VERSION

DATA = Path(__file__).parent / "data"
# The simulator's pose of the query, which was taken driving the other way.
POSITION, ROTATION = (620519.019, 5735241.531, 61.8), (0, 0, -0.951038, 0.309072)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def places(request, tmp_path):
    with ww.PlaceMap.open(shutil.copy(DATA / f"version-{request.param}.map", tmp_path)) as opened:
        assert opened.info()["format"] == request.param
        yield opened


def test_it_locates_and_grows(places):
    cloud = np.load(DATA / "query.npy")
    fix = places.locate(cloud=cloud)
    assert fix.place == "000002"
    assert fix.pose.position == pytest.approx(POSITION, abs=0.1)
    assert abs(np.dot(fix.pose.rotation, ROTATION)) > 0.9999
    assert [(box.label, box.center) for box in fix.objects] == [("bench", pytest.approx((2, 1, -1), abs=0.1))]
    places.add("later", cloud=cloud, world_from_sensor=fix.pose)
    assert places.locate(cloud=cloud).place == "later"


def test_its_descriptors_are_still_what_the_describer_gives(places):
    contents = places._contents
    contents.refresh(vectors=True)
    for row in range(4):
        today = contents.describer.describe(Frame(), contents.sketch(row))["cloud"]
        assert today @ contents.indices["cloud"].get(row) > 0.999
