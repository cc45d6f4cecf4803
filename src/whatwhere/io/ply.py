"""PLY. Vertices are read straight into NumPy, because a mesh library takes long to import and much memory."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_records
from whatwhere.io.records import header_lines, read_binary_records, read_text_records

_TYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "float": "float32",
    "double": "float64",
}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class _Element:
    count: int
    fields: list[tuple[str, np.dtype]] = field(default_factory=list)
    """The properties before the first list, which are at the same place in every row."""
    has_list: bool = False


def read_ply(path: Path) -> Cloud:
    with path.open("rb") as file:
        is_text, elements = _read_header(file)
        vertex = elements["vertex"]
        record = np.dtype(vertex.fields)
        if is_text:
            return cloud_from_records(read_text_records(file, record, vertex.count, list(range(len(record)))))
        return cloud_from_records(read_binary_records(file, record, vertex.count))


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
    return np.dtype(_TYPES.get(name, name)).newbyteorder(byte_order)  # type: ignore[call-overload]


def _read_header(file: BinaryIO) -> tuple[bool, dict[str, _Element]]:
    lines = header_lines(file, "PLY")
    if next(lines)[0].lower() != "ply":
        raise InputError("it does not start with 'ply', so it is no PLY file; give it its format's suffix")
    encoding, element, elements = "ascii", _Element(0), {}
    for words in lines:
        match words:
            case ["format", encoding, _]:
                pass
            case ["element", name, count]:
                element = elements[name] = _Element(int(count))
            case ["property", "list", *_]:
                element.has_list = True
            case ["property", kind, name] if not element.has_list:
                element.fields.append((name, _dtype(kind, _BYTE_ORDERS[encoding])))
            case ["end_header"]:
                break
    return encoding == "ascii", elements
