"""Time whole queries beside their peers, with the recall of both.

    python benchmarks/places.py lidar|image [--data MAP QUERIES TRUTH.csv] [--near METRES]

lidar is beside map-closures, first in the map and then with distorted mirror images of its scans added up to
--large places. image is beside the same pipeline with the plain transformers model. Without --data, two
simulated drives are used. Times are wall-clock medians, with processor time in brackets. Each contender has a
process of its own, so that its peak memory is its own.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from PIL import Image
from places_timing import Timing, measure, peak_memory

import whatwhere as ww
from whatwhere.geometry.poses import Pose
from whatwhere.io.frames import Frame, Recording, Shot
from whatwhere.io.poses import read_poses
from whatwhere.simulate.streets import simulate_drives

Result = tuple[str, Timing, str]


@dataclass(frozen=True)
class Task:
    mapped: Recording
    queries: list[Frame]
    truths: np.ndarray
    near: float

    def recall(self, rows: list[int | None]) -> str:
        """Of the queries that have a place nearby, the share whose first candidate is one."""
        positions = np.array([shot.pose.position for shot in self.mapped])
        right = np.linalg.norm(self.truths[:, None] - positions, axis=2) <= self.near
        hits = [row in np.flatnonzero(near) for row, near in zip(rows, right, strict=True) if near.any()]
        return f"recall@1 {100 * np.mean(hits):.1f} of {len(hits)}"


def load(options: argparse.Namespace) -> Task:
    if options.data:
        mapped, queries = map(ww.open_recording, options.data[:2])
        truths = read_poses(options.data[2])
    else:
        mapped, queries = simulate_drives(options.places, drives=4)[:: 3 if options.job == "lidar" else 2]
        truths = {shot.name: shot.pose for shot in queries}
    shots = queries.shots[: options.queries]
    only = partial(keep, "cloud" if options.job == "lidar" else "image")
    return Task(
        replace(mapped, shots=tuple(replace(shot, read=partial(only, shot)) for shot in mapped)),
        list(map(only, shots)),
        np.array([truths[shot.name].position for shot in shots]),
        options.near,
    )


def keep(sensor: str, shot: Shot) -> Frame:
    return Frame(**{sensor: getattr(shot.read(), sensor)})


def others(task: Task, total: int) -> Recording:
    """Places that are like the map's and match none of them."""
    clouds = [shot.read().cloud for shot in task.mapped.shots[:: len(task.mapped) // 250 + 1]]

    def distorted(number: int) -> Frame:
        stretch = np.diag([1.0, -1, 1])
        stretch[:2, :2] += np.random.default_rng(number).uniform(-0.3, 0.3, (2, 2))
        return Frame(cloud=clouds[number % len(clouds)] @ stretch)

    numbers = range(len(task.mapped), total)
    return Recording(
        "others",
        "others",
        tuple(Shot(f"other{n}", partial(distorted, n), Pose((100.0 * n, 1e6, 0))) for n in numbers),
    )


def locate_all(task: Task, places: ww.PlaceMap) -> Result:
    rows = {place.name: row for row, place in enumerate(places.places)}
    places.locate(**vars(task.queries[-1]))
    timing = measure(lambda frame: places.locate(**vars(frame)), task.queries)
    recall = task.recall(
        [rows[fix.candidates[0].place] if fix.candidates else None for fix in timing.results]
    )
    return f"{len(places):,} places", replace(timing, results=[]), f"{recall}, {peak_memory()}"


def our_lidar(task: Task, large: int, path: Path) -> Iterator[Result]:
    with ww.PlaceMap.build(task.mapped, path, keyframe_distance=0) as places:
        yield locate_all(task, places)
        places.add_recording(others(task, large), trust_poses=True, keyframe_distance=0)
        yield locate_all(task, places)


def map_closures(task: Task, large: int, path: Path) -> Iterator[Result]:
    """Its one call both looks a scan up and stores it, so matches with earlier queries are passed over."""
    from map_closures.map_closures import MapClosures

    for shots in (task.mapped.shots, task.mapped.shots + others(task, large).shots):
        detector = MapClosures()
        for row, shot in enumerate(shots):
            detector.get_best_closure(row, shot.read().cloud.astype(float))
        numbered = enumerate((frame.cloud.astype(float) for frame in task.queries), len(shots) + 10)
        timing = measure(lambda query, detector=detector: detector.get_closures(*query), numbered)
        votes = [
            {one.source_id: one.number_of_inliers for one in found if one.source_id < len(shots)}
            for found in timing.results
        ]
        recall = task.recall([max(vote, key=vote.get, default=None) for vote in votes])
        yield f"{len(shots):,} places", replace(timing, results=[]), f"{recall}, {peak_memory()}"


def our_image(task: Task, large: int, path: Path) -> Iterator[Result]:
    with ww.PlaceMap.build(task.mapped, path, keyframe_distance=0, device="cpu") as places:
        yield locate_all(task, places)


def transformers(task: Task, large: int, path: Path) -> Iterator[Result]:
    import torch
    from transformers import AutoModel

    from whatwhere.places import dino

    model = AutoModel.from_pretrained(dino.REPOSITORY, revision=dino.REVISION)

    @torch.inference_mode()
    def features(image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        resized = Image.fromarray(image).resize((columns * dino.PATCH, rows * dino.PATCH))
        pixels = (np.asarray(resized) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        states = model(torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True)
        return model.layernorm(states.hidden_states[dino.BLOCKS])[0, 1:].view(rows, columns, -1).numpy()

    with patch.object(dino, "load_dino", lambda device: features), ww.PlaceMap.open(path) as places:
        yield locate_all(task, places)


def run(contender: Callable[..., Iterator[Result]], options: argparse.Namespace, path: Path) -> list[Result]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(compete, contender, options, path).result()


def compete(
    contender: Callable[..., Iterator[Result]], options: argparse.Namespace, path: Path
) -> list[Result]:
    return list(contender(load(options), options.large, path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("lidar", "image"))
    parser.add_argument("--data", nargs=3, metavar=("MAP", "QUERIES", "TRUTH.csv"))
    parser.add_argument("--near", type=float, default=5, help="metres within which a place is right")
    parser.add_argument("--places", type=int, default=750, help="of the simulated map")
    parser.add_argument("--large", type=int, default=10_000)
    parser.add_argument("--queries", type=int, default=400, help="the most that are asked")
    options = parser.parse_args()
    ours, peer = (our_lidar, map_closures) if options.job == "lidar" else (our_image, transformers)
    with TemporaryDirectory() as scratch:
        results = [run(contender, options, Path(scratch, "map")) for contender in (ours, peer)]
    for (size, mine, note), (_, theirs, their_note) in zip(*results, strict=True):
        mine.report(f"{options.job} query, {size}", note)
        theirs.report(f"  {peer.__name__.replace('_', '-')}", their_note, mine)


if __name__ == "__main__":
    main()
