"""A map from above, with each answer joined to its place and shown beside it."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from whatwhere.geometry.boxes import Boxes
from whatwhere.io import Cloud, atomic_write
from whatwhere.io.files import StrPath
from whatwhere.view.page import write_page
from whatwhere.view.scene import PALETTE, Card, Outline, is_page, scan_scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CARDS_IN_PAGE, CARDS_IN_PICTURE = 200, 8
_SIDE, _MOST_NAMES = 240, 60
_FOUND = "found"
_QUERY_INK, _PLACE_INK = (232, 89, 12), (28, 126, 214)


@dataclass(frozen=True, eq=False)
class MapDrawing:
    """All positions are in the map's frame."""

    title: str
    trajectories: dict[str, np.ndarray]
    """(N, 3) by recording."""
    points: np.ndarray
    """(M, 3): what the places saw, if that can be put together."""
    up: tuple[float, float, float] = (0, 0, 1)
    unit: str = "m"
    links: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 3)))
    """(K, 2, 3): a query, and the place that it was found at."""
    confidences: tuple[float, ...] = ()
    """One for each link."""
    cards: tuple[Card, ...] = ()
    objects: Boxes = field(default_factory=Boxes)
    note: str = ""


def write_map_view(path: StrPath, drawing: MapDrawing) -> None:
    """An offline page (.html) or a picture (.png)."""
    write = _write_page if is_page(path) else _write_picture
    with atomic_write(path) as temporary:
        write(temporary, drawing)


def overlay(place: np.ndarray | None, query: np.ndarray | None, reach: float) -> np.ndarray:
    """(H, W, 3) uint8: two sets of (N, 2) points within `reach` of the origin, the query's in orange."""
    picture = np.full((_SIDE, _SIDE, 3), 255, np.uint8)
    for points, ink in ((place, _PLACE_INK), (query, _QUERY_INK)):
        if points is not None:
            pixels = (points[np.abs(points).max(axis=1) < reach] / reach + 1) / 2 * (_SIDE - 1)
            columns, rows = pixels.astype(int).T
            picture[_SIDE - 1 - rows, columns] = ink
    return picture


def _steps(positions: np.ndarray) -> np.ndarray:
    """(M, 2, 3) segments between consecutive places, without those across a gap in the recording."""
    segments = np.stack([positions[:-1], positions[1:]], axis=1)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    return segments[lengths <= 4 * np.quantile(lengths, 0.75)] if len(lengths) else segments


def _write_page(path: Path, drawing: MapDrawing) -> None:
    positions = np.vstack([*drawing.trajectories.values(), drawing.links[:, 0]])
    paths = [
        Outline(_FOUND, link[None], score=score, marks=link[:1])
        for link, score in zip(drawing.links, drawing.confidences, strict=True)
    ]
    paths += [
        Outline(f"places in {name}", _steps(line), marks=line) for name, line in drawing.trajectories.items()
    ]
    cloud = Cloud(np.vstack([drawing.points, positions]))
    scene = scan_scene(drawing.title, cloud, replace(drawing.objects, up=drawing.up), None, paths)
    write_page(path, replace(scene, point_count=len(drawing.points)), drawing.cards, drawing.note)


def _write_picture(path: Path, drawing: MapDrawing) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(16, 10), layout="constrained")
    picks = np.unique(
        np.linspace(0, len(drawing.cards) - 1, min(len(drawing.cards), CARDS_IN_PICTURE)).round()
    )
    grid = figure.add_gridspec(1, 2, width_ratios=(1, 0.9 if len(picks) else 0.001))
    plan, side = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _draw_plan(plan.subplots(), drawing)
    for number, pick in enumerate(picks, 1):
        card, axes = drawing.cards[int(pick)], side.add_subplot(CARDS_IN_PICTURE // 2, 2, number)
        axes.imshow(card.picture)
        axes.set_title(card.text[:60], fontsize=11, loc="left", parse_math=False)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_color("#ced4da")
    with warnings.catch_warnings(action="ignore"):  # A name may have letters that the font lacks.
        figure.savefig(path, format="png", dpi=100)


def _draw_plan(axes: Axes, drawing: MapDrawing) -> None:
    from matplotlib.collections import LineCollection
    from scipy.spatial.transform import Rotation

    plane = Rotation.align_vectors([0, 0, 1], drawing.up)[0].as_matrix()[:2].T
    axes.plot(*(drawing.points @ plane).T, ".", color="#79818a", markersize=1, alpha=0.12)
    _draw_objects(axes, drawing.objects, plane, 1 + len(drawing.trajectories))
    for number, (name, positions) in enumerate(drawing.trajectories.items()):
        color = PALETTE[1 + number % (len(PALETTE) - 1)]
        axes.add_collection(LineCollection(list(_steps(positions) @ plane), colors=color, lw=1.2))
        axes.plot(
            *(positions @ plane).T,
            "o",
            color=color,
            markersize=3.5,
            label=f"{len(positions):,} places in {name}",
        )
    if len(drawing.links):
        links = drawing.links @ plane
        axes.add_collection(LineCollection(list(links), colors=PALETTE[0], lw=1))
        axes.plot(*links[:, 0].T, "x", color=PALETTE[0], markersize=5, label=f"{len(links):,} {_FOUND}")
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel=drawing.unit)
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{drawing.title}   {drawing.note}", loc="left", fontsize=14, parse_math=False)
    for text in axes.legend(loc="upper right").get_texts():
        text.set_parse_math(False)


def _draw_objects(axes: Axes, objects: Boxes, plane: np.ndarray, first_color: int) -> None:
    from matplotlib.collections import PolyCollection

    for number, (name, count) in enumerate(Counter(box.label for box in objects).most_common(), first_color):
        color, members = PALETTE[number % len(PALETTE)], [box for box in objects if box.label == name]
        footprints = [box.corners[:4] @ plane for box in members]
        axes.add_collection(
            PolyCollection(footprints, label=f"{count:,} {name}", ec=color, fc=f"{color}26", zorder=2)
        )
        for box in members if len(objects) <= _MOST_NAMES else ():
            axes.annotate(
                name, tuple(box.center @ plane), color=color, ha="center", weight="bold", parse_math=False
            )
