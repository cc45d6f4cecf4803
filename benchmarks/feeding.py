"""How many simulated rooms a second the loader delivers to training, with no network to wait for.

python benchmarks/feeding.py [--furniture DIR] [--workers 1 2] [--reuse 5]
"""

import argparse
import os
import time
from dataclasses import replace

from whatwhere.detection.datasets.simulated import simulated_dataset
from whatwhere.detection.lessons import Lessons
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.detection.task import DetectionTask
from whatwhere.training.feeding import feed

BATCH = 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--furniture")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, os.cpu_count()])
    parser.add_argument("--reuse", type=int, default=5)
    options = parser.parse_args()
    recipe, data = replace(PRESETS["rooms"], reuse=options.reuse), simulated_dataset(0, options.furniture)
    lessons = Lessons(recipe, data.classes, data.scans, data.classes)
    task = DetectionTask(DetectionNetwork(recipe.settings, data.classes), lessons, (), False)
    task.batch(range(10**6, 10**6 + BATCH))
    rooms = (task.period or 200) * options.reuse
    for workers in options.workers:
        start, batches = time.perf_counter(), feed(task, range(BATCH), BATCH, workers)
        for _ in range(rooms // BATCH):
            next(batches)
        print(f"Simulated rooms, workers={workers}: {rooms / (time.perf_counter() - start):.0f} a second")
        del batches


if __name__ == "__main__":
    main()
