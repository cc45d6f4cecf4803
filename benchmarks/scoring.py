"""Times average precision over 5,000 scans of oriented boxes, beside a plain scorer.

python benchmarks/scoring.py [--peer FILE]

FILE is a Python file whose `score(labels, predictions)` takes box files' lists by scan. Its time grows with
the square of the number of scans, so it gets only the first 200, and the ratio is a lower bound.
"""

import argparse
import runpy
import time

import numpy as np

from whatwhere.detection.metrics import Labelled, score

NAMES = np.array(["bed", "chair", "table", "sofa", "desk"])
SCANS, PEER_SCANS = 5000, 200


def scan(rng):
    """Six labels, and thirty predictions around them."""
    truth = np.hstack([rng.uniform(0, 5, (6, 3)), rng.uniform(0.4, 2, (6, 3)), rng.uniform(-3, 3, (6, 1))])
    names, found = rng.choice(NAMES, 6), np.repeat(truth, 5, axis=0) * rng.normal(1, 0.08, (30, 7))
    return Labelled(truth, names.tolist(), np.zeros(6)), Labelled(
        found, names.repeat(5).tolist(), rng.random(30)
    )


def as_json(scans):
    def box(row, label, score):
        turn = [0, 0, np.sin(row[6] / 2), np.cos(row[6] / 2)]
        return {"label": label, "score": score, "center": row[:3], "size": row[3:6], "rotation": turn}

    return {number: list(map(box, *labelled)) for number, labelled in enumerate(scans)}


def timed(call, *arguments):
    start = time.process_time()
    return call(*arguments), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    truths, found = zip(*(scan(rng) for _ in range(SCANS)), strict=True)
    ours = score(truths[:PEER_SCANS], found[:PEER_SCANS])
    seconds = timed(score, truths, found)[1]
    print(f"Scoring {SCANS:,} scans: {seconds:.2f} s")
    if options.peer:
        theirs, slow = timed(
            runpy.run_path(options.peer)["score"], as_json(truths[:PEER_SCANS]), as_json(found[:PEER_SCANS])
        )
        ratio = slow / PEER_SCANS / (seconds / SCANS)
        print(f"The peer, {PEER_SCANS} scans: {slow:.2f} s; per scan {ratio:.0f}× ours")
        print(f"mAP@0.5 on those: {ours.map50:.4f}, and the peer's {theirs['map50']:.4f}")


if __name__ == "__main__":
    main()
