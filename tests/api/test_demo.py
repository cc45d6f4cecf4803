import json

from PIL import Image


def test_the_demo_tells_the_whole_story(command, tmp_path):
    result = command("demo", "-o", tmp_path)
    assert "bed" in result.out
    answers = [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]
    assert sum(answer["found"] and bool(answer["objects"]) for answer in answers) > 0.8 * len(answers)
    for name in ("flat", "answers"):
        assert Image.open(tmp_path / f"{name}.png").width > 800
        assert "bed" in (tmp_path / f"{name}.html").read_text(encoding="utf-8")


def test_the_demo_replaces_no_file_of_the_users(command, tmp_path):
    (tmp_path / "flat.ply").write_text("mine")
    assert command("demo", "-o", tmp_path).status == 1
    assert (tmp_path / "flat.ply").read_text() == "mine"
