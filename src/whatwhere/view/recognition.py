"""Pictures of a place describer: its recall curves, and the points and pixels that it attends to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from whatwhere.io.files import StrPath, atomic_write

_COLOURS = "turbo"


@dataclass(frozen=True, eq=False)
class Attention:
    """One frame's. What a branch does not have is None."""

    name: str
    image: np.ndarray | None = None
    """(H, W, 3) uint8, as the network saw it."""
    pixel_weights: np.ndarray | None = None
    """(rows, columns) from 0 to 1, covering the image."""
    points: np.ndarray | None = None
    """(N, 3) as the network saw them: x forward, y left, z up."""
    point_weights: np.ndarray | None = None
    """(N,) from 0 to 1."""


def plot_recall_curves(path: StrPath, title: str, curves: Mapping[str, Sequence[float]]) -> None:
    """Each curve is recall@1, 2, ... in percent."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.6), layout="constrained")
    axes = figure.subplots()
    for name, recalls in curves.items():
        axes.plot(range(1, len(recalls) + 1), recalls, "o-", markersize=4, label=name)
    axes.set_title(title, parse_math=False, weight="bold")
    axes.set(xlabel="candidates", ylabel="mean recall over pairs of drives, %")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=110)


def draw_attention(path: StrPath, frames: Sequence[Attention]) -> None:
    """A row for each frame: its image, the image's weights, and the points' from behind and from above."""
    from matplotlib.figure import Figure

    pictured = 2 * any(frame.image is not None for frame in frames)
    columns = pictured + 2 * any(frame.points is not None for frame in frames)
    figure = Figure(figsize=(4 * columns, 2.9 * len(frames)), layout="constrained")
    for frame, row in zip(frames, figure.subplots(len(frames), columns, squeeze=False), strict=True):
        for axes in row:
            axes.set_axis_off()
        row[0].set_title(frame.name, loc="left", parse_math=False, weight="bold")
        if frame.image is not None and frame.pixel_weights is not None:
            extent = row[0].imshow(frame.image).get_extent()
            row[1].imshow(frame.image.mean(axis=2), cmap="gray", vmin=0, vmax=255)
            heat = row[1].imshow(
                frame.pixel_weights, _COLOURS, alpha=0.5, extent=extent, interpolation="bicubic"
            )
            row[1].set_title("pixel attention")
            figure.colorbar(heat, ax=row[1], shrink=0.8)
        if frame.points is not None and frame.point_weights is not None:
            x, y, z = frame.points.T
            _scatter(
                row[pictured], "points, from behind", -y + 0.25 * x, z + 0.35 * x, -x, frame.point_weights
            )
            dots = _scatter(row[-1], "points, from above", x, y, z, frame.point_weights)
            figure.colorbar(dots, ax=row[-1], shrink=0.8)
    with atomic_write(path) as temporary:
        figure.savefig(temporary, dpi=100)


def _scatter(
    axes: Any, title: str, right: np.ndarray, up: np.ndarray, nearness: np.ndarray, weights: np.ndarray
) -> Any:
    order = np.argsort(nearness)
    axes.set_aspect("equal")
    axes.set_title(title)
    return axes.scatter(right[order], up[order], 250 / len(order) ** 0.5, weights[order], cmap=_COLOURS, lw=0)
