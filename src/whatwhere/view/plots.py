"""Plots of scores."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath, atomic_write

_COLOR = "#1c7ed6"


def require_picture(path: StrPath) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path}: a plot is a picture; end its name with .png, .svg or .pdf")


def plot_place_scores(
    path: StrPath,
    title: str,
    recalls: Sequence[float],
    trade_off: tuple[np.ndarray, np.ndarray],
    errors: Sequence[float],
) -> None:
    """Recall@1, 2, ... and (recall, precision), all in percent, and the position errors in metres."""
    from matplotlib.figure import Figure

    require_picture(path)
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    figure.suptitle(title, parse_math=False, weight="bold")
    ranks, accepted, spread = figure.subplots(1, 3)
    ranks.plot(range(1, len(recalls) + 1), recalls, "o-", color=_COLOR, markersize=4)
    ranks.set(xlabel="candidates", ylabel="recall, %", ylim=(max(min(recalls) - 10, 0), 101))
    accepted.plot(*trade_off, color=_COLOR)
    accepted.set(
        xlabel="recall by falling confidence, %", ylabel="precision, %", xlim=(0, 101), ylim=(0, 102)
    )
    if len(errors):
        spread.plot(
            np.sort(errors), np.linspace(0, 100, len(errors) + 1)[1:], color=_COLOR, drawstyle="steps-post"
        )
    spread.set(xlabel="position error, m", ylabel="found answers within it, %", xlim=(0, None), ylim=(0, 102))
    for axes in (ranks, accepted, spread):
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    with atomic_write(path) as temporary, warnings.catch_warnings(action="ignore"):
        figure.savefig(temporary, dpi=110)
