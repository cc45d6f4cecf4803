"""LAS and LAZ, read in chunks so that memory follows the points and not the header's claim."""

from pathlib import Path

import numpy as np

from whatwhere.io.cloud import Cloud, cloud_from_fields
from whatwhere.io.files import require_count

_CHUNK = 1_000_000


def read_las(path: Path) -> Cloud:
    import laspy

    with laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs) as file:
        header = file.header
        if not header.are_points_compressed:
            room = path.stat().st_size - header.offset_to_point_data
            require_count(header.point_count, room // header.point_format.size)
        names = ["x", "y", "z", *{"red", "green", "blue"} & set(header.point_format.dimension_names)]
        parts: dict[str, list[np.ndarray]] = {name: [np.empty(0, np.uint16)] for name in names}
        for chunk in file.chunk_iterator(_CHUNK):
            for name in names:
                parts[name].append(np.array(chunk[name]))
    return cloud_from_fields({name: np.concatenate(parts.pop(name)) for name in names})
