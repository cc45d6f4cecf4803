"""Train PIC-Net's variants at the compact size in one simulated town, and score them in another.

python benchmarks/streets.py FOLDER [ROW]...

FOLDER keeps the towns and the runs, so an interrupted benchmark resumes.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import whatwhere as ww

PLAIN = {"point_attention": False, "pixel_attention": False}
ROWS = {
    "image-only": {"cloud": "none"},
    "cloud-only": {"image": "none"},
    "pic-01": PLAIN | {"global_attention": False},
    "pic-02": {"global_attention": False},
    "pic-03": PLAIN,
    "pic-04": {},
    "cloud-only-lpd": {"image": "none", "cloud": "lpd", "neighbours": 8},
    "default": None,
}
DAYS = ("0-day", "2-day")
COLUMNS = {
    "day": DAYS,
    "night": ("1-night", "4-night"),
    "black image": tuple(f"{name}-black" for name in DAYS),
    "reversed": ("3-day-reversed",),
}
"""The drives that are looked up in the two day drives."""


def make_towns(folder):
    if not (folder / "train").exists():
        ww.simulate_streets(folder / "train", count=1200, seed=1, drives=3)
    if not (folder / "test").exists():
        ww.simulate_streets(folder / "test", count=200, seed=5)
        for name, black in zip(DAYS, COLUMNS["black image"], strict=True):
            for path in shutil.copytree(folder / "test" / name, folder / "test" / black).glob("images/*"):
                Image.new("RGB", (320, 240)).save(path)


def recall(scores, queries):
    pairs = [pair for pair in scores.pairs if pair.database in DAYS and pair.query in queries]
    return np.mean(
        [pair.recalls["all sensors"][0] for pair in pairs if not pair.query.startswith(pair.database)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    options = parser.parse_args()
    folder = options.folder
    make_towns(folder)
    print(f"{'recall@1':20}", *(f"{column:>12}" for column in COLUMNS))
    for row in options.rows:
        run = None if ROWS[row] is None else folder / "runs" / row
        if run:
            ww.train_places(folder / "train", run, settings=ROWS[row], cache=folder / "cache")
        scores = ww.evaluate_retrieval(folder / "test", run)
        print(f"{row:20}", *(f"{recall(scores, queries):12.1f}" for queries in COLUMNS.values()), flush=True)


if __name__ == "__main__":
    main()
