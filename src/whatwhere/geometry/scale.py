"""The units of an indoor scan, from the height of its rooms and of their furniture."""

from __future__ import annotations

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry.storeys import one_storey
from whatwhere.geometry.surfaces import END, Layout, Surfaces, frame_with_up, lay_out

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}

# Scanned heights in metres. Inches are left out: a room in inches is a low scan in centimetres.
_BANDS = {"m": (0.5, 12.0), "ft": (0.9, 8.0), "cm": (0.5, 7.0), "mm": (0.7, 12.0)}
_LEAST_HEADROOM = 1.9
_TALLEST_ROOM = 4.3
_STRAY_SHARE = 0.005
_FIX = "give --units as m, cm, mm, ft, in or a number of metres per unit"


def infer_units(surfaces: Surfaces, up: np.ndarray) -> float:
    """Metres per unit of a scan whose unit vector `up` is known."""
    axes = frame_with_up(up)
    layout = lay_out(surfaces, axes)
    # Judged before cutting out a storey: in a single frame, a table top can pass for a slab.
    closed = min(layout.end_covers(2)) > 0.5
    storey = one_storey(surfaces, axes, layout, 2)
    height = float((storey or layout).extents[2])
    if surfaces.whole and not storey:
        # The sketch of a very wide floor is too coarse to show any height.
        overall = float(lay_out(surfaces.whole, axes).extents[2])
        height = overall if overall > surfaces.whole.spacing else height
    layout = storey or layout
    fits = [
        name
        for name, (least, most) in _BANDS.items()
        if (_LEAST_HEADROOM if closed else least) <= height * METRES_PER_UNIT[name] < most
    ]
    if fits == ["m", "ft"]:
        fits = _metres_or_feet(layout, height, closed)
    if len(fits) != 1:
        reading = f"a room in both {' and '.join(fits)}" if fits else "no room in m, cm, mm or ft"
        raise InputError(f"the scan is {height:.4g} units high, which fits {reading}; {_FIX}")
    # Far higher than its middle rooms: a block of storeys that were not told apart.
    if fits != ["m"] and height > 1.5 * layout.extents[2]:
        raise InputError(f"the scan is {height:.4g} units high, and its storeys are unclear; {_FIX}")
    return METRES_PER_UNIT[fits[0]]


def _metres_or_feet(layout: Layout, height: float, closed: bool) -> list[str]:
    """A hall in metres is as high as a room in feet, but their tables and seats are not."""
    where, level = layout.where[2], layout.facing[2]
    floor = np.median(where[level & (where < END)]) if (level & (where < END)).any() else 0.0
    heights = (where - floor) * layout.extents[2]
    raised = level & (where < 1 - END)
    # The metric band starts above seats: a warped floor reaches 0.4 feet.
    metric_tables = raised & (heights > 0.55) & (heights < 1.1)
    imperial_tables = raised & (heights > 1.25) & (heights < 3.6)
    in_metres, in_feet = metric_tables.mean() + _STRAY_SHARE, imperial_tables.mean() + _STRAY_SHARE
    if height < _TALLEST_ROOM:
        # In feet this is a scan that stops at chest height: wide, open, with tables but no ceiling in it.
        wide = np.sqrt(layout.extents[:2].prod()) > 3 * height
        roofless = layout.cover(2, imperial_tables | (where > 1 - END)) < 0.4
        return ["ft"] if wide and roofless and in_feet > 0.02 else ["m"]
    # A hall's sketch can be too coarse to show table tops, but not that the air above them is empty.
    things = heights[layout.inner[:2].all(axis=0) & ~level]
    _, low, high = np.histogram(things, [-np.inf, 0.3, 1.25, 3.6])[0] / len(where) + _STRAY_SHARE
    if in_metres > 2 * in_feet or low > 3 * high:
        return ["m"]
    # A very low, empty room may be an empty hall, and level surfaces overhead may be other storeys.
    hall = closed and height < 7.2 and in_feet < 2 * in_metres
    storeys = np.count_nonzero(level & (heights > 3.6) & (where < 0.75)) > 0.06 * np.count_nonzero(
        layout.facing
    )
    return ["m", "ft"] if hall or storeys else ["ft"]
