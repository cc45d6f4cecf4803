"""Times the shipped detector: rooms warm, the whole command, and floors of many rooms.

python benchmarks/detect.py [ROOM ...] [--millions 1 10 30]

Each room is timed once, as a user would meet it: a repeat is faster, since oneDNN keeps its kernels.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import torch

import whatwhere as ww
from whatwhere.io import write_cloud
from whatwhere.simulate import simulate_room

POINTS = 50_000
COMMAND = (sys.executable, "-m", "whatwhere")
# A process that is forked from this one would start with this one's peak, so a small one stands between.
REPORT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def least(call, repeats):
    call()
    return min(timeit.repeat(call, number=1, repeat=repeats))


def process(*arguments):
    """Its seconds and its peak gigabytes."""
    start = time.perf_counter()
    output = subprocess.run(
        [sys.executable, "-S", "-c", REPORT, *map(str, arguments)], capture_output=True, check=True
    )
    return time.perf_counter() - start, int(output.stdout.split()[-1]) / 1e6


def simulated(seed):
    points = simulate_room(f"benchmark {seed}", thorough=True).points
    return np.random.default_rng(0).permutation(points)[:POINTS]


def floor_of_rooms(points):
    """Rooms of 50,000 points on a grid, so that the area grows with the count."""
    rooms = [room - [*np.median(room[:, :2], axis=0), 0] for room in map(simulated, range(20))]
    count = round(points / np.mean([len(room) for room in rooms]))
    side = round(count**0.5)
    return np.vstack(
        [(rooms[k % 20] + [7 * (k % side), 7 * (k // side), 0]).astype("f4") for k in range(count)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", nargs="*", help="scans; simulated rooms if left out")
    parser.add_argument("--millions", type=float, nargs="*", default=[])
    options = parser.parse_args()
    rooms = [ww.read_cloud(room).points for room in options.rooms] or list(map(simulated, range(15)))
    detector, matrix = ww.Detector.load(device="cpu"), torch.randn(1600, 1600)
    rate = 2 * 1600**3 / least(lambda: matrix @ matrix, 10) / 1e9
    print(f"{torch.get_num_threads()} threads, {rate:.0f} GFLOP/s")
    for seed in range(-5, 0):
        detector(simulated(seed).astype(rooms[0].dtype))
    for looks in (2, 1):
        times = [timeit.timeit(partial(detector, room, looks=looks), number=1) for room in rooms]
        for name, seconds in (("median", np.median(times)), ("slowest", max(times))):
            print(f"{name} room, looks={looks}: {1000 * seconds:.0f} ms, as {seconds * rate:.1f} GFLOP")
    with tempfile.TemporaryDirectory() as folder:
        write_cloud(scan := Path(folder, "scan.ply"), rooms[0])
        detect = (*COMMAND, "detect", scan, "-o", folder, "--device", "cpu")
        jobs = {
            "import torch": (sys.executable, "-c", "import torch"),
            "detect": detect,
            "--help": (*COMMAND, "--help"),
        }
        times = {name: min(process(*job)[0] for _ in range(4)) for name, job in jobs.items()}
        os.environ["NUMBA_CACHE_DIR"] = folder
        times["first detect"] = process(*detect)[0]
        for name, seconds in times.items():
            print(f"{name}: {seconds:.2f} s, {seconds / times['import torch']:.2f}× import torch")
        for millions in options.millions:
            write_cloud(scan, floor_of_rooms(1e6 * millions))
            seconds, peak = process(*detect)
            print(f"{millions:g} million points: {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    main()
