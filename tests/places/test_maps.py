"""The map as a file, and the commands around it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import whatwhere as ww
from whatwhere.geometry.poses import difference, planar, rigid
from whatwhere.io.poses import read_poses, write_poses
from whatwhere.io.recordings import open_recording
from whatwhere.places.viewing import draw_map
from whatwhere.simulate.streets import simulate_drives

OTHER_ORIGIN = planar(2.0, (300, -40, 7))


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    """Two drives with the same frame names, and the map of the first."""
    folder = tmp_path_factory.mktemp("town")
    first, _, second = simulate_drives(12, 0, 3)
    for name, drive in (("first", first), ("second", second)):
        (folder / name / "clouds").mkdir(parents=True)
        for shot in drive:
            np.save(folder / name / "clouds" / f"{shot.name}.npy", shot.read().cloud)
        write_poses(folder / name / "poses.csv", {shot.name: shot.pose for shot in drive})
    ww.PlaceMap.build(folder / "first", folder / "first.map").close()
    return folder


@pytest.fixture
def town(drives, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(drives, tmp_path / "a town? #1"))


def answers(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def stored(path, table):
    with closing(sqlite3.connect(path)) as db:
        return sorted(db.execute(f"SELECT * FROM {table}"))


def flip_a_bit(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def rewrite_poses(change):
    poses = read_poses("second/poses.csv")
    write_poses("second/poses.csv", dict(zip(poses, change(list(poses.values())), strict=True)))
    return list(poses.values())


def test_build_move_and_locate(town, command):
    assert command("map", "build", "first", "-o", "new/city").status == 0
    shutil.rmtree("first")
    assert [path.name for path in Path("new").iterdir()] == ["city"]
    Path("new/city").rename("moved")
    assert json.loads(command("map", "info", "moved", "--json").out)["places"] == 12
    assert "cloud 12" in command("info", "moved").out
    assert command("locate", "moved", "second", "-o", "out.jsonl", "--sequence").status == 0
    for answer, (name, truth) in zip(
        answers("out.jsonl"), read_poses("second/poses.csv").items(), strict=True
    ):
        assert (answer["query"], answer["found"]) == (name, True)
        assert answer["place"] == answer["candidates"][0]["place"]
        assert answer["position"] == pytest.approx(truth.position, abs=0.15)
        assert abs(np.dot(answer["rotation"], truth.rotation)) > 0.9999
    assert command("locate", "moved", "second/clouds/000003.npy").out.splitlines()[1].startswith("000003")


def test_no_file_is_replaced_silently(town, command):
    Path("notes").write_text("mine")
    before = Path("first.map").read_bytes()
    for arguments in (
        ("map", "build", "second", "-o", "first.map"),
        ("map", "build", "first", "-o", "first.map"),
        ("map", "build", "second", "-o", "notes", "--overwrite"),
        ("locate", "first.map", "second", "-o", "first.map"),
    ):
        result = command(*arguments)
        assert (result.status, result.err.count("\n")) == (1, 1)
    assert (Path("notes").read_text(), Path("first.map").read_bytes()) == ("mine", before)
    assert command("map", "build", "second", "-o", "first.map", "--overwrite").status == 0
    assert "second" in command("map", "info", "first.map").out


def test_a_killed_build_resumes_to_the_same_map(town, command):
    script = """
import os, sys, whatwhere as ww
from whatwhere.places.store import Store
add = Store.add_place
def dying(self, *arguments):
    row = add(self, *arguments)
    if row == 10:
        print("torch" in sys.modules, flush=True)
        os._exit(9)
    return row
Store.add_place = dying
ww.PlaceMap.open("first.map").locate(cloud=ww.read_cloud("second/clouds/000003.npy").points)
ww.PlaceMap.build("first", "killed.map")
"""
    died = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (died.returncode, died.stdout.strip()) == (9, "False"), "LiDAR alone must not import torch"
    assert "only a part" in command("map", "info", "killed.map").err
    assert command("map", "build", "second", "-o", "killed.map").status == 1
    assert "resuming after 8" in command("map", "build", "first", "-o", "killed.map").err
    for table in ("places", "vectors"):
        assert stored("killed.map", table) == stored("first.map", table)


def start_adding(cache_pages):
    """A process that adds the second drive, and waits inside the transaction of its second batch."""
    script = f"""
import whatwhere as ww
from whatwhere.places.store import Store
add = Store.add_place
def waiting(self, *arguments):
    self._db.execute("PRAGMA cache_size = {cache_pages}")
    if (row := add(self, *arguments)) == 23:
        print(flush=True)
        input()
    return row
Store.add_place = waiting
ww.PlaceMap.open("first.map").add_recording("second", trust_poses=True)
"""
    writer = subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert writer.stdout.readline()
    return writer


def test_a_map_is_read_while_another_process_adds_and_outlives_its_kill(town, command):
    with start_adding(cache_pages=2000) as writer, ww.PlaceMap.open("first.map") as reader:
        assert len(reader) == 20
        assert reader.locate(cloud=np.load("second/clouds/000004.npy")).place == "second/000004"
        writer.kill()
    assert "added 4 places; 24 in all" in command("map", "add", "first.map", "second").err


def test_a_kill_with_half_written_pages_harms_neither_the_map_nor_its_successor(town, command):
    with start_adding(cache_pages=1) as writer:
        writer.kill()
    for name in ("copy.map", "copy.map-journal"):
        shutil.copy(name.replace("copy", "first"), name)
    with ww.PlaceMap.open("copy.map") as places:
        assert len(places) == 20
        assert places.locate(cloud=np.load("second/clouds/000010.npy")).found
    assert command("map", "build", "second/clouds/000002.npy", "-o", "first.map", "--overwrite").status == 0
    assert command("locate", "first.map", "second/clouds/000002.npy").out.split()[6:8] == ["000002"] * 2
    assert len(stored("first.map", "places")) == 1


def test_a_name_that_is_not_text_is_refused(town):
    with ww.PlaceMap.open("first.map") as places:
        with pytest.raises(ww.InputError, match="rename it"):
            places.add("caf\udce9", cloud=np.load("second/clouds/000004.npy"))
        assert len(places) == 12


def test_a_map_grown_from_five_frames_equals_one_built_at_once(town):
    whole = open_recording("first")
    with ww.PlaceMap.build(replace(whole, shots=whole.shots[:5]), "grown.map") as places:
        assert places.locate(cloud=np.load("second/clouds/000002.npy")).found
        assert places.add_recording(whole) == 7
        assert places.add_recording(whole) == 0
    assert stored("grown.map", "vectors") == stored("first.map", "vectors")


def test_a_full_disk_loses_nothing(town):
    with ww.PlaceMap.open("first.map") as places:
        places._store._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(ww.InputError, match="free some space"):
            places.add_recording("second")
        assert len(places) == 12
        assert places.locate(cloud=np.load("second/clouds/000002.npy")).found
    with ww.PlaceMap.open("first.map") as places:
        assert places.add_recording("second") == 12


def test_a_reader_sees_what_a_writer_adds(town):
    cloud = np.load("second/clouds/000004.npy")
    with ww.PlaceMap.open("first.map") as reader, ww.PlaceMap.open("first.map") as writer:
        before = reader.locate(cloud=cloud)
        writer.add_recording("second")
        assert reader.locate(cloud=cloud).place == "second/000004"
        writer.update_poses({place.name: place.pose.moved(OTHER_ORIGIN) for place in writer.places})
        with pytest.raises(ww.InputError, match="no place 'x'"):
            writer.update_poses({"second/000004": np.eye(4), "x": np.eye(4)})
        after = reader.locate(cloud=cloud)
    assert difference(after.world_from_sensor, OTHER_ORIGIN @ before.world_from_sensor)[0] < 0.1


@pytest.mark.parametrize("oriented", [True, False])
def test_poses_from_another_origin_are_aligned(town, command, oriented):
    truths = rewrite_poses(
        lambda poses: [(p if oriented else replace(p, rotation=None)).moved(OTHER_ORIGIN) for p in poses]
    )
    assert "another origin" in command("map", "add", "first.map", "second").err
    with ww.PlaceMap.open("first.map") as places:
        for place, truth in zip(places.places[12:], truths, strict=True):
            assert place.pose.position == pytest.approx(truth.position, abs=0.1)


def test_poses_that_no_motion_explains_are_refused(town, command):
    rewrite_poses(lambda poses: [replace(p, position=tuple(np.multiply(p.position, 3.28))) for p in poses])
    result = command("map", "add", "first.map", "second")
    assert (result.status, len(stored("first.map", "places"))) == (1, 12)
    assert "--trust-poses" in result.err
    assert "24 in all" in command("map", "add", "first.map", "second", "--trust-poses").err


def test_another_town_at_the_same_coordinates_is_refused(town):
    (other,), mapped = simulate_drives(4, 5, 1), open_recording("first")
    shots = tuple(replace(shot, pose=twin.pose) for shot, twin in zip(other, mapped, strict=False))
    with ww.PlaceMap.open("first.map") as places, pytest.raises(ww.InputError, match="look different"):
        places.add_recording(replace(other, shots=shots))


def test_one_bad_frame_does_not_keep_the_others_out_of_a_map(town, command):
    bad = Path("second/clouds/000011.npy")
    good = bad.read_bytes()
    bad.write_bytes(good[:999])
    result = command("map", "build", "second", "-o", "new.map")
    assert (result.status, result.err.count("\n"), len(stored("new.map", "places"))) == (1, 1, 11)
    assert "000011.npy" in result.err
    bad.write_bytes(good)
    assert "12 places" in command("map", "build", "second", "-o", "new.map").err


def test_one_bad_query_does_not_lose_the_others(town, command):
    Path("second/clouds/000001.npy").write_bytes(b"cut off")
    np.save("second/clouds/000002.npy", np.empty((0, 3)))
    result = command("locate", "first.map", "second", "-o", "out.jsonl")
    assert result.status == 1
    assert "000001.npy" in result.err
    assert [answer["reason"] for answer in answers("out.jsonl")[:4]] == [None, "error", "blank", None]
    assert answers("out.jsonl")[2]["position"] is None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"some text", "not a whatwhere map"),
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:63] + b"\x63" + data[64:], "newer format version 99"),
        (lambda data: data.replace(b'"points_step"', b'"points_stop"'), "damaged"),
        (lambda data: flip_a_bit(data, data.index(b"000003cloud") + 17), "checksum"),
    ],
)
def test_a_bad_map_gets_one_line(town, command, damage, message):
    Path("first.map").write_bytes(damage(Path("first.map").read_bytes()))
    result = command("locate", "first.map", "second")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "first.map" in result.err
    assert message in result.err


def test_evaluating_two_drives(town, command):
    scores = json.loads(command("evaluate", "places", ".", "--near", 8, "--json", "--plot", "plot.png").out)
    assert (scores["known queries"], scores["recall@1"], scores["precision of found"]) == (24, 100, 100)
    assert scores["median error, m"] < 0.1
    assert Image.open("plot.png").width > 800


def test_views_show_answers_and_keep_names_as_text(town, command):
    name = "</script><b>$x^'; DROP TABLE places"
    with ww.PlaceMap.open("first.map") as places:
        pose = read_poses("second/poses.csv")["000003"]
        places.add(name, cloud=np.load("second/clouds/000003.npy"), world_from_sensor=pose)
    command("locate", "first.map", "second", "-o", "out.jsonl")
    for output in ("a.html", "a.png"):
        assert (
            command("view", "first.map", "--answers", "out.jsonl", "--queries", "second", "-o", output).status
            == 0
        )
    page = Path("a.html").read_text("utf-8")
    scene = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
    assert scene["cards"][3][0].startswith(f"000003 is at {name}")
    assert sum(outline["group"] == "found" for outline in scene["outlines"]) == 12
    red, _, blue = np.asarray(Image.open("a.png").convert("RGB"), int).T
    assert min((red > blue + 100).sum(), (blue > red + 100).sum()) > 1000


def test_a_map_in_a_cameras_frame_is_drawn_from_above(town):
    def up(places):
        places._contents.refresh()
        return draw_map(places._contents, "", [], None).up

    camera_from_world = rigid([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    with ww.PlaceMap.open("first.map") as places:
        assert up(places) == (0, 0, 1)
        places.update_poses({place.name: place.pose.moved(camera_from_world) for place in places.places})
        assert up(places) == pytest.approx((0, -1, 0))


def test_a_map_without_poses_can_be_viewed(town):
    with ww.PlaceMap.build("first/clouds/000000.npy") as places:
        for output in ("a.html", "a.png"):
            places.view(output, places.locate_recording("second/clouds/000000.npy"))
    assert "000000 is at 000000" in Path("a.html").read_text("utf-8")
