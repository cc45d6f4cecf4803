"""Shapes from Sweet Home 3D furniture libraries (.sh3f archives of OBJ models with real sizes)."""

from __future__ import annotations

import hashlib
import io
import math
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from whatwhere.errors import InputError
from whatwhere.geometry import voxel_indices
from whatwhere.io import atomic_write
from whatwhere.simulate.pieces import Library, Model
from whatwhere.simulate.surfaces import SPACING
from whatwhere.simulate.visibility import View, visible

# Kind, label, and the catalogue names that it takes. The first match counts.
_KINDS = (
    ("", None, r".*(plug|switch|socket|beach|deck|baby high|child.* chair|ryokan|light|pendant|ceiling).*"),
    ("armchair", "chair", r".*armchair|relax chair"),
    ("stool", None, r".*stool|bar chair"),
    ("chair", "chair", r".*chair( with cushion)?"),
    ("sofa", "sofa", r"(?!opened).*(sofa|couch)( \d seats| bz)?"),
    ("bed", "bed", r"(iron |bunk |captain's |child |hospital |day )?bed"),
    ("night_stand", "night_stand", r"bedside table"),
    ("desk", "desk", r".*desk|desk table"),
    ("coffee_table", "table", r"coffee table|rattan table"),
    ("other", "other_furniture", r"(football|pool) table|table tennis|.*piano|piano bench|crib|baby bed"),
    ("other", "other_furniture", r"bench|puff|armchair ottoman|tv stand"),
    ("radiator", "other_furniture", r"radiator"),
    ("table", "table", r"(?!changing|dressing|children).*table|table (with|on) .*"),
    ("dresser", "dresser", r"dresser with drawers|chest"),
    ("wardrobe", "wardrobe", r"wardrobe"),
    ("", None, r".*(upper|corner|sink).* cabinet"),
    ("cabinet", "cabinet", r".*cabinet|cupboard"),
    ("bookshelf", "bookshelf", r".*bookcase"),
    ("refrigerator", "refrigerator", r".*fridge|refrigerator"),
    ("toilet", "toilet", r"toilets unit"),
    ("bathtub", "bathtub", r"bath|island bath|corner bathtub"),
    ("trash_can", "trash_can", r"dustbin|.*trash ?can|recycling bin"),
    ("plant", "plant", r".*plant|ficus|yucca|spathiphyllum|bonsai tree|orchids"),
    ("lamp", "lamp", r"(desk |little |pedestal vase )?lamp"),
    ("monitor", "monitor", r"apple imac 2004"),
    ("hanging", None, r"hanging clothes|jacket|dress|suit|towel|towel rack|trousers|extinguisher|.*clock"),
    ("bulky", None, r"(sitting |holding )?(male|female|boy|girl)|bi(ke|cycle)|.*machine|.*stove|cooker"),
    ("bulky", None, r"clothes .*|.*ladder|stroller|treadmill|indoor bike|water cooler|.*shelves|fireplace"),
    ("bulky", None, r"suitcase|backpack|.*guitar|.*box|speaker|broom|safe|.*fan|barrel|crate|screen"),
)
_SMALL = (0.15, 0.6)
"""Any other model whose longest side lies in this range, in metres, is clutter."""


def load_library(folder: str | Path) -> Library:
    """All usable models of the archives in a folder, by kind. Their surfaces are cached for later calls."""
    archives = sorted(Path(folder).glob("*.sh3f"))
    if not archives:
        raise InputError(
            f"{folder}: holds no .sh3f furniture library. On Debian, install sweethome3d-furniture "
            "and give /usr/share/sweethome3d/furniture."
        )
    library = defaultdict(list)
    for archive in archives:
        with np.load(_cached_surfaces(archive)) as surfaces:
            for name in surfaces.files:
                _, kind, label, *size = name.split()
                width, depth, height = map(float, size)
                library[kind].append(Model(label.strip("-") or None, (width, depth, height), surfaces[name]))
    return dict(library)


def _cached_surfaces(archive: Path) -> Path:
    key = hashlib.sha256(archive.read_bytes() + repr((_KINDS, _SMALL, SPACING)).encode()).hexdigest()[:16]
    cache = Path(
        os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "whatwhere", f"furniture-{key}.npz"
    )
    if not cache.exists():
        try:
            surfaces = dict(_read_archive(archive))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise InputError(
                f"{archive}: is not a whole furniture library ({error}). Fetch it again."
            ) from error
        cache.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(cache) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **surfaces)
    return cache


def _read_archive(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with zipfile.ZipFile(path) as archive:
        entries: dict[str, dict[str, str]] = defaultdict(dict)
        catalogue = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
        for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*?)\s*$", catalogue, re.MULTILINE):
            entries[number][key] = value
        for number, entry in entries.items():
            size = np.array([float(entry[key]) / 100 for key in ("width", "depth", "height")])
            kind, label = _kind_of(entry["name"].lower(), size)
            if kind and entry["model"].endswith(".obj"):
                rotation = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
                surface = _outer_surface(
                    archive.read(entry["model"].lstrip("/")), rotation.reshape(3, 3), size
                )
                yield f"{number} {kind} {label or '-'} {' '.join(map(str, size))}", surface


def _kind_of(name: str, size: np.ndarray) -> tuple[str, str | None]:
    if size.max() > 3.2:
        return "", None
    for kind, label, pattern in _KINDS:
        if re.fullmatch(pattern, name):
            return kind, label
    return ("small" if _SMALL[0] < size.max() < _SMALL[1] else ""), None


def _outer_surface(obj: bytes, rotation: np.ndarray, size: np.ndarray) -> np.ndarray:
    """(N, 6) points and normals that can be seen from standing height, scaled to a unit box."""
    import trimesh

    mesh = trimesh.load_mesh(io.BytesIO(obj), "obj", skip_materials=True, process=False)
    # Models have y up and their front towards +z.
    vertices = (mesh.vertices @ rotation.T)[:, [0, 2, 1]] * (-1, 1, 1)
    vertices = (
        (vertices - vertices.min(0)) / np.maximum(np.ptp(vertices, axis=0), 1e-9) - (0.5, 0.5, 0)
    ) * size
    mesh = trimesh.Trimesh(vertices, mesh.faces, process=False)
    points, faces = trimesh.sample.sample_surface(mesh, min(int(mesh.area * 6000) + 50, 150_000), seed=0)[:2]
    kept = np.unique(voxel_indices(points, 0.85 * SPACING), return_index=True)[1]
    # The models' winding is unreliable, so both sides are offered and the visible ones stay.
    normals = mesh.face_normals[faces[kept]]
    both = np.block([[points[kept], normals], [points[kept], -normals]]).astype(np.float32)
    radius = math.hypot(size[0], size[1]) / 2 + 1
    views = [View(radius * math.cos(k), radius * math.sin(k), 1.9 - k % 3 * 0.5) for k in range(19)]
    surface = both[visible(both[:, :3], both[:, 3:], views)]
    surface[:, :3] /= size
    return surface
