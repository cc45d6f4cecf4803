"""PIC-Net beside literal versions, in CPU time on one thread: local features, graphs and a training step.

python benchmarks/picnet.py [--tuples 1] [--repeats 2]
"""

import argparse
import multiprocessing
import os
import resource
import time

# Thread pools read this when their library loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
# Both sides get huge pages, as under the command, and the profiler keeps quiet.
os.environ.update(THP_MEM_ALLOC_ENABLE="1", KINETO_LOG_LEVEL="6")

import numpy as np
import torch
from picnet_literal import describe, looped_features
from torch.profiler import ProfilerActivity, profile

from whatwhere.places.picnet.clouds import nearest_features
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.places.picnet.features import local_features
from whatwhere.places.picnet.losses import lazy_quadruplet
from whatwhere.places.picnet.network import FUSED, PICNet
from whatwhere.places.picnet.objective import Batch, Objective
from whatwhere.places.picnet.settings import PRESETS, Preparation
from whatwhere.places.picnet.submaps import prepare_cloud
from whatwhere.simulate.streets import simulate_drives
from whatwhere.training.optimizers import make_optimizers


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


def training_step(literal, options):
    """The least seconds of a step of `pic-04-lpd`, the process's peak gigabytes, and the first loss."""
    torch.manual_seed(0)
    recipe = PRESETS["pic-04-lpd"]
    model, size = PICNetDescriber(PICNet(recipe.settings)), recipe.positives + recipe.negatives + 2
    (drive,) = simulate_drives(options.tuples * size, drives=1)
    inputs, losses = model.collate([model.prepare(shot.read()) for shot in drive]), []
    objective = Objective(model.network, recipe).train()
    plain = torch.optim.Adam(objective.parameters(), recipe.schedule.rate)
    (optimizer,) = [plain] if literal else make_optimizers(objective, recipe.schedule)

    def step():
        if literal:
            tuples = describe(model.network, inputs).unflatten(0, (-1, size))
            loss = lazy_quadruplet(tuples, recipe.positives, recipe.margins)[0]
        else:
            loss = objective(Batch(inputs, None, None))[f"loss {FUSED}"]
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())

    return seconds(step, options.repeats), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, losses[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuples", type=int, default=1, help="of 22 frames in a step; 0 leaves it out")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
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

    if options.tuples:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            (slow, large, theirs), (fast, small, ours) = (
                pool.apply(training_step, (literal, options)) for literal in (True, False)
            )
        print(f"pic-04-lpd training step: {fast:.1f} s, {small:.1f} GB; literal {slow:.1f} s, {large:.1f} GB")
        print(
            f"  {slow / fast:.2f}× in {small / large:.2f} of the memory; losses {ours:.4f} and {theirs:.4f}"
        )


if __name__ == "__main__":
    main()
