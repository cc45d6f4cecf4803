import json

import numpy as np
from typer.testing import CliRunner

from whatwhere.cli import app
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.io import write_boxes, write_cloud


def info(*arguments):
    return CliRunner().invoke(app, ["info", *map(str, arguments)], catch_exceptions=False).stdout


def test_cloud(tmp_path):
    (tmp_path / "a.xyz").write_text("1 5 3\nnan 0 0\n4 2 6\n")
    facts = json.loads(info(tmp_path / "a.xyz", "--json"))
    assert (facts["points"], facts["min"], facts["max"]) == (2, [1, 2, 3], [4, 5, 6])


def test_cloud_without_points(tmp_path):
    write_cloud(tmp_path / "a.ply", np.empty((0, 3)))
    facts = json.loads(info(tmp_path / "a.ply", "--json"))
    assert (facts["points"], facts["min"]) == (0, None)


def test_box_file(tmp_path):
    write_boxes(tmp_path / "a.json", Boxes((Box("[bold]chair", (0, 0, 0), (1, 1, 1)),) * 2))
    assert "[bold]chair 2" in info(tmp_path / "a.json")
