"""What a page and a picture both show, prepared once: a lit surface, named outlines and a first view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry import Box, Boxes, voxel_indices
from whatwhere.io import Cloud
from whatwhere.io.files import StrPath
from whatwhere.view.surface import Surface, fit_surface

MOST_POINTS = 400_000
ELEVATION = np.radians(46)

PALETTE = (
    *("#e8590c", "#1c7ed6", "#2f9e44", "#ae3ec9", "#e0a100", "#0c9fa8", "#e03163", "#5f4bd8", "#74a816"),
    *("#9c5f2e", "#e566b4", "#1b4f9c", "#0b7a5c", "#b02525", "#5c7a99", "#8a7d12", "#7a2a6e", "#45aee8"),
)
_CLAY = (226, 222, 214)
_BOX_EDGES = [(i + up, (i + 1) % 4 + up) for up in (4, 0) for i in range(4)] + [(i, i + 4) for i in range(4)]


@dataclass(frozen=True, eq=False)
class Outline:
    """Lines that belong together: the edges of a box, or any other path."""

    group: str
    """Its row in the legend, which gives its colour."""
    segments: np.ndarray
    """(M, 2, 3), in the scene's frame."""
    anchor: np.ndarray | None = None
    """(3,): where its group's name is written, if anywhere."""
    score: float | None = None
    reference: bool = False
    """Ground truth, drawn dashed and counted apart."""
    marks: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    """(K, 3) dots. If there are any, the legend counts them in place of the outline."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Its frame is the scan's, turned to z up and moved to the floor's middle, so that float32 suffices."""

    title: str
    point_count: int
    """Before thinning."""
    surface: Surface
    colors: np.ndarray
    """(N, 3) uint8."""
    tint: float
    """How strongly a point takes the colour of the outline that owns it."""
    owners: np.ndarray
    """(N,) indices into `outlines`, or −1."""
    outlines: tuple[Outline, ...]
    groups: dict[str, str]
    """Colours by name, in the legend's order."""
    bounds: np.ndarray
    """(2, 3): the lowest and highest corner, without strays."""
    cut: float | None
    """The height above which points are left out at first."""
    azimuth: float
    """Direction from the scene to the camera, in radians about z."""


@dataclass(frozen=True, eq=False)
class Card:
    """A small picture with its caption, shown beside a scene."""

    text: str
    picture: np.ndarray
    """(H, W, 3) uint8."""
    score: float | None = None
    link: int | None = None
    """The answer that it shows, if that is drawn: an index into the scene's paths."""


def is_page(path: StrPath) -> bool:
    """Whether a view of this name is a page and not a picture."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".png"):
        raise InputError(f"{path}: a view is a page or a picture; end its name with .html or .png")
    return suffix != ".png"


def camera_axes(azimuth: float) -> np.ndarray:
    """Rows: right, up and towards the camera."""
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
    back = np.array([*np.cos(ELEVATION) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(ELEVATION)])
    return np.array([right, np.cross(back, right), back])


def scan_scene(
    title: str, cloud: Cloud, boxes: Boxes | None, labels: Boxes | None, paths: Sequence[Outline] = ()
) -> Scene:
    """`paths` are further lines, in the scan's frame. They come first among the outlines."""
    from scipy.spatial.transform import Rotation

    boxes, labels = (Boxes() if given is None else given for given in (boxes, labels))
    kept = thin_evenly(cloud.points)
    points = cloud.points[kept].astype(np.float64)

    level_from_scan = Rotation.align_vectors([0, 0, 1], boxes.up or labels.up or (0, 0, 1))[0]
    level = level_from_scan.apply(points)
    low, high = np.quantile(level, [0.002, 0.998], axis=0)
    origin = np.array([*(low + high)[:2] / 2, low[2]])
    extent, top = float(np.max(high - low)) or 1.0, float(high[2] - low[2])
    surface = fit_surface((level - origin).clip(-1e3 * extent, 1e3 * extent).astype(np.float32), extent, top)

    def outline(box: Box, reference: bool) -> Outline:
        corners = level_from_scan.apply(box.corners) - origin
        anchor = np.array([*corners.mean(axis=0)[:2], corners[:, 2].max()])
        return Outline(
            box.label, corners[np.array(_BOX_EDGES)], None if reference else anchor, box.score, reference
        )

    turn = level_from_scan.as_matrix().T
    paths = [replace(p, segments=p.segments @ turn - origin, marks=p.marks @ turn - origin) for p in paths]
    drawn = (*(outline(box, False) for box in boxes), *(outline(box, True) for box in labels))
    names = Counter(outline.group for outline in drawn)
    ranked = dict.fromkeys([*(p.group for p in paths), *sorted(names, key=lambda name: (-names[name], name))])
    owners = _owners(points, boxes, extent / 400)
    cut = surface.below_ceiling(top, boxes.units or 1.0)
    # What lies below the sensor is no ceiling.
    covers = cut is not None and all((path.marks[:, 2] < cut).all() for path in paths)
    return Scene(
        title=title,
        point_count=len(cloud.points),
        surface=surface,
        colors=np.full(points.shape, _CLAY, np.uint8) if cloud.colors is None else cloud.colors[kept],
        tint=0.62 if cloud.colors is None else 0.2,
        owners=np.where(surface.floor(top) | (owners < 0), -1, owners + len(paths)),
        outlines=(*paths, *drawn),
        groups={name: PALETTE[index % len(PALETTE)] for index, name in enumerate(ranked)},
        bounds=np.array([low, high]) - origin + [[-extent / 50], [extent / 50]],
        cut=cut if covers else None,
        azimuth=_best_azimuth(surface),
    )


def thin_evenly(points: np.ndarray) -> np.ndarray:
    """Rows of at most `MOST_POINTS`, one to a voxel. A random choice would crowd around a tripod."""
    kept = np.arange(len(points))
    if len(points) <= MOST_POINTS:
        return kept
    spans = np.ptp(np.quantile(points[:: len(points) // 10_000 + 1], [0.002, 0.998], axis=0), axis=0)
    size = float(np.median(spans) or spans.max() or 1) / MOST_POINTS**0.5
    while len(kept) > MOST_POINTS:
        voxels = voxel_indices(points, size)
        chosen = np.empty(voxels.max() + 1, np.intp)
        chosen[voxels] = np.arange(len(voxels))
        kept, points = kept[chosen], points[chosen]
        size *= 1.03 * (len(kept) / MOST_POINTS) ** 0.5
    return kept


def _owners(points: np.ndarray, boxes: Boxes, margin: float) -> np.ndarray:
    """Where boxes overlap, a confident one wins, then the smaller: a chair under a table stays one."""

    def rank(index: int) -> tuple[bool, float]:
        score = boxes[index].score
        return score is None or score > 0.3, -float(np.prod(boxes[index].size))

    owners = np.full(len(points), -1, np.int32)
    by_x = np.argsort(points[:, 0])
    sorted_x = points[by_x, 0]
    for index in sorted(range(len(boxes)), key=rank):
        x = boxes[index].corners[:, 0]
        near = by_x[slice(*np.searchsorted(sorted_x, [x.min() - 2 * margin, x.max() + 2 * margin]))]
        owners[near[boxes[index].contains(points[near], margin)]] = index
    return owners


def _best_azimuth(surface: Surface) -> float:
    """Of the four three-quarter views, a wide one that has few walls in front."""

    def merit(azimuth: float) -> float:
        right, _, back = camera_axes(azimuth)
        width = np.ptp(np.quantile(surface.points @ right, [0.01, 0.99]))
        return float(width * (1 - surface.facing_away(back).mean()))

    return max((surface.wall_heading() + np.radians(turn - 58) for turn in (0, 90, 180, 270)), key=merit)
