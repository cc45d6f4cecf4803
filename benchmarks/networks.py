"""Times `3dlg-scannet` beside its literal version, each in a process of its own.

python benchmarks/networks.py [ROOM] [--batch 3] [--device cuda]
"""

import argparse
import multiprocessing
import resource
import time

import numpy as np
import torch
from literal import make_literal

import whatwhere as ww
from whatwhere.detection.examples import Example, make_batch
from whatwhere.detection.frames import SCAN_FRAME
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.settings import PRESETS
from whatwhere.simulate import ROOM_CLASSES, simulate_room
from whatwhere.training.optimizers import make_optimizers


def measure(literal, training, options, compiled=False):
    """The least seconds of a pass, and the peak gigabytes."""
    recipe, device, room = (
        PRESETS["3dlg-scannet"],
        torch.device(options.device),
        simulate_room(3, thorough=True),
    )
    points = ww.read_cloud(options.room).points if options.room else room.points
    example = Example.of(points, room.boxes, SCAN_FRAME, ROOM_CLASSES).settled(recipe.settings)
    pyramid, targets = make_batch(
        [example] * (options.batch if training else 1), recipe.settings, np.random.default_rng(0)
    )
    pyramid, targets = (
        pyramid.to(device),
        targets._make(v.to(device) if torch.is_tensor(v) else v for v in targets),
    )
    network = DetectionNetwork(recipe.settings, ROOM_CLASSES)
    network = (make_literal(network) if literal else network).to(device).train(training)
    for stage in network.backbone.stages if compiled else ():
        stage.compile()
    (optimizer,) = make_optimizers(network, recipe.schedule)
    times = []
    for _ in range(options.repeats * (1 if training else 3) + 1):
        start = time.perf_counter()
        with (
            torch.set_grad_enabled(training),
            torch.autocast(device.type, torch.bfloat16, device.type == "cuda" and not literal),
        ):
            result = (
                sum(network.losses(pyramid, targets).values())
                if training
                else network.propose(pyramid).scores.sum()
            )
        if training:
            result.backward()
            optimizer.step()
            optimizer.zero_grad()
        result.item()
        times.append(time.perf_counter() - start)
    on_cpu = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return min(times), torch.cuda.max_memory_allocated() / 1e9 if device.type == "cuda" else on_cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("room", nargs="?", help="a scan in metres with z up; a simulated room if left out")
    parser.add_argument("--batch", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for training in (False, True)[: 1 + bool(options.batch)]:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            (slow, large), (fast, small) = (
                pool.apply(measure, (literal, training, options)) for literal in (True, False)
            )
        job = f"training step of {options.batch}" if training else "inference"
        print(
            f"3dlg-scannet {job}: {fast:.2f} s, {small:.2f} GB; literal {slow:.2f} s, {large:.2f} GB; "
            f"{slow / fast:.1f}× in {small / large:.2f} of the memory"
        )


if __name__ == "__main__":
    main()
