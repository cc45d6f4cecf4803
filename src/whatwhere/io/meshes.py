"""Meshes as clouds: OBJ and GLB files, and the sampling of any mesh's faces."""

import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_chunks
from whatwhere.io.files import GET_AGAIN, require_count, require_signature

_DENSE_FACES = 10_000
"""A face is coarse if it covers more of the surface than one in so many equal faces would."""
_COARSE_SHARE = 0.1
_SPACING = 0.02
_SAMPLES = (200_000, 2_000_000)
"""Bounds on the count, so that a mesh in other units than metres is still sampled well."""
_GLB_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}


def sample_mesh(vertices: Cloud, triangles: np.ndarray) -> Cloud:
    """A scanner's dense mesh gives its vertices. Any other also gives seeded samples, even by area."""
    if not len(triangles):
        return vertices
    if triangles.min() < 0 or triangles.max() >= len(vertices.points):
        raise InputError(f"a face refers to a vertex that does not exist; {GET_AGAIN}")
    a, b, c = (vertices.points[corner].astype(np.float64) for corner in triangles.T)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    total = areas.sum()
    if not np.isfinite(total) or areas[areas > total / _DENSE_FACES].sum() <= _COARSE_SHARE * total:
        return vertices

    count = int(np.clip(total / _SPACING**2, *_SAMPLES))
    corners = triangles[np.searchsorted(np.cumsum(areas), (np.arange(count) + 0.5) / count * total)]
    weights = np.random.default_rng(0).dirichlet(np.ones(3), count)

    def with_samples(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, sum(weights[:, i, None] * values[corners[:, i]] for i in range(3))])

    points = with_samples(vertices.points).astype(vertices.points.dtype)
    colors = None if vertices.colors is None else with_samples(vertices.colors).round().astype(np.uint8)
    return Cloud(points, colors)


def read_obj(path: Path) -> Cloud:
    return _read_scene(path.read_text(encoding="utf-8-sig", errors="replace").encode(), "obj")


def read_glb(path: Path) -> Cloud:
    data = path.read_bytes()
    signature, _, length, json_length = struct.unpack_from("<4sIII", data)
    require_signature(signature, b"glTF")
    require_count(length, len(data), "bytes")
    # trimesh fills what it cannot decode with zeros, as many as the file claims.
    document = json.loads(data[20 : 20 + json_length])
    if _GLB_COMPRESSIONS.intersection(document.get("extensionsRequired", ())):
        raise InputError("its geometry is compressed; export it without Draco or meshopt compression")
    require_count(max((a["count"] for a in document.get("accessors", ())), default=0), len(data), "values")
    return _read_scene(data, "glb")


def _read_scene(data: bytes, kind: str) -> Cloud:
    import trimesh

    # Given bytes and not a path, trimesh opens none of the other files that this one names.
    scene = trimesh.load_scene(io.BytesIO(data), file_type=kind, process=False, skip_materials=True)
    parts: list[Any] = [p for p in scene.dump() if isinstance(p, trimesh.Trimesh | trimesh.PointCloud)]
    chunks, faces, start = [], [np.empty((0, 3), np.int64)], 0
    # The order of a scene's nodes changes from run to run.
    for part in sorted(parts, key=lambda part: np.asarray(part.vertices).tobytes()):
        colors = np.asarray(part.visual.vertex_colors) if part.visual.kind == "vertex" else np.empty(0)
        chunks.append(
            (np.asarray(part.vertices), colors[:, :3] if len(colors) == len(part.vertices) else None)
        )
        if isinstance(part, trimesh.Trimesh):
            faces.append(np.reshape(part.faces, (-1, 3)) + start)
        start += len(part.vertices)
    if start == 0:
        raise InputError(f"it holds no vertices; check its suffix, or {GET_AGAIN}")
    cloud = cloud_from_chunks(chunks)
    if len(cloud.points) < start:
        raise InputError(f"some of its vertices are not finite; {GET_AGAIN}")
    return sample_mesh(cloud, np.concatenate(faces))
