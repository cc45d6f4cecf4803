"""PLY. It is read straight into NumPy, because a mesh library takes long to import and much memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_records
from whatwhere.io.files import GET_AGAIN, require_count, require_signature
from whatwhere.io.meshes import sample_mesh
from whatwhere.io.records import bytes_left, header_lines, read_binary_records, read_text_records

_TYPES = {
    **{"char": "i1", "short": "i2", "int": "i4", "uchar": "u1", "ushort": "u2", "uint": "u4"},
    **{"float": "f4", "double": "f8"},
    **{np.dtype(code).name: code for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")},
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_INDEX_LISTS = ("vertex_indices", "vertex_index")
_DENSE_VERTICES = 1_000_000  # With so many, the faces would add nothing but time and memory.


@dataclass(frozen=True)
class _Property:
    name: str
    dtype: np.dtype
    length_dtype: np.dtype | None = None
    """Set for a list, whose length comes before its items."""


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


def read_ply(path: Path) -> Cloud:
    with path.open("rb") as file:
        is_text, elements = _read_header(file)
        vertices, triangles = None, None
        for element in elements:
            if element.name == "vertex":
                vertices = _read_scalars(file, element, is_text)
                if element.count >= _DENSE_VERTICES or all(other.name != "face" for other in elements):
                    return cloud_from_records(vertices)
            elif element.name == "face":
                triangles = _read_triangles(file, element, is_text)
            else:
                _read_scalars(file, element, is_text)
    if vertices is None or triangles is None:
        raise InputError("it has no element called vertex; export it as a point cloud or a mesh")
    cloud = cloud_from_records(vertices)
    # Dropping NaN vertices has shifted the indices; only scanners' dense meshes have such vertices.
    return sample_mesh(cloud, triangles) if len(cloud.points) == len(vertices) else cloud


def write_ply(path: Path, cloud: Cloud) -> None:
    precision = "double" if cloud.points.dtype == np.float64 else "float"
    properties = [(precision, name, column) for name, column in zip("xyz", cloud.points.T, strict=True)]
    if cloud.colors is not None:
        properties += [("uchar", name, cloud.colors[:, i]) for i, name in enumerate(("red", "green", "blue"))]
    records = np.empty(len(cloud.points), [(name, _dtype(kind, "<")) for kind, name, _ in properties])
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(records)}"]
    for kind, name, column in properties:
        header.append(f"property {kind} {name}")
        records[name] = column
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.write(records.data)


def _dtype(name: str, byte_order: str) -> np.dtype:
    if name not in _TYPES:
        raise InputError(f"its header names the unknown type {name[:20]!r}; {GET_AGAIN}")
    return np.dtype(byte_order + _TYPES[name])


def _read_header(file: BinaryIO) -> tuple[bool, list[_Element]]:
    lines = header_lines(file, "PLY")
    require_signature(next(lines)[0].lower().encode(), b"ply")
    order, elements = "", []
    for words in lines:
        match words:
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if order:
                elements.append(_Element(name, int(count)))
            case ["property", "list", length, kind, name] if elements:
                elements[-1].properties.append(_Property(name, _dtype(kind, order), _dtype(length, order)))
            case ["property", kind, name] if elements:
                elements[-1].properties.append(_Property(name, _dtype(kind, order)))
            case ["format" | "element" | "property", *_]:
                raise InputError(f"its header has the invalid line {' '.join(words)[:60]!r}; {GET_AGAIN}")
            case ["end_header"]:
                break
    return order == "=", [element for element in elements if element.properties]


def _read_scalars(file: BinaryIO, element: _Element, is_text: bool) -> np.ndarray:
    """A structured array of the properties that are not lists."""
    record = np.dtype([(p.name, p.dtype) for p in element.properties if p.length_dtype is None])
    if any(p.length_dtype is not None for p in element.properties):
        rows = _read_rows(file, element, is_text)
        return np.array([tuple(row[name][0] for name in record.names or ()) for row in rows], record)
    if is_text:
        # Floats, because some writers print 255.0 for a uchar, or UTM coordinates for a float.
        floats = np.dtype([(p.name, "f8") for p in element.properties])
        return read_text_records(file, floats, element.count, list(range(len(element.properties))))
    return read_binary_records(file, record, element.count)


def _read_triangles(file: BinaryIO, element: _Element, is_text: bool) -> np.ndarray:
    """(M, 3) vertex indices. A polygon becomes a fan of triangles."""
    first, *others = element.properties
    if not is_text and not others and first.length_dtype is not None:
        record = np.dtype([("corners", first.length_dtype), ("indices", first.dtype, 3)])
        if bytes_left(file) == element.count * record.itemsize:
            start = file.tell()
            faces = read_binary_records(file, record, element.count)
            if (faces["corners"] == 3).all():
                return faces["indices"].astype(np.int64)
            file.seek(start)
    name = next((p.name for p in element.properties if p.name in _INDEX_LISTS), first.name)
    polygons = (row[name] for row in _read_rows(file, element, is_text))
    fans = [(corners[0], b, c) for corners in polygons for b, c in pairwise(corners[1:])]
    return np.array(fans, np.int64).reshape(-1, 3)


def _read_rows(file: BinaryIO, element: _Element, is_text: bool) -> Iterator[dict[str, list[float]]]:
    """The slow way, for rows whose lists make them differ in length."""
    words: Iterator[bytes] = (word for line in file for word in line.split())
    most = bytes_left(file)

    def take(dtype: np.dtype, count: int) -> list[float]:
        if not 0 <= count <= most:
            raise EOFError
        if is_text:
            values = [float(word) for word in islice(words, count)]
        else:
            data = file.read(count * dtype.itemsize)
            values = np.frombuffer(data, dtype, len(data) // dtype.itemsize).tolist()
        if len(values) < count:
            raise EOFError
        return values

    for done in range(element.count):
        try:
            yield {
                p.name: take(p.dtype, 1 if p.length_dtype is None else int(take(p.length_dtype, 1)[0]))
                for p in element.properties
            }
        except EOFError:
            require_count(element.count, done, f"{element.name} rows")
