"""Time locating beside its peers, and the search among 100,000 places.

    python benchmarks/places.py [MAP_RECORDING QUERY_RECORDING]

Without recordings, two simulated drives are used. Times are wall-clock medians, with processor time in
brackets, so run it on a quiet machine. Peers that are not installed (transformers, faiss) are left out.
"""

from __future__ import annotations

import argparse
import importlib.util
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import whatwhere as ww
from whatwhere.io.frames import Frame
from whatwhere.io.recordings import open_recording
from whatwhere.places.contents import Contents
from whatwhere.places.patches import unit
from whatwhere.places.search import search
from whatwhere.places.sketch import Sketch
from whatwhere.places.store import Store, encode
from whatwhere.simulate.streets import simulate_drives

LARGE_MAP = 100_000
WIDTHS = {"image": 2048, "cloud": 2336}


def measure(
    job: str, call: Callable[..., object], inputs: Sequence[object], ours: float | None = None
) -> float:
    call(inputs[0])
    times = []
    for item in inputs:
        wall, processor = time.perf_counter(), time.process_time()
        call(item)
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    wall, processor = 1000 * np.median(times, axis=0)
    ratio = f"  {wall / ours:.1f}× ours" if ours else ""
    print(f"{job:58}{wall:8.1f} ms ({processor:.1f}){ratio}", flush=True)
    return float(wall)


def time_queries(places: ww.PlaceMap, frames: list[Frame]) -> None:
    size = f"{len(places)} places"
    if frames[0].cloud is not None:
        measure(f"LiDAR query with pose, {size}", lambda frame: places.locate(cloud=frame.cloud), frames)
    if frames[0].depth is not None:
        measure(f"query of all sensors with pose, {size}", lambda frame: places.locate(**vars(frame)), frames)
    if frames[0].image is not None:
        images = [frame.image for frame in frames[:20]]
        ours = measure(f"image query, {size}", lambda image: places.locate(image=image), images)
        if importlib.util.find_spec("transformers"):
            measure("  transformers' forward pass alone", transformers_pass(), images, ours)


def transformers_pass() -> Callable[[np.ndarray], object]:
    import torch
    from transformers import AutoModel

    from whatwhere.places.dino import REPOSITORY, REVISION

    model = AutoModel.from_pretrained(REPOSITORY, revision=REVISION)
    pixels = torch.rand(1, 3, 15 * 14, 19 * 14)
    return torch.inference_mode()(lambda image: model(pixels))


def write_large_map(path: Path, channel: str) -> None:
    """Random vectors of the default describer's size: exact search costs the same whatever they hold."""
    ww.PlaceMap.create(path).close()
    store, rng = Store(path), np.random.default_rng(0)
    with store.transaction(write=True):
        recording = store.add_recording("random", "random", None, complete=True)
        for number in range(LARGE_MAP):
            row = store.add_place(str(number), recording, str(number), Sketch(reliability={channel: 1}), None)
            store.set_vectors(encode(row, {channel: rng.random(WIDTHS[channel], np.float32) - 0.5}))
    store.close()


def time_search(path: Path, channel: str) -> None:
    contents, start = Contents(Store(path), None), time.perf_counter()
    contents.refresh(vectors=True)
    loading = time.perf_counter() - start
    queries = list(unit(np.random.default_rng(1).normal(size=(15, WIDTHS[channel]))).astype(np.float32))
    ours = measure(
        f"search of {LARGE_MAP:,} places by {channel}",
        lambda query: search(contents.indices, {channel: query}, {channel: 1}, LARGE_MAP, 25),
        queries,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"  loaded in {loading:.1f} s; the process peaked at {peak:.0f} MB")
    matrix = np.empty((LARGE_MAP, WIDTHS[channel]), np.float32)
    for row in range(LARGE_MAP):
        matrix[row] = contents.indices[channel].get(row)
    measure("  NumPy's float32 product", lambda query: np.argpartition(-(matrix @ query), 25), queries, ours)
    if importlib.util.find_spec("faiss"):
        import faiss

        flat = faiss.IndexFlatIP(WIDTHS[channel])
        flat.add(matrix)
        measure("  exact FAISS", lambda query: flat.search(query[None], 25), queries, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", nargs="*", metavar="RECORDING")
    paths = parser.parse_args().recordings
    mapped, queries = map(open_recording, paths) if paths else simulate_drives(100, drives=4)[::3]
    with TemporaryDirectory() as scratch:
        # In fresh processes and before anything else, so that the peak memory is the search's own.
        for channel in () if paths else WIDTHS:
            write_large_map(Path(scratch, channel), channel)
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(time_search, Path(scratch, channel), channel).result()
        with ww.PlaceMap.build(mapped, Path(scratch, "map"), device="cpu") as places:
            time_queries(places, [shot.read() for shot in queries.shots[:400]])


if __name__ == "__main__":
    main()
