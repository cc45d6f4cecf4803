"""Times commands as whole processes beside their warm Python calls, on small and large simulated inputs.

python benchmarks/commands.py

detect.py has `detect`, and networks.py and picnet.py have training.
"""

import tempfile
import timeit
from pathlib import Path

from detect import COMMAND, floor_of_rooms, process

import whatwhere as ww
from whatwhere.io import write_cloud

SIZES = ((50_000, 2, 10), (5_000_000, 40, 120))
"""Points of a scan, labelled rooms, and frames of a drive with images and LiDAR."""


def jobs(folder, points, rooms, frames):
    """Each one's name, its command and its call. Later ones read what earlier commands wrote."""
    scan, labelled, town, map_, page = (folder / n for n in ("scan.ply", "rooms", "town", "a.map", "a.html"))
    write_cloud(scan, floor_of_rooms(points))
    day, night = town / "0-day", town / "1-night"

    def in_map(call):
        with ww.PlaceMap.open(map_) as places:
            call(places)

    yield f"info, {points:,} points", ("info", scan), lambda: ww.read_cloud(scan)
    yield (
        f"view, {points:,} points",
        ("view", scan, "-o", page),
        lambda: ww.view_scan(page, ww.read_cloud(scan).points),
    )
    yield (
        f"simulate rooms, {rooms}",
        ("simulate", "rooms", "-o", labelled, "--count", rooms),
        lambda: ww.simulate_rooms(folder / "rooms again", rooms),
    )
    yield (
        f"evaluate detector, {rooms} rooms",
        ("evaluate", "detector", labelled),
        lambda: ww.evaluate_detector(labelled),
    )
    yield (
        f"simulate streets, {2 * frames} frames",
        ("simulate", "streets", "-o", town, "--count", frames, "--drives", 2),
        lambda: ww.simulate_streets(folder / "town again", frames, drives=2),
    )
    yield (
        f"map build, {frames} frames",
        ("map", "build", day, "-o", map_),
        lambda: ww.PlaceMap.build(day).close(),
    )
    yield (
        f"locate, {frames} frames",
        ("locate", map_, night),
        lambda: in_map(lambda places: list(places.locate_recording(night))),
    )
    yield (
        f"view, {frames} places",
        ("view", map_, "-o", page),
        lambda: in_map(lambda places: places.view(page)),
    )


def main():
    print(f"{'':40}{'command':>10}{'peak':>10}{'call':>10}")
    for turn, sizes in enumerate((SIZES[0], *SIZES)):  # The first turn imports and compiles.
        with tempfile.TemporaryDirectory() as folder:
            for name, arguments, call in jobs(Path(folder), *sizes):
                (seconds, peak), warm = process(*COMMAND, *arguments), timeit.timeit(call, number=1)
                if turn:
                    print(f"{name:40}{seconds:8.2f} s{peak:7.2f} GB{warm:8.2f} s", flush=True)


if __name__ == "__main__":
    main()
