"""LPD-Net's local features beside a NumPy loop, and the memory of its graphs, on one thread.

python benchmarks/picnet.py
"""

import os
import time

# Thread pools read this when their library loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np
import torch
from scipy.spatial import KDTree
from scipy.special import entr
from torch.profiler import ProfilerActivity, profile

from whatwhere.places.picnet.clouds import nearest_features
from whatwhere.places.picnet.features import FLOOR, local_features
from whatwhere.places.picnet.settings import Preparation
from whatwhere.places.picnet.submaps import prepare_cloud
from whatwhere.simulate.streets import simulate_drives


def looped_features(points):
    """The ten features as LPD-Net's paper defines them, a point at a time. The tests compare with it too."""
    points, rows = points.astype(float), []
    for indices in KDTree(points).query(points, 100)[1]:
        choices = []
        for count in range(20, 101, 10):
            covariance = np.cov(points[indices[:count]].T)
            values = np.linalg.eigvalsh(covariance)
            c, b, a = np.maximum(values, FLOOR * values[2])
            choices.append((entr([(a - b) / a, (b - c) / a, c / a]).sum(), count, covariance, a, b, c))
        _, count, covariance, a, b, c = min(choices, key=lambda choice: choice[0])
        shares, heights = np.array([a, b, c]) / (a + b + c), points[indices[:count], 2]
        minor, major = np.linalg.eigvalsh(covariance[:2, :2])
        shape = shares[2], np.cbrt(shares.prod()), (a - b) / a, entr(shares).sum()
        density, normal = 3 * count / (4 * np.pi * a * b * c), np.linalg.eigh(covariance)[1][:, 0]
        level = major + minor, minor / major
        rows.append((*shape, density, *level, np.ptp(heights), heights.var(ddof=1), abs(normal[2])))
    rows = np.array(rows)
    rows[:, :9] = (rows[:, :9] - rows[:, :9].min(axis=0)) / np.ptp(rows[:, :9], axis=0)
    return rows


def seconds(call, rounds):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peak_megabytes(call):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        call()
    events = sorted(trace.events(), key=lambda event: event.time_range.start)
    return np.cumsum([event.self_cpu_memory_usage for event in events]).max() / 1e6


def main():
    points = prepare_cloud(simulate_drives(1, drives=1)[0].shots[0].read().cloud, Preparation())
    ours, loop = seconds(lambda: local_features(points), 5), seconds(lambda: looped_features(points), 2)
    gap = np.abs(local_features(points)[0] - looped_features(points)).max(axis=1)
    print(f"Local features of {len(points):,} points: {1000 * ours:.0f} ms, NumPy loop {1000 * loop:.0f} ms")
    print(f"  {loop / ours:.0f}× faster; {np.mean(gap < 1e-4):.2%} of the points agree to 1e-4")

    values = torch.randn(2, len(points), 64)
    calls = {
        "in chunks": lambda: nearest_features(values, 20),
        "whole matrices": lambda: torch.cdist(values, values).topk(20, largest=False),
    }
    print(f"Feature graphs of 2 clouds; one cloud's matrix would be {4e-6 * len(points) ** 2:.0f} MB")
    for name, call in calls.items():
        print(f"  {name}: peak {peak_megabytes(call):.0f} MB, {1000 * seconds(call, 3):.0f} ms")


if __name__ == "__main__":
    main()
