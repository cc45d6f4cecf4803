import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from whatwhere.cli import app
from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.io import Cloud, write_boxes, write_cloud
from whatwhere.view import scene as scene_module
from whatwhere.view import view_scan
from whatwhere.view.scene import camera_axes, scan_scene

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


def test_a_large_scan_is_thinned(monkeypatch):
    monkeypatch.setattr(scene_module, "MOST_POINTS", 500)
    scene = scan_scene("room", Cloud(ROOM), None, None)
    assert (len(scene.surface.points), scene.point_count) == (500, len(ROOM))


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


# Appended to the page: it works the controls and counts the pixels that each canvas then has.
PROBE = """
function look() {
  applyControls();
  draw();
  const painted = (canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return copy.getImageData(0, 0, canvas.width, canvas.height).data.filter((v, i) => i % 4 == 3 && v).length;
  };
  const legend = [...element("legend").children].map((row) => row.textContent);
  return { legend, points: painted(element("points")), lines: painted(element("lines")) };
}
const seen = [look()];
element("score").value = 0.5;
seen.push(look());
groups.get("crate").box.click();
element("cut").value = 0.1;
seen.push(look());
stage.dispatchEvent(new WheelEvent("wheel", { deltaY: 600 }));
seen.push(look());
document.body.textContent = `seen:${btoa(JSON.stringify(seen))}`;
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_controls_in_a_browser(tmp_path):
    page = tmp_path / "a.html"
    view_scan(page, ROOM, BOXES)
    before, _, after = page.read_text("utf-8").rpartition("</script>")
    page.write_text(f"{before}{PROBE}</script>{after}", "utf-8")
    flags = [
        "--headless",
        "--dump-dom",
        "--use-angle=swiftshader",
        "--enable-unsafe-swiftshader",
        "--no-first-run",
    ]
    flags += [f"--disable-{name}" for name in ("quic", "background-networking", "component-update", "sync")]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    first, confident, cut, zoomed_out = json.loads(base64.b64decode(re.search(r"seen:([\w+/=]+)", dom)[1]))
    assert first["legend"] == [f"{ODD_NAME}1", "crate1"]
    assert confident["legend"] == [f"{ODD_NAME}0", "crate1"]
    assert first["lines"] > confident["lines"] > cut["lines"] == 0
    assert first["points"] > cut["points"] > zoomed_out["points"] > 1000
