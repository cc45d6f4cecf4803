"""LAS and LAZ, read in chunks so that memory follows the points and not the header's claim."""

import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_chunks
from whatwhere.io.files import GET_AGAIN, require_count, require_signature
from whatwhere.io.records import bytes_left

_CHUNK_BYTES = 1 << 24
_RECORD_HEADER_BYTES = 54
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
"""By point format, the separately compressed layers of a chunk. Each extra byte adds one."""


def read_las(path: Path) -> Cloud:
    import laspy

    with path.open("rb") as file:
        _check_layout(file)
        file.seek(0)
        reader = laspy.open(file, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)
        header, record_size = reader.header, reader.header.point_format.size
        if header.are_points_compressed:
            _check_compression(header)
            if header.point_format.id in _LAYERS:
                _check_layers(path, header)
        else:
            require_count(header.point_count, bytes_left(file) // record_size)
        return cloud_from_chunks(map(_split, reader.chunk_iterator(_CHUNK_BYTES // record_size)))


def _split(chunk: Any) -> tuple[np.ndarray, np.ndarray | None]:
    if (withheld := np.asarray(chunk.withheld, bool)).any():  # The specification's word for deleted.
        chunk = chunk[~withheld]
    has_colors = "red" in chunk.point_format.dimension_names
    colors = np.column_stack([chunk.red, chunk.green, chunk.blue]) if has_colors else None
    return np.column_stack([chunk.x, chunk.y, chunk.z]), colors


def _check_compression(header: Any) -> None:
    """The decoder panics if its description of a point differs from the header's."""
    import lazrs

    descriptions = [lazrs.LazVlr(record.record_data) for record in header.vlrs.get("LasZipVlr")]
    if [description.item_size() for description in descriptions] != [header.point_format.size]:
        raise InputError(f"its description of the compression is damaged; {GET_AGAIN}")


def _check_layers(path: Path, header: Any) -> None:
    """The decoder allocates what each layer claims. A chunk is one raw point, a count, sizes and layers."""
    layers = _LAYERS[header.point_format.id] + header.point_format.num_extra_bytes
    start = struct.Struct(f"<{header.point_format.size}xI{layers}I")
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data + 8)
        seen = 0
        while seen < header.point_count:
            count, *sizes = start.unpack(file.read(start.size))
            require_count(sum(sizes), bytes_left(file), "more bytes")
            file.seek(sum(sizes), os.SEEK_CUR)
            seen += count


def _check_layout(file: BinaryIO) -> None:
    """laspy trusts these counts, and its LAZ decoder aborts the process if it cannot allocate."""
    size = bytes_left(file)
    signature, points_start, records, point_format = struct.unpack("<4s92xIIB", file.read(105))
    require_signature(signature, b"LASF")
    require_count(max(points_start, records * _RECORD_HEADER_BYTES), size, "bytes")
    if point_format & 0x80 and size > points_start:
        file.seek(points_start)
        (table_start,) = struct.unpack("<q", file.read(8))
        if table_start == -1:  # A writer that could not seek put the offset at the end.
            file.seek(size - 8)
            (table_start,) = struct.unpack("<q", file.read(8))
        require_count(table_start + 8, size, "bytes")
        file.seek(table_start)
        version, chunks = struct.unpack("<II", file.read(8))
        if version or chunks > size or (not chunks and table_start > points_start + 8):
            raise InputError(f"its table of compressed chunks is damaged; {GET_AGAIN}")
