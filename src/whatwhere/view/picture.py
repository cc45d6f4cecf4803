"""A scene as a PNG: an orthographic view from above a corner, with names and a legend."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whatwhere.view.scene import Scene, camera_axes
from whatwhere.view.splatting import ambient_light, splat

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Projection = Callable[[np.ndarray], np.ndarray]
"""From (..., 3) in the scene to pixels: x right, y down, z away."""

_WIDTH, _HEIGHT, _LEGEND_WIDTH, _MARGIN = 1600, 1000, 300, 40
_DPI = 72  # A typographic point is then a pixel.
_INK, _FAINT_INK = "#22262b", "#79818a"
_LIGHT = np.array([-0.38, 0.46, 0.8])  # In the camera's axes; points.js has the same lighting.
_LEGEND_ROWS = 22
_LONGEST_NAME = 18


def write_picture(path: Path, scene: Scene) -> None:
    from matplotlib.figure import Figure

    camera = camera_axes(scene.azimuth)
    points = scene.surface.points
    shown = ~scene.surface.facing_away(camera[2])
    if scene.cut is not None:
        shown &= points[:, 2] <= scene.cut
    shown &= ((points >= scene.bounds[0]) & (points <= scene.bounds[1])).all(axis=1)
    ends = np.vstack([np.empty((0, 3)), *(outline.segments[:, 0] for outline in scene.outlines)])
    framed = np.vstack([points[shown], ends.clip(*scene.bounds)])
    project, scale = _fit(camera, framed if shown.any() else scene.bounds)

    normals = scene.surface.normals[shown] @ camera.T
    normals *= np.where(normals[:, 2:] < 0, -1, 1)
    colors = _point_colors(scene)[shown] * (0.62 + 0.48 * (normals @ _LIGHT).clip(0))[:, None]
    discs = (project(points[shown]), normals * (1, -1, -1), scene.surface.radii[shown] * scale)
    centers, normals, radii = (values.astype(np.float32) for values in discs)
    image, depth = splat(centers, normals, radii, colors, (_HEIGHT, _WIDTH))
    image[..., :3] *= ambient_light(depth)[..., None]

    figure = Figure(figsize=(_WIDTH / _DPI, _HEIGHT / _DPI), dpi=_DPI, facecolor="white")
    figure.figimage((image.clip(0, 1) * 255).astype(np.uint8), origin="upper", zorder=-1)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(_HEIGHT, 0))
    axes.set_axis_off()
    _draw_outlines(axes, scene, project, depth)
    _draw_names(axes, scene, project)
    _draw_legend(axes, scene)
    with warnings.catch_warnings(action="ignore"):  # A name may have letters that the font lacks.
        figure.savefig(path, format="png", dpi=_DPI, facecolor="white")


def _fit(camera: np.ndarray, points: np.ndarray) -> tuple[Projection, float]:
    """The projection that fills the space beside the legend with `points`, and its pixels per unit."""
    axes = camera * [[1], [-1], [-1]]
    low, high = (reduce(points @ axes.T, axis=0) for reduce in (np.min, np.max))
    room = np.array([_WIDTH - _LEGEND_WIDTH, _HEIGHT]) - 2 * _MARGIN
    scale = 1 / (float(np.max((high - low)[:2] / room)) or 1e-3)
    shift = np.array([(_WIDTH + _LEGEND_WIDTH) / 2, _HEIGHT / 2, 0]) - (low + high) / 2 * scale
    return lambda xyz: xyz @ axes.T * scale + shift, scale


def _point_colors(scene: Scene) -> np.ndarray:
    from matplotlib.colors import to_rgb

    colors = scene.colors / 255
    tints = np.reshape([to_rgb(scene.groups[outline.group]) for outline in scene.outlines], (-1, 3))
    owned = scene.owners >= 0
    colors[owned] += scene.tint * (tints[scene.owners[owned]] - colors[owned])
    return colors


def _draw_outlines(axes: Axes, scene: Scene, project: Projection, depth: np.ndarray) -> None:
    """Lines are faint where the surface hides them."""
    from matplotlib.collections import LineCollection

    steps = np.linspace(0, 1, 49)[:, None]
    for outline in scene.outlines:
        color, ends = scene.groups[outline.group], project(outline.segments)
        if outline.reference:
            axes.add_collection(LineCollection(list(ends[..., :2]), colors=color, lw=1.3, ls=(0, (4, 3))))
            continue
        axes.add_collection(LineCollection(list(ends[..., :2]), colors=color, lw=1.1, alpha=0.3))
        along = ends[:, :1] + steps * (ends[:, 1:] - ends[:, :1])
        column, row = along[..., 0].clip(0, _WIDTH - 1), along[..., 1].clip(0, _HEIGHT - 1)
        along[along[..., 2] > depth[row.astype(int), column.astype(int)] + 14] = np.nan
        axes.add_collection(LineCollection(list(along[..., :2]), colors=color, lw=2.2, capstyle="round"))


def _draw_names(axes: Axes, scene: Scene, project: Projection) -> None:
    """A name that would cover a more confident one moves a little, or is left out."""
    taken: list[tuple[float, float, float]] = []
    for outline in sorted(scene.outlines, key=lambda outline: -(outline.score or 0)):
        if outline.anchor is None:
            continue
        name, (x, top, _) = _shorten(outline.group), project(outline.anchor)
        half = 4.8 * len(name) + 8
        for y in (top - 12, top - 38, top + 14):
            if all(abs(x - u) > half + other or abs(y - v) > 25 for u, v, other in taken):
                taken.append((x, y, half))
                tag = {"boxstyle": "round,pad=0.28,rounding_size=0.4", "fc": scene.groups[outline.group]}
                _text(
                    axes, x, y, name, size=14, color="white", weight="bold", ha="center", bbox=tag | {"lw": 0}
                )
                break


def _draw_legend(axes: Axes, scene: Scene) -> None:
    found, truth = (Counter(o.group for o in scene.outlines if o.reference == kind) for kind in (False, True))
    _text(axes, _MARGIN, 58, _shorten(scene.title), size=23, color=_INK, weight="bold")
    _text(axes, _MARGIN, 90, f"{scene.point_count:,} points", size=16, color=_FAINT_INK)
    rows = list(scene.groups.items())
    y = 110
    for name, color in rows[:_LEGEND_ROWS]:
        y += 32
        axes.plot(_MARGIN + 8, y, "o", color=color, markersize=14)
        _text(axes, _MARGIN + 26, y, _shorten(name), size=17, color=_INK)
        count = f"{found[name]} / {truth[name]}" if truth else str(found[name])
        _text(axes, _LEGEND_WIDTH - 20, y, count, size=17, color=_FAINT_INK, ha="right")
    notes = [f"and {len(rows) - _LEGEND_ROWS} more classes"] if len(rows) > _LEGEND_ROWS else []
    notes += ["found / labelled (dashed)"] if truth else []
    for index, note in enumerate(notes):
        _text(axes, _MARGIN, y + 40 + 26 * index, note, size=15, color=_FAINT_INK)


def _text(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    axes.text(x, y, text, va="center_baseline", parse_math=False, usetex=False, clip_on=True, **style)


def _shorten(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
