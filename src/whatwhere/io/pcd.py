"""The Point Cloud Library's PCD, in all three encodings and with the quirks of its older writers."""

import struct
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.cloud import Cloud, cloud_from_fields, cloud_from_records
from whatwhere.io.files import GET_AGAIN, require_count
from whatwhere.io.records import bytes_left, header_lines, read_binary_records, read_text_records

_KINDS = {"F": "f", "I": "i", "U": "u"}
_LZF_BEST_RATIO = 88  # A back reference of 3 bytes stands for at most 264.


def read_pcd(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = _read_header(file)
        names = header["FIELDS"]
        # Version .5 and older may leave out these lines.
        sizes = header.get("SIZE", ["4"] * len(names))
        kinds = header.get("TYPE", ["F"] * len(names))
        # A COUNT of 0 is no bytes of padding, but one value of a real field.
        counts = zip(names, header.get("COUNT", ["1"] * len(names)), strict=True)
        repeats = [max(int(count), int(name != "_")) for name, count in counts]
        types = [
            np.dtype(f"<{_KINDS[kind.upper()]}{int(size)}") for kind, size in zip(kinds, sizes, strict=True)
        ]
        offsets = [0, *accumulate(t.itemsize * repeat for t, repeat in zip(types, repeats, strict=True))]
        # A name can repeat: padding is always called "_".
        used = {name: index for index, name in enumerate(names) if name != "_" and repeats[index] == 1}
        count = _point_count(header)

        match header["DATA"]:
            case ["ascii"]:
                columns = {name: sum(repeats[:index]) for name, index in used.items()}
                return _read_text(file, count, columns)
            case ["binary"]:
                layout = {
                    "names": list(used),
                    "formats": [types[index] for index in used.values()],
                    "offsets": [offsets[index] for index in used.values()],
                    "itemsize": offsets[-1],
                }
                return cloud_from_records(read_binary_records(file, np.dtype(layout), count))  # type: ignore[call-overload]
            case ["binary_compressed"]:
                # Compressed data is stored field by field, not point by point.
                data = _decompress(file, count, offsets[-1])
                return cloud_from_fields(
                    {
                        name: np.frombuffer(data, types[i], count, offsets[i] * count)
                        for name, i in used.items()
                    }
                )
    raise InputError("its DATA line is none of ascii, binary and binary_compressed; export it as one of them")


def _read_header(file: BinaryIO) -> dict[str, list[str]]:
    header = {}
    for key, *values in header_lines(file, "PCD"):
        header["FIELDS" if key == "COLUMNS" else key] = values
        if key == "DATA":
            break
    if not header.get("FIELDS"):
        raise InputError(f"its header has no FIELDS line; {GET_AGAIN}")
    return header


def _point_count(header: dict[str, list[str]]) -> int:
    """POINTS comes first, because some SLAM systems write WIDTH 0."""
    if "POINTS" in header:
        return int(header["POINTS"][0])
    return int(header["WIDTH"][0]) * int(header.get("HEIGHT", ["1"])[0])


def _read_text(file: BinaryIO, count: int, columns: dict[str, int]) -> Cloud:
    records = read_text_records(
        file, np.dtype([(name, "f8") for name in columns]), count, list(columns.values())
    )
    fields = {name: records[name] for name in columns}
    for name in {"rgb", "rgba"} & fields.keys():
        # Whatever TYPE says, a packed colour is printed as its integer or as the float with the same bits.
        values = np.nan_to_num(fields[name])
        is_integer = (values == values.round()).all() and np.abs(values).max(initial=0) < 2**32
        fields[name] = values.astype(np.int64).astype(np.uint32) if is_integer else values.astype(np.float32)
    return cloud_from_fields(fields)


def _decompress(file: BinaryIO, count: int, record_size: int) -> bytes:
    import lzf

    if count == 0:
        return b""
    stored, size = struct.unpack("<II", file.read(8))
    require_count(stored, bytes_left(file), "bytes")
    require_count(count, min(size, stored * _LZF_BEST_RATIO) // record_size)
    data = lzf.decompress(file.read(stored), count * record_size) or b""
    require_count(count, len(data) // record_size)
    return data
