"""The CUDA parity tests, then the GPU's speed beside the literal versions.

python benchmarks/gpu.py [--device cuda] [--batch 5] [--no-tests]

It needs torch, Numba, SciPy, and the pure-Python pytest, typer and lightning-utilities, but no installation.
"""

import argparse
import importlib.util
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "src"))
# Nothing here reads or writes a file, so the packages for that may be absent.
for package, modules in {
    "PIL": [],
    "safetensors": ["safetensors.numpy", "safetensors.torch"],
    "threadpoolctl": [],
    "lightning_fabric": ["lightning_fabric.plugins.environments"],
    "tensorboard": ["torch.utils.tensorboard"],
}.items():
    if not importlib.util.find_spec(package):
        sys.modules |= {name: MagicMock() for name in (package, *modules)}

import networks
import pytest
import torch

from whatwhere.detection.frames import sample, settle
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.pyramid import build_pyramid, join_pyramids
from whatwhere.detection.settings import PRESETS
from whatwhere.simulate import ROOM_CLASSES, simulate_room
from whatwhere.weights.threads import map_on_cores


def training(options):
    seconds = {}
    for name, literal, compiled in (
        ("literal", True, False),
        ("ours", False, False),
        ("compiled", False, True),
    ):
        if options.device == "cuda":
            torch.cuda.reset_peak_memory_stats()
        elif compiled:
            break
        seconds[name], peak = networks.measure(literal, True, options, compiled)
        rate, ratio = options.batch / seconds[name], seconds["literal"] / seconds[name]
        print(f"3dlg-scannet training, {name}: {rate:.1f} scans/s, {ratio:.1f}×, {peak:.1f} GB", flush=True)


@torch.inference_mode()
def rooms(options):
    """The shipped model's network with random weights, one look a room."""
    settings = PRESETS["rooms"].settings
    network = DetectionNetwork(settings, ROOM_CLASSES).to(options.device).eval()
    clouds = [simulate_room(seed, thorough=True).points for seed in range(4 * options.batch)]

    def prepare(points):
        return build_pyramid(sample(settle(points, settings).points(points), settings), settings)

    def rate(call):
        call()
        start = time.perf_counter()
        for _ in range(options.repeats):
            call()
        return options.repeats * len(clouds) / (time.perf_counter() - start)

    batch = join_pyramids(list(map(prepare, clouds)))
    geometry = rate(lambda: list(map_on_cores(prepare, clouds)))
    scores = rate(lambda: network.propose(batch.to(options.device)).scores.cpu())
    print(f"rooms: geometry on the cores {geometry:.0f} a second; the network, in batches, {scores:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--no-tests", action="store_true")
    parser.set_defaults(room=None)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("There is no CUDA device. --device cpu runs the same code on the CPU.")
    tests = [ROOT / "tests/accelerators", ROOT / "tests/detection/test_fast_paths.py"]
    status = 0 if options.no_tests else pytest.main(["-q", *map(str, tests)])
    rooms(options)
    training(options)
    sys.exit(status)


if __name__ == "__main__":
    main()
