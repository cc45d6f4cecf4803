"""The units of an indoor scan, from the height of its rooms and of their furniture."""

from __future__ import annotations

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.surfaces import END, Layout, Surfaces, frame_with_up, lay_out

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}

# Scanned heights in metres. Inches are left out: a room in inches is a low scan in centimetres.
_BANDS = {"m": (0.5, 12.0), "ft": (0.9, 8.0), "cm": (0.5, 7.0), "mm": (0.7, 12.0)}
_LEAST_HEADROOM = 1.9
_TABLE_HEIGHTS = (0.38, 1.1)
_LAYERS = 64


def infer_units(surfaces: Surfaces, up: np.ndarray) -> float:
    """Metres per unit of a scan whose unit vector `up` is known."""
    layout = lay_out(surfaces, frame_with_up(up))
    height, closed = _storey(layout)
    fits = [
        name
        for name, (least, most) in _BANDS.items()
        if (_LEAST_HEADROOM if closed else least) <= height * METRES_PER_UNIT[name] < most
    ]
    if fits == ["m", "ft"]:
        fits = _metres_or_feet(layout, height, closed)
    if len(fits) != 1:
        reading = f"a room in both {' and '.join(fits)}" if fits else "no room in m, cm, mm or ft"
        raise InputError(
            f"the scan is {height:.4g} units high, which fits {reading}; "
            "give --units as m, cm, mm, ft, in or a number of metres per unit"
        )
    return METRES_PER_UNIT[fits[0]]


def _storey(layout: Layout) -> tuple[float, bool]:
    """The height of one storey in the scan's units, and whether it has both a floor and a ceiling."""
    where, level, height = layout.where[2], layout.facing[2], float(layout.extents[2])
    closed = min(layout.cover(2, level & (where < END)), layout.cover(2, level & (where > 1 - END))) > 0.5
    layers = (where.clip(0, 1) * (_LAYERS - 1)).round().astype(np.intp)
    area = np.convolve(np.bincount(layers[level], minlength=_LAYERS), np.ones(3), "same")
    slabs = [
        layer
        for layer in np.flatnonzero(area > 0.4 * area.max())
        if layout.cover(2, level & (np.abs(layers - layer) <= 1)) > 0.55
    ]
    gaps = np.sort(np.diff([0, *slabs, _LAYERS - 1]))
    # A bed or a false ceiling also spans a room, but does not divide it evenly.
    if len(slabs) and slabs[-1] - slabs[0] > _LAYERS / 4 and gaps[-2] > 0.7 * gaps[-1]:
        return height * float(gaps[-1] + 2) / (_LAYERS - 1), False
    return height, closed


def _metres_or_feet(layout: Layout, height: float, closed: bool) -> list[str]:
    """A hall in metres is as high as a room in feet, but their tables and seats are not."""
    where = layout.where[2]
    levels = where[layout.facing[2] & (where < 1 - END)] * layout.extents[2]
    low, high = _TABLE_HEIGHTS
    in_metres, in_feet = (
        np.count_nonzero((levels * scale > low) & (levels * scale < high)) / len(where) + 0.005
        for scale in (METRES_PER_UNIT["m"], METRES_PER_UNIT["ft"])
    )
    # Beams and shelves stand at the heights of tables in feet, so the usual reading needs less to win.
    if in_metres > 2 * in_feet:
        return ["m"]
    if height < 4.5:
        return ["ft"] if in_feet > 6 * in_metres and layout.cover(2, where > 1 - END) < 0.3 else ["m"]
    return ["m", "ft"] if closed and height < 7.2 and in_feet < 2 * in_metres else ["ft"]
