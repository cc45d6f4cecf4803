"""VoteNet's inference beside torch-pointcloud's, with the same random weights.

python benchmarks/votenet.py [ROOM]

That package's compiled operators are not on PyPI. It gets our sampling and nearest neighbours in their place,
which favours it; its ball query is its own.
"""

import argparse
import math
import tempfile
import timeit
from pathlib import Path

import numpy as np
import torch
import torch_pointcloud
from safetensors.torch import save_file
from torch_geometric.nn import pool

import whatwhere as ww
from whatwhere.detection.frames import sample, settle
from whatwhere.detection.networks import DetectionNetwork
from whatwhere.detection.pyramid import build_pyramid
from whatwhere.simulate import simulate_room


def fps(points, batch, ratio, **_):
    return torch.from_numpy(ww.geometry.farthest_points(points.numpy(), math.ceil(ratio * len(points))))


def knn(x, y, k, **_):
    rows = torch.from_numpy(ww.geometry.nearest(x.numpy(), y.numpy(), k)[1])
    return torch.stack([torch.arange(len(y)).repeat_interleave(k), rows.flatten()])


@torch.inference_mode()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("room", nargs="?", help="a scan in metres with z up; a simulated room if left out")
    room = parser.parse_args().room
    pool.fps, pool.knn = fps, knn
    torch.manual_seed(0)
    theirs = torch_pointcloud.create_model("votenet.scannet.fair", task="detection").eval()
    with tempfile.TemporaryDirectory() as folder:
        save_file(theirs.state_dict(), Path(folder, "model.safetensors"))
        ours = DetectionNetwork.load(folder)
    points = ww.read_cloud(room).points if room else simulate_room(0, thorough=True).points
    points = sample(settle(points, ours.settings).points(points), ours.settings)
    # Rounded or repeated coordinates give ties, which the two break differently.
    points += np.random.default_rng(0).normal(0, 0.001, points.shape).astype(np.float32)
    xyz, outputs = torch.from_numpy(points), {}
    calls = {
        "ours": lambda: outputs.update(ours=ours(build_pyramid(points, ours.settings))),
        "theirs": lambda: outputs.update(theirs(xyz[:, 2:], xyz, torch.zeros(len(xyz), dtype=int))),
    }
    fast, slow = (
        min(timeit.repeat(calls[name], number=1, repeat=n)) for name, n in (("ours", 5), ("theirs", 2))
    )
    pairs = ("center", outputs["ours"].centres), ("sem_cls_scores", outputs["ours"].class_logits)
    gap = max((outputs[key][0] - value).abs().max() for key, value in pairs)
    print(
        f"VoteNet: {fast:.2f} s; torch-pointcloud {slow:.2f} s; {slow / fast:.0f}×; outputs within {gap:.0e}"
    )


if __name__ == "__main__":
    main()
