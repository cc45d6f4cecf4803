"""One storey out of several: a building's shape and height say little about its rooms'."""

from __future__ import annotations

import numpy as np

from whatwhere.geometry.surfaces import Layout, Surfaces, lay_out, sketch_sample

_LAYERS = 200
_SLAB = 2
_GRID = 8


def one_storey(surfaces: Surfaces, axes: np.ndarray, layout: Layout, axis: int) -> Layout | None:
    """The layout of the tallest part between slabs across `axis`, or None unless slabs divide it evenly."""
    if surfaces.whole:
        surfaces = surfaces.whole
        layout = lay_out(surfaces, axes)
    # The sample shows slabs that the sketch of a whole building is too coarse for.
    along = surfaces.sample @ axes[axis].astype(np.float32)
    layers = ((along - layout.low[axis]) * (_LAYERS / layout.extents[axis])).clip(0, _LAYERS).astype(np.intp)
    area = np.convolve(np.bincount(layers, minlength=_LAYERS + 1), np.ones(2 * _SLAB + 1), "same")
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(area, 2 * _SLAB), 4 * _SLAB + 1).max(axis=1)
    peaks = np.flatnonzero((area == nearby) & (area > max(2 * np.median(area), 0.3 * area.max())))
    if not ((peaks > 0.2 * _LAYERS) & (peaks < 0.8 * _LAYERS)).any():
        return None
    sides = np.arange(3) != axis
    plan = (axes[sides] @ surfaces.sample.T - layout.low[sides, None]) / layout.extents[sides, None]
    row, column = (plan.clip(0, 0.999) * _GRID).astype(np.intp)
    cells = row * _GRID + column
    in_column = np.bincount(cells, minlength=_GRID**2)
    # Walls reach every layer, so a column belongs to a slab only if it has more than its even share there.
    enough = np.maximum(2.5 * in_column * (2 * _SLAB + 1) / _LAYERS, 1)
    slabs = [
        peak
        for peak in peaks
        if np.count_nonzero(np.bincount(cells[np.abs(layers - peak) <= _SLAB], minlength=_GRID**2) > enough)
        > 0.35 * np.count_nonzero(in_column)
    ]
    borders = np.array([0, *slabs, _LAYERS])
    gaps = np.diff(borders)
    # A bed or a false ceiling also spans a room, but leaves most of its height in one piece.
    if len(slabs) < 2 or np.sort(gaps)[-2] < 0.7 * gaps.max():
        return None
    # A part with a slab at both ends is a whole storey, which one at the edge of the sketch may not be.
    whole = np.isin(borders[:-1], slabs) & np.isin(borders[1:], slabs) & (gaps > 0.6 * gaps.max())
    tallest = (gaps + _LAYERS * whole).argmax()
    inside = (layers >= borders[tallest] - _SLAB) & (layers <= borders[tallest + 1] + _SLAB)
    storey = sketch_sample(surfaces.sample[inside])
    return lay_out(storey, axes) if storey else None
