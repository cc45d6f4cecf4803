import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from typer.testing import CliRunner

from whatwhere.cli import app
from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.io import Cloud, write_boxes, write_cloud
from whatwhere.simulate import simulate_room
from whatwhere.view import scene as scene_module
from whatwhere.view import view_scan
from whatwhere.view.maps import MapDrawing, write_map_view
from whatwhere.view.scene import Card, camera_axes, scan_scene

ODD_NAME = r"</script><b>$\oops$"
CRATE = Box("crate", (0.0, 0.0, 0.5), (1.0, 1.0, 1.0), score=0.9)
BOXES = Boxes((CRATE, replace(CRATE, label=ODD_NAME, center=(1.5, 1.0, 0.5), score=0.4)))


def shell(size, count):
    """Points on the six faces of a box that stands on the origin."""
    random = np.random.default_rng(0)
    points = random.uniform(-0.5, 0.5, (count, 3))
    points[np.arange(count), random.integers(0, 3, count)] = random.choice([-0.5, 0.5], count)
    return (points + np.array([0, 0, 0.5])) * size


ROOM = np.vstack([shell((5, 4, 2.6), 9000), shell((1, 1, 1), 900)])
WALK = np.linspace((-2, -1.5, 1.5), (2, -1.5, 1.5), 9)
MAP = MapDrawing(
    "map",
    {"walk": WALK},
    ROOM,
    links=np.stack([WALK[::8] + np.array([0, 0.5, 0]), WALK[::8]], axis=1),
    confidences=(0.6, 0.9),
    cards=tuple(
        Card(ODD_NAME, np.zeros((8, 8, 3), np.uint8), *rest) for rest in ((0.2, None), (0.6, 0), (0.9, 1))
    ),
    objects=Boxes((CRATE,)),
    note="2 of 3 queries found",
)


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_picture_shows_the_object_under_the_ceiling(tmp_path):
    view_scan(tmp_path / "a.PNG", ROOM, BOXES)
    red, _, blue = np.asarray(Image.open(tmp_path / "a.PNG").convert("RGB"), int)[:, 300:].T
    # Both classes have a colour; more pixels have one than lines and names alone could cover.
    assert np.sum(np.abs(red - blue) > 60) > 30_000


def test_the_ceiling_and_the_near_walls_are_left_out():
    scene = scan_scene("room", Cloud(ROOM), BOXES, None)
    assert 2.2 < scene.cut < 2.55
    to_camera = camera_axes(scene.azimuth)[2]
    hidden = scene.surface.facing_away(to_camera)
    high_wall = (np.abs(ROOM[:, 0]) == 2.5) & (np.abs(ROOM[:, 2] - 1.3) < 0.8) & (np.abs(ROOM[:, 1]) < 1.5)
    near = ROOM[:, 0] * to_camera[0] > 0
    assert hidden[high_wall & near].all()
    assert not hidden[high_wall & ~near].any()
    assert not hidden[9000:].any()


def test_a_table_top_is_no_ceiling():
    assert scan_scene("table", Cloud(shell((2, 1, 0.8), 2000)), None, None).cut is None


@pytest.mark.parametrize("up", [(0.0, 1.0, 0.0), (0.0, 0.0, -1.0)])
def test_utm_offsets_and_another_up_lose_nothing(up):
    turned = ROOM[:, [1, 2, 0]] if up[1] else ROOM * (1, -1, -1)
    scene = scan_scene("room", Cloud(turned + np.array([665e3, 5648e3, 200])), Boxes(up=up), None)
    np.testing.assert_allclose(scene.surface.points[:, 2], ROOM[:, 2], atol=1e-5)


def test_high_ground_is_no_ceiling():
    hill = np.random.default_rng(0).uniform(0, 100, (5000, 1)) * (1, 0, 0.1)
    hill[:, 1] = np.random.default_rng(1).uniform(0, 100, 5000)
    assert scan_scene("hill", Cloud(hill), None, None).cut is None


@pytest.mark.parametrize("stray", [[], [[1e9, 0, 0]]])
def test_a_large_scan_is_thinned_evenly(monkeypatch, stray):
    monkeypatch.setattr(scene_module, "MOST_POINTS", 2000)
    points = np.vstack([shell((0.3, 0.3, 0.3), 100_000), ROOM, *stray])
    kept = points[scene_module.thin_evenly(points)]
    assert 1000 < len(kept) <= 2000
    assert KDTree(kept).query(points)[0].max() < 0.6
    assert np.mean(np.abs(kept).max(axis=1) < 0.4) < 0.05


def test_one_point_repeated_is_thinned(monkeypatch):
    monkeypatch.setattr(scene_module, "MOST_POINTS", 10)
    assert len(scene_module.thin_evenly(np.ones((99, 3)))) == 1


@pytest.mark.parametrize(("up", "axis"), [(None, 2), ("z", 0)])
def test_a_room_without_boxes_stands_on_its_floor_unless_up_is_given(tmp_path, up, axis):
    room = simulate_room(1, thorough=True).points[::3]
    view_scan(tmp_path / "a.html", room[:, [1, 2, 0]], up=up)
    discs = np.frombuffer(base64.b64decode(page_data(tmp_path / "a.html")["discs"]), "<f4").reshape(-1, 4)
    assert np.corrcoef(discs[:, 2], room[:, axis])[0, 1] > 0.99


def test_a_picture_leaves_out_boxes_below_the_lowest_score(tmp_path):
    view_scan(tmp_path / "a.png", ROOM[::9], BOXES, min_score=0.5, title="room")
    view_scan(tmp_path / "b.png", ROOM[::9], Boxes((CRATE,)), title="room")
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


@pytest.mark.parametrize(("height", "cut"), [(1.5, True), (4, False)])
def test_a_map_loses_its_ceiling_only_if_it_was_seen_from_below(tmp_path, height, cut):
    write_map_view(tmp_path / "a.html", replace(MAP, trajectories={"walk": WALK * (1, 1, height / 1.5)}))
    data = page_data(tmp_path / "a.html")
    assert (data["cut"] is not None) == cut
    owners = np.frombuffer(base64.b64decode(data["owners"]), "<i4")
    assert {data["outlines"][owner]["group"] for owner in owners[owners >= 0]} == {"crate"}


def test_a_maps_picture_shows_its_objects(tmp_path):
    for name, objects in (("a.png", Boxes()), ("b.png", BOXES)):
        write_map_view(tmp_path / name, replace(MAP, objects=objects))
    without, shown = (
        np.asarray(Image.open(tmp_path / name).convert("RGB"), int) for name in ("a.png", "b.png")
    )
    assert np.sum(np.ptp(shown, axis=2) > 10) > np.sum(np.ptp(without, axis=2) > 10) + 20_000


@pytest.mark.parametrize("name", ["a.png", "a.html"])
def test_a_single_point_can_be_viewed(tmp_path, name):
    view_scan(tmp_path / name, [[1, 2, 3]])
    assert (tmp_path / name).stat().st_size > 1000


@pytest.mark.parametrize(
    ("name", "points", "message"),
    [
        ("a.jpg", ROOM, r"\.html or \.png"),
        ("a.png", ROOM[:0], "no finite points"),
        ("a.png", ROOM.T, "shape"),
    ],
)
def test_mistakes(tmp_path, name, points, message):
    with pytest.raises(InputError, match=message):
        view_scan(tmp_path / name, points)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("compare", "references"), [(False, [False]), (True, [False, False, True])])
def test_the_command_finds_the_labels_beside_the_scan(tmp_path, compare, references):
    write_cloud(tmp_path / "a.ply", ROOM)
    write_boxes(tmp_path / "a.json", Boxes((replace(CRATE, score=None),)))
    write_boxes(tmp_path / "found.json", BOXES)
    arguments = ["view", tmp_path / "a.ply", "-o", tmp_path / "a.html"]
    arguments += ["--boxes", tmp_path / "found.json"] if compare else []
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert [outline["reference"] for outline in page_data(tmp_path / "a.html")["outlines"]] == references


# Appended to a page: it reads the controls and counts the pixels that each canvas has.
LOOK = """
const seen = [];
function look() {
  applyControls();
  draw();
  const painted = (canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return copy.getImageData(0, 0, canvas.width, canvas.height).data.filter((v, i) => i % 4 == 3 && v).length;
  };
  const texts = (selector) => [...document.querySelectorAll(selector)].map((one) => one.textContent);
  seen.push({
    legend: texts("#legend label"),
    cards: texts("figure:not([hidden])"),
    chosen: cards.findIndex(({ card }) => card.matches(".chosen")),
    summary: element("summary").textContent,
    points: painted(element("points")),
    lines: painted(element("lines")),
  });
}
"""
browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def browse(page, *actions):
    """What the page shows at first, and after each piece of script."""
    script = LOOK + "".join(f"{action}; look();" for action in ("", *actions))
    script += "document.body.textContent = `seen:${encodeURIComponent(JSON.stringify(seen))}:`;"
    before, _, after = page.read_text("utf-8").rpartition("</script>")
    page.write_text(f"{before}{script}</script>{after}", "utf-8")
    flags = [
        "--headless",
        "--dump-dom",
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--no-first-run",
    ]
    flags += [f"--disable-{name}" for name in ("quic", "background-networking", "component-update", "sync")]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={page.with_name('profile')}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    return json.loads(unquote(re.search(r"seen:(%.*?):", dom)[1]))


@browser
def test_the_controls_of_a_scan_in_a_browser(tmp_path):
    view_scan(tmp_path / "a.html", ROOM, BOXES, labels=Boxes((replace(CRATE, score=None, size=(2, 2, 1)),)))
    first, confident, labelled, cut, zoomed_out = browse(
        tmp_path / "a.html",
        'element("score").value = 0.5',
        'element("predictions").click()',
        'groups.get("crate").box.click(); element("cut").value = 0.1',
        'stage.dispatchEvent(new WheelEvent("wheel", { deltaY: 600 }))',
    )
    assert first["legend"] == ["crate1 / 1", f"{ODD_NAME}1 / 0"]
    assert confident["legend"] == ["crate1 / 1", f"{ODD_NAME}0 / 0"]
    assert first["lines"] > confident["lines"] > labelled["lines"] > cut["lines"] == 0
    assert first["points"] > cut["points"] > zoomed_out["points"] > 1000


@browser
def test_the_controls_of_a_map_in_a_browser(tmp_path):
    write_map_view(tmp_path / "a.html", MAP)
    first, by_card, by_dot, confident, none = browse(
        tmp_path / "a.html",
        'cards[2].card.dispatchEvent(new FocusEvent("focus"))',
        """const [x, y] = projection()(scene.outlines[0].marks[0]);
        const { left, top } = stage.getBoundingClientRect();
        stage.dispatchEvent(new MouseEvent("click", { clientX: left + x, clientY: top + y }))""",
        'element("score").value = 0.7',
        'element("none").click()',
    )
    assert first["legend"] == ["found2", "places in walk9", "crate1"]
    assert first["summary"] == "9,900 points · 2 of 3 queries found"
    assert first["cards"] == [ODD_NAME] * 3
    assert [view["chosen"] for view in (first, by_card, by_dot)] == [-1, 2, 1]
    assert (confident["legend"][0], len(confident["cards"])) == ("found1", 1)
    assert by_dot["lines"] > confident["lines"] > none["lines"] == 0
