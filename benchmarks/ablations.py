"""Trains 3DLG-Detector's ablations at a reduced size on simulated rooms, and prints a table.

python benchmarks/ablations.py FOLDER [--steps 1200] [--seed 0]
"""

import argparse
from pathlib import Path

import whatwhere as ww

REDUCED = {
    "points": 5000,
    "centres": "512,256,96,32",
    "radii": "0.3,0.5,0.9,1.5",
    "neighbours": "16,12,12,12",
    "widths": "40,48,48,64",
    "embedding": 16,
    "seed_width": 64,
    "square": True,
    "head": "bin-free",
    "optimizer": "muon",
    "rate": 6e-3,
    "milestones": "",
    "fade": 0.8,
    "batch": 4,
    "reuse": 8,
}
VARIANTS = {
    "full: 2 blocks, DPI, GCA": {},
    "0 blocks": {"blocks": 0},
    "1 block": {"blocks": 1},
    "3 blocks": {"blocks": 3},
    "no DPI": {"interaction": "none"},
    "self-attention in place of DPI": {"interaction": "attention"},
    "no GCA": {"context": False},
    "VoteNet's head": {"head": "votenet", "heading_bins": 12, "iou_loss": False, "proposals": 128},
    "VoteNet's backbone": {"encoder": "votenet", "interaction": "none", "context": False},
    "VoteNet's backbone with DPI": {"encoder": "votenet", "context": False},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the rooms and the runs, which resume")
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    watched, scored = options.folder / "watched", options.folder / "scored"
    for seed, (folder, count) in enumerate(((watched, 4), (scored, 200))):
        if not folder.exists():
            ww.simulate_rooms(folder, count, seed)
    for number, (name, changes) in enumerate(VARIANTS.items()):
        run, settings = (
            options.folder / f"seed{options.seed}-{number}",
            REDUCED | changes | {"steps": options.steps},
        )
        ww.train_detector(
            "simulated", run, preset="3dlg-scannet", validate=watched, seed=options.seed, settings=settings
        )
        result = ww.evaluate_detector(scored, run, up="z", units="m")
        weights = sum(weight.numel() for weight in ww.Detector.load(run).network.parameters())
        print(f"| {name} | {weights / 1e6:.2f} | {result.map25:.1f} | {result.map50:.1f} |", flush=True)


if __name__ == "__main__":
    main()
