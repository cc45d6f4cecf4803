"""The cloud that every reader returns, and how a file's columns become one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whatwhere.errors import InputError

COLOR_FIELDS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("rf", "gf", "bf"),
)
_SPLAT_FIELDS = ("f_dc_0", "f_dc_1", "f_dc_2")
_ZEROTH_HARMONIC = 0.28209479177387814


@dataclass(frozen=True, eq=False)
class Cloud:
    """Points in their file's own frame, units and order."""

    points: np.ndarray
    """(N, 3), all finite: float32 if the file stores that or less, else float64."""
    colors: np.ndarray | None = None
    """(N, 3) uint8 RGB."""


def cloud_from_columns(xyz: Sequence[np.ndarray], rgb: Sequence[np.ndarray] | None = None) -> Cloud:
    """Join three (N,) columns of coordinates, and three of colour in any usual range. Drops NaN rows."""
    points = np.empty((len(xyz[0]), 3), np.result_type(np.float32, *xyz))
    finite = np.ones(len(points), bool)
    with np.errstate(invalid="ignore"):  # Copying a signalling NaN would warn.
        for axis, column in enumerate(xyz):
            points[:, axis] = column
            finite &= np.isfinite(column)
        colors = None if rgb is None else _to_bytes(rgb)
    if finite.all():
        return Cloud(points, colors)
    return Cloud(points[finite], None if colors is None else colors[finite])


def cloud_from_fields(fields: Mapping[str, np.ndarray]) -> Cloud:
    """Pick the coordinates and colours out of named (N,) columns."""
    fields = {name.lower(): column for name, column in fields.items()}
    if not all(axis in fields for axis in "xyz"):
        raise InputError(f"it has no x, y and z among its fields {list(fields)[:12]}; export it with them")
    return cloud_from_columns([fields[axis] for axis in "xyz"], _color_columns(fields))


def cloud_from_records(records: np.ndarray) -> Cloud:
    """The same for a structured array."""
    return cloud_from_fields({name: records[name] for name in records.dtype.names or ()})


def cloud_from_chunks(chunks: Iterable[tuple[np.ndarray, np.ndarray | None]]) -> Cloud:
    """Join (n, 3) pieces of points and colours. The cloud has colours only if every piece has."""
    # These grow in place, where concatenating would need twice the memory.
    point_bytes, color_bytes = bytearray(), bytearray()
    for xyz, rgb in chunks:
        finite = np.isfinite(xyz).all(axis=1)
        point_bytes += xyz[finite].astype(np.float64).tobytes()
        if rgb is not None:
            color_bytes += rgb[finite].astype(np.float32).tobytes()
    points = np.frombuffer(point_bytes, np.float64).reshape(-1, 3)
    colors = np.frombuffer(color_bytes, np.float32).reshape(-1, 3)
    return Cloud(points, _to_bytes(list(colors.T)) if len(colors) == len(points) else None)


def cloud_from_rows(rows: np.ndarray) -> Cloud:
    """Read unnamed (N, 3 or more) rows: x, y, z first, then perhaps an intensity, colours or normals."""
    return cloud_from_columns(list(rows.T[:3]), [rows[:, i] for i in guess_color_columns(rows)] or None)


def guess_color_columns(rows: np.ndarray) -> list[int]:
    """The three columns after x, y and z that look like colours, or none."""
    # Seven columns are x y z r g b label in annotated rooms, and x y z intensity r g b from scanners.
    for start in {6: (3,), 7: (3, 4), 9: (3, 6), 10: (3, 4)}.get(rows.shape[1], ()):
        if _are_colors(rows[:, start : start + 3]):
            return [start, start + 1, start + 2]
    return []


def _are_colors(values: np.ndarray) -> bool:
    sample = values[:: len(values) // 10_000 + 1].astype(np.float64)
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not len(sample) or sample.min() < 0 or sample.max() > 65535:
        return False
    if sample.max() > 1:
        return bool((sample == sample.round()).all() and (sample.max(axis=0) > 1).all())
    return not np.allclose(np.linalg.norm(sample, axis=1), 1, atol=0.01)  # Those would be normals.


def _color_columns(fields: Mapping[str, np.ndarray]) -> list[np.ndarray] | None:
    for names in COLOR_FIELDS:
        if all(name in fields for name in names):
            return [fields[name] for name in names]
    if all(name in fields for name in _SPLAT_FIELDS):
        return [np.clip(0.5 + _ZEROTH_HARMONIC * fields[name], 0, 1) for name in _SPLAT_FIELDS]
    packed = fields.get("rgb", fields.get("rgba"))
    if packed is not None and packed.dtype.itemsize == 4:
        bits = packed.view(packed.dtype.byteorder + "u4")
        return [(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)]
    return None


def _to_bytes(rgb: Sequence[np.ndarray]) -> np.ndarray | None:
    """Scale by the values found, since 16-bit fields often hold 8-bit colours. All zero means no colour."""
    top = max(float(np.max(channel, initial=0, where=np.isfinite(channel))) for channel in rgb)
    if top == 0:
        return None
    if all(channel.dtype == np.uint8 for channel in rgb):
        return np.column_stack(rgb)
    scale = np.float32(255 if top <= 1 else 1 if top <= 255 else 1 / 257)
    scaled = (np.nan_to_num(channel * scale).clip(0, 255).round() for channel in rgb)
    return np.column_stack([channel.astype(np.uint8) for channel in scaled])
