"""The walls' direction and the floors' heights in a level indoor cloud, in metres with z up."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from whatwhere.geometry.cells import cell_of
from whatwhere.geometry.checks import as_points, frozen, single_precision
from whatwhere.geometry.voxels import voxel_means

_COLUMN_WIDTH = 0.08
_MOST_COLUMNS = 1200
_MOST_POINTS = 300_000
_BINS = 512
_SLAB = 0.06
_LAYER = 0.05
_HEADROOM = 2.0
_LEAST_FLOOR = 3.0
"""In square metres: more than the top of a wardrobe."""
_LEAST_ABOVE = 1.0
"""How far up a storey must have been scanned."""


def dominant_heading(points: ArrayLike) -> float:
    """The direction of the walls, in radians modulo π/2, in [−π/4, π/4). It is 0 if nothing stands up.

    The (N, 3) points should be about evenly spaced, as after `voxel_downsample(points, 0.05)`.
    """
    cloud = as_points(points, at_least=1)
    (plan,) = single_precision(cloud[:: len(cloud) // _MOST_POINTS + 1])
    columns, counts = voxel_means(frozen(plan * np.array([1, 1, 0], np.float32)), _COLUMN_WIDTH)
    # Only tall columns count: the floor's points would vote for the lattice that they were thinned on.
    cut = max(len(counts) - _MOST_COLUMNS, len(counts) // 2)
    tall = counts > np.partition(counts, cut)[cut]
    if not tall.any():
        return 0.0
    columns, weights = columns[tall] - np.median(columns[tall], axis=0), counts[tall].astype(np.float64)

    def sharpness(angles: np.ndarray, bin_width: float) -> np.ndarray:
        result = np.zeros(len(angles))
        _sharpness(columns / bin_width, weights, angles, np.empty(_BINS + 1), result)
        return result

    coarse = np.radians(np.arange(-45.0, 45.0))
    fine = coarse[sharpness(coarse, 0.1).argmax()] + np.radians(np.linspace(-3, 3, 31))
    # Real walls are not quite square, so the peak's centroid is steadier than its top.
    peak = sharpness(fine, 0.05) ** 4
    heading = float(np.average(fine, weights=peak - 0.999 * peak.min() + 1e-12))
    return (heading + math.pi / 4) % (math.pi / 2) - math.pi / 4


def floor_height(points: ArrayLike) -> float:
    """The z of the floor, or of the foot of the walls and furniture where no floor was scanned."""
    cloud = as_points(points, at_least=1)
    heights = np.sort(cloud[:: len(cloud) // _MOST_POINTS + 1, 2]).astype(np.float64)
    in_slab = np.searchsorted(heights, heights + _SLAB, side="right") - np.arange(len(heights))
    # Walls put a few percent of the points in every slab, and strays far fewer.
    foot = int(np.argmax(in_slab >= min(max(0.003 * len(heights), 3), in_slab.max())))
    near, above = np.searchsorted(heights, heights[foot] + np.array([0.3, 1.0]))
    densest = foot + int(in_slab[foot:near].argmax())
    if in_slab[densest] > 1.5 * _SLAB * (above - foot):
        return float(heights[densest + in_slab[densest] // 2])
    return float(heights[foot + int(np.argmax(in_slab[foot:near] >= in_slab[densest] / 2))])


def upper_floors(points: ArrayLike) -> list[float]:
    """The z of the floor of each storey above the lowest."""
    cloud = as_points(points, at_least=1)
    if np.ptp(cloud[:, 2]) < _HEADROOM + _LEAST_ABOVE:
        return []
    cells = voxel_means(cloud, 3 * _LAYER)[0]
    base = floor_height(cells)
    layers = ((cells[:, 2] - base) / _LAYER + 0.5).astype(np.int64)
    # About the number of cells that a level cut passes through, at each height.
    area = np.convolve(np.bincount(layers[layers >= 0], minlength=3), np.ones(3), "same")
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(area, 12), 25)
    excess = (area - np.median(windows, axis=1)) * (area >= windows[:, 10:15].max(axis=1))
    floors, headroom, above = [0], round(_HEADROOM / _LAYER), round(_LEAST_ABOVE / _LAYER)

    def footprint(layer: int) -> int:
        return len(
            voxel_means(cells[(layers >= layer) & (layers < layer + above)] * (1, 1, 0), 3 * _LAYER)[1]
        )

    large = np.flatnonzero(excess * (3 * _LAYER) ** 2 > _LEAST_FLOOR).tolist()
    slabs = [layer for layer in large if excess[layer] > 0.25 * footprint(layer)]
    for slab, following in pairwise([*slabs, len(area) + above]):
        if floors[-1] + headroom <= slab < len(area) - above and following - slab > 6:
            # Nothing is scanned in the space above a ceiling, and a floor has its room above it.
            walls = np.median(area[floors[-1] : floors[-1] + headroom])
            floors += [slab] * bool(area[slab : slab + above].min() > 0.1 * walls)
    return [base + _LAYER * float(layer) for layer in floors[1:]]


@njit(nogil=True, cache=True, fastmath={"reassoc"})
def _sharpness(
    columns: np.ndarray, weights: np.ndarray, angles: np.ndarray, bins: np.ndarray, sharpness: np.ndarray
) -> None:
    """How steep the histograms of the columns are along and across each angle. Bins are 1 wide, and wrap."""
    for trial in range(len(angles)):
        cos, sin = math.cos(angles[trial]), math.sin(angles[trial])
        for _ in range(2):
            for i in range(_BINS + 1):
                bins[i] = 0
            for i in range(len(columns)):
                position = cos * columns[i, 0] + sin * columns[i, 1]
                cell = cell_of(position)
                share = (position - cell) * weights[i]
                bins[cell & (_BINS - 1)] += weights[i] - share
                bins[(cell + 1) & (_BINS - 1)] += share
            total = (bins[0] - bins[_BINS - 2]) ** 2 + (bins[1] - bins[_BINS - 1]) ** 2
            for i in range(_BINS - 2):
                total += (bins[i + 2] - bins[i]) ** 2
            sharpness[trial] += total
            cos, sin = -sin, cos
