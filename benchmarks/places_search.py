"""Time the search of a large map beside exact FAISS, and count how often their first answers agree.

    python benchmarks/places_search.py [PLACES...]

The descriptors are synthetic, of the default describer's size for clouds. Neighbours along the route are
alike, and all share a few strong directions. A query is a place's descriptor under noise that leaves a cosine
of 0.4. A million places take 3 GB of temporary disk, and FAISS holds them in 10 GB of memory. Times are
wall-clock medians, with processor time in brackets.
"""

from __future__ import annotations

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from places_timing import Timing, measure, peak_memory

import whatwhere as ww
from whatwhere.geometry.poses import Pose
from whatwhere.places.contents import Contents
from whatwhere.places.locating import SHORTLIST
from whatwhere.places.patches import unit
from whatwhere.places.search import search
from whatwhere.places.sketch import Sketch
from whatwhere.places.store import Store, encode

WIDTH, QUERIES, COSINE, BLOCK = 2336, 300, 0.4, 2000
SHARED = np.random.default_rng(0).normal(0, 0.1, (16, WIDTH)).astype(np.float32)


def descriptors(rng: np.random.Generator, count: int) -> np.ndarray:
    own = rng.random((count + 2, WIDTH), np.float32) * 2 - 1
    steps = own + rng.standard_normal((count + 2, len(SHARED)), np.float32) @ SHARED
    return unit(steps[2:] + steps[1:-1] + steps[:-2])


def write_map(path: Path, places: int) -> np.ndarray:
    """Returns the queries."""
    ww.PlaceMap.create(path).close()
    store, rng, sketch, revisited = (
        Store(path),
        np.random.default_rng(1),
        Sketch(reliability={"cloud": 1}),
        [],
    )
    asked = set(rng.choice(places, QUERIES, replace=False).tolist())
    with store.transaction(write=True):
        recording = store.add_recording("synthetic", "synthetic", None, complete=True)
        for start in range(0, places, BLOCK):
            for row, vector in enumerate(descriptors(rng, min(BLOCK, places - start)), start):
                store.add_place(str(row), recording, str(row), sketch, Pose((row, 0, 0), (0, 0, 0, 1)))
                store.set_vectors(encode(row, {"cloud": vector}))
                if row in asked:
                    revisited.append(vector.copy())
    store.close()
    return unit(COSINE * np.array(revisited) + (1 - COSINE**2) ** 0.5 * descriptors(rng, QUERIES))


def ours(path: Path, queries: np.ndarray) -> tuple[Timing, str]:
    contents, start = Contents(Store(path), None), time.process_time()
    contents.refresh(vectors=True)
    loading = time.process_time() - start

    def first(query: np.ndarray) -> int:
        with contents.store.transaction():
            return search(
                contents.indices, {"cloud": query}, {"cloud": 1}, len(contents.places), SHORTLIST
            ).rows[0]

    return measure(first, queries), f"{peak_memory()}, opened in {loading:.0f} s of processor time"


def exact(path: Path, queries: np.ndarray) -> tuple[Timing, np.ndarray, str]:
    import faiss

    store = Store(path)
    index = faiss.IndexFlatIP(WIDTH)
    # Filled in place: growing by `add` would need up to twice the memory.
    index.ntotal = sum(1 for _ in store.places())
    index.codes.resize(index.ntotal * index.code_size)
    matrix = faiss.rev_swig_ptr(index.get_xb(), index.ntotal * WIDTH).reshape(-1, WIDTH)
    for row, _, code in store.vectors():
        matrix[row] = unit(code.astype(np.float32))
    timing = measure(lambda query: index.search(query[None], SHORTLIST), queries[:15])
    return timing, index.search(queries, 1)[1][:, 0], peak_memory()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("places", nargs="*", type=int, default=[100_000, 1_000_000])
    for places in parser.parse_args().places:
        # Each step has a fresh process, so that the peak memory is its own.
        with (
            TemporaryDirectory() as scratch,
            ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
        ):
            path = Path(scratch, "map")
            queries = pool.submit(write_map, path, places).result()
            mine, note = pool.submit(ours, path, queries).result()
            theirs, firsts, their_note = pool.submit(exact, path, queries).result()
        same = 100 * np.mean(firsts == mine.results)
        mine.report(
            f"search of {places:,} places", f"{same:.1f}% of {QUERIES} first answers the same, {note}"
        )
        theirs.report("  exact FAISS", their_note, mine)


if __name__ == "__main__":
    main()
