"""Time the geometry operators beside their peers, on one thread.

    python benchmarks/operators.py [CLOUD] [--large]

CLOUD is a room scan in metres; without it a simulated room is used. Peers that are not installed
(fpsample, torch-quickfps, pykdtree) are left out.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import time
from collections.abc import Callable
from functools import partial

# Thread pools read this when their library loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np
from scipy.spatial import cKDTree

from whatwhere import geometry
from whatwhere.io import read_cloud
from whatwhere.simulate import simulate_room

Calls = dict[str, Callable[[], object]]


def compare(job: str, ours: Callable[[], object], peers: Calls, rounds: int = 9) -> None:
    """The least processor time of each call. They take turns, so that a busy spell slows all alike."""
    ours()
    calls = {"ours": ours, **peers}
    best = dict.fromkeys(calls, np.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            start = time.process_time()
            call()
            best[name] = min(best[name], 1000 * (time.process_time() - start))
    line = f"{job:46}{best['ours']:9.2f} ms"
    if peers:
        rival = min(peers, key=best.__getitem__)
        line += f"{best[rival] / best['ours']:7.1f}×  {rival} {best[rival]:.2f} ms"
    print(line, flush=True)


def sampling_peers(points: np.ndarray, count: int, heights: range) -> list[Calls]:
    families: list[Calls] = []
    if importlib.util.find_spec("fpsample"):
        import fpsample

        line = partial(fpsample.bucket_fps_kdline_sampling, points, count, start_idx=0)
        tree = partial(fpsample.bucket_fps_kdtree_sampling, points, count, start_idx=0)
        families.append({"fpsample tree": tree, **{f"fpsample h={h}": partial(line, h=h) for h in heights}})
    if importlib.util.find_spec("torch_quickfps"):
        import torch
        import torch_quickfps

        sample = partial(torch_quickfps.sample_idx, torch.from_numpy(points), count, start_idx=0)
        families.append({f"torch-quickfps h={h}": partial(sample, h=h) for h in heights})
    return families or [{}]


def search_peers(points: np.ndarray, queries: np.ndarray, count: int, radius: float | None = None) -> Calls:
    """Within a radius the peers have no 'first K', so they return the closest K or all points."""
    limit = {"distance_upper_bound": radius} if radius else {}
    quick_tree = partial(cKDTree, points, balanced_tree=False, compact_nodes=False)
    peers: Calls = {"SciPy": lambda: quick_tree().query(queries, count, **limit)}
    if radius:
        peers["SciPy balls"] = lambda: quick_tree().query_ball_point(queries, radius, return_sorted=True)
    if importlib.util.find_spec("pykdtree"):
        from pykdtree.kdtree import KDTree

        peers["pykdtree"] = lambda: KDTree(points).query(queries, count, **limit)
    return peers


def resample(room: np.ndarray, count: int) -> np.ndarray:
    """`count` points in random order, from as many copies of the room side by side as that takes."""
    copies = -(-count // len(room))
    side = int(np.ceil(np.sqrt(copies)))
    places = np.array([(copy % side, copy // side, 0) for copy in range(copies)]) * np.ptp(room, axis=0)
    points = (room + places[:, None].astype(np.float32)).reshape(-1, 3)
    return points[np.random.default_rng(0).permutation(len(points))[:count]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cloud", nargs="?")
    parser.add_argument("--large", action="store_true", help="also time clouds of millions of points")
    arguments = parser.parse_args()
    room = read_cloud(arguments.cloud).points if arguments.cloud else simulate_room(0, thorough=True).points
    room = (room - np.median(room, axis=0)).astype(np.float32)

    samplings = [(40_000, 2048, range(5, 10), 9), (1_000_000, 16_384, range(8, 13, 2), 2)]
    for total, count, heights, rounds in samplings[: 1 + arguments.large]:
        points = resample(room, total)
        for peers in sampling_peers(points, count, heights):
            ours = partial(geometry.farthest_points, points, count)
            compare(f"farthest_points, {count:,} of {total:,}", ours, peers, rounds)

    dense = resample(room, 40_000)
    spread = dense[geometry.farthest_points(dense, 20_000)]
    for points, centres, radius, count in (
        (dense, 2048, 0.2, 64),
        (spread, 3000, 0.2, 48),
        (spread[:1000], 1000, 0.5, 16),
    ):
        job = f"ball_query, {centres:,} in {len(points):,}, r={radius}, K={count}"
        ours = partial(geometry.ball_query, points, spread[:centres], radius, count)
        compare(job, ours, search_peers(points, spread[:centres], count, radius))
    for total, queries, count in ((60, 250, 3), (1000, 3000, 3), (3000, 3000, 16), (20_000, 3000, 16)):
        search = spread[:total], spread[:queries], count
        job = f"nearest, {queries:,} in {total:,}, K={count}"
        compare(job, partial(geometry.nearest, *search), search_peers(*search))

    for total in (50_000, 1_000_000, 10_000_000)[: 1 + 2 * arguments.large]:
        points, rounds = resample(room, total), 9 if total < 1e6 else 2
        compare(f"voxel_downsample, {total:,}", partial(geometry.voxel_downsample, points, 0.05), {}, rounds)
        compare(f"level_room, {total:,}", partial(geometry.level_room, points), {}, rounds)
    thinned = geometry.voxel_downsample(room, 0.05)
    for measure in (geometry.dominant_heading, geometry.floor_height):
        compare(f"{measure.__name__}, {len(thinned):,}", partial(measure, thinned), {})
    boxes = np.column_stack([spread[:1000], np.random.default_rng(0).uniform(0.3, 1.5, (1000, 4))])
    compare("box_iou, 1,000 × 1,000", partial(geometry.box_iou, boxes, boxes), {})
    suppress = partial(geometry.non_maximum_suppression, boxes, boxes[:, 6], 0.25)
    compare("non_maximum_suppression, 1,000", suppress, {})


if __name__ == "__main__":
    main()
