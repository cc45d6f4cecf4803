"""The manual's Python examples run, its commands exist with their options, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import typer

import whatwhere as ww
from whatwhere.cli import app
from whatwhere.simulate import simulate_room
from whatwhere.simulate.flats import simulate_flat
from whatwhere.simulate.writing import write_recording

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}


def found(pattern):
    return [
        pytest.param(path, text, id=f"{path.stem}-{number}")
        for path, page in PAGES.items()
        for number, text in enumerate(re.findall(pattern, page, re.MULTILINE))
    ]


@pytest.fixture(scope="module")
def walks():
    return [replace(walk, shots=walk.shots[:5]) for walk in simulate_flat("manual", ["bedroom"]).walks]


@pytest.fixture(scope="module")
def files(tmp_path_factory, walks):
    """What the examples take a user to have."""
    folder, room = tmp_path_factory.mktemp("manual"), simulate_room("manual", kind="bedroom", thorough=True)
    ww.io.write_cloud(folder / "room.ply", room.points)
    ww.io.write_boxes(folder / "room.json", room.boxes)
    write_recording(folder / "tuesday", walks[1])
    ww.PlaceMap.build(write_recording(folder / "monday", walks[0]), folder / "city.map").close()
    bags = runpy.run_path(str(ROOT / "tests/io/test_bags.py"))
    messages = [*bags["clouds"]("/velodyne_points"), *bags["odometry"]()]
    bags["write_bag"](folder / "a.bag", messages).rename(folder / "drive.bag")
    return folder


@pytest.mark.parametrize(("page", "code"), found(r"```python\n([^`]*(?:`[^`]+)*)```"))
def test_a_python_example_runs_and_leaves_labels_alone(page, code, files, walks, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    if re.search(r'build\(.*"city.map"', code):
        Path("city.map").unlink()
    given = {
        "ww": ww,
        "points": walks[1].shots[0].read().cloud,
        "image": np.zeros((48, 64, 3), np.uint8),
        "keyframes": [(shot.name, shot.read().cloud, shot.pose.matrix) for shot in walks[0]],
        "graph": MagicMock(optimise=dict),
    }
    exec(compile(code, page.name, "exec"), given)
    assert Path("room.json").read_bytes() == (files / "room.json").read_bytes()


@pytest.mark.parametrize(("page", "line"), found(r"^(?:    )?(?:torchrun .* -m )?whatwhere ([a-z].*)$"))
def test_a_command_and_its_options_exist(page, line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    known = {name for parameter in command.params for name in parameter.opts}
    assert {word for word in words if re.match("--?[a-z]", word)} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_pages_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[target], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
