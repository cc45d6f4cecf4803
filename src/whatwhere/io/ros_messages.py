"""Arrays from ROS's standard messages, as sensor_msgs and REP 118 define them."""

from __future__ import annotations

import re
import struct
from io import BytesIO
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import require_count
from whatwhere.io.images import decode_image

CLOUD, CAMERA_INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
ODOMETRY = "nav_msgs/msg/Odometry"
POSES = (ODOMETRY, "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))
_OTHER_ENCODINGS = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc1": "mono16"}
_LUMA = {"uyvy": 1, "yuv422": 1, "yuyv": 0, "yuv422_yuy2": 0}
"""Which of a pixel's two bytes is its brightness."""
_DEPTH_HEADER = struct.Struct("<iff")


def stamp(message: Any) -> int:
    """When it was measured, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def frame_of(name: str) -> str:
    """tf2 ignores the leading slash of ROS 1's frame names."""
    return name.lstrip("/")


def pose_row(position: Any, rotation: Any) -> tuple[float, ...]:
    return position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w


def encoding_of(image: Any) -> str:
    """In lower case. A compressed image names its original encoding before a semicolon, or not at all."""
    return (image.encoding if hasattr(image, "encoding") else image.format.partition(";")[0]).strip().lower()


def to_points(cloud: Any) -> np.ndarray:
    """(N, 3), with the NaN rows of an organised cloud."""
    fields, order = {field.name: field for field in cloud.fields}, ">" if cloud.is_bigendian else "<"
    if not cloud.height * cloud.width:
        return np.empty((0, 3))
    if not fields.keys() >= set("xyz"):
        raise InputError(
            f"its clouds have no x, y and z among the fields {list(fields)[:12]}; choose another --topic"
        )
    rows = _rows(cloud.data, cloud.height, cloud.row_step, cloud.width * cloud.point_step)
    layout: Any = {
        "names": list("xyz"),
        "formats": [order + _FIELD_TYPES[fields[axis].datatype] for axis in "xyz"],
        "offsets": [fields[axis].offset for axis in "xyz"],
        "itemsize": cloud.point_step,
    }
    records = rows.reshape(-1).view(np.dtype(layout))
    return np.column_stack([records[axis] for axis in "xyz"])


def to_pixels(image: Any) -> np.ndarray:
    """(H, W) or (H, W, 3) RGB, in the message's own type of number."""
    encoding = encoding_of(image)
    pixels = _unpacked(image, encoding) if hasattr(image, "encoding") else _decompressed(image, encoding)
    if encoding.startswith("bayer_") and pixels.ndim == 2:
        # Half the resolution, which is still more than a place needs.
        height, width = (side // 2 * 2 for side in pixels.shape)
        cells = [pixels[row:height:2, column:width:2] for row in (0, 1) for column in (0, 1)]
        return np.dstack([cells[encoding[6:10].index(colour)] for colour in "rgb"])
    return pixels


def to_intrinsics(info: Any) -> np.ndarray | None:
    """(3, 3) for a depth image, which is rectified; None for an uncalibrated camera."""
    raw, projection = (np.array(getattr(info, name, getattr(info, name.upper(), ()))) for name in "kp")
    matrix = projection.reshape(3, 4)[:, :3] if projection[0] else raw.reshape(3, 3)
    matrix[:2, 2] -= info.roi.x_offset, info.roi.y_offset
    matrix[:2] /= [[info.binning_x or 1], [info.binning_y or 1]]
    return matrix if matrix[0, 0] else None


def _unpacked(image: Any, encoding: str) -> np.ndarray:
    def samples(dtype: str, channels: int) -> np.ndarray:
        kind = np.dtype((">" if image.is_bigendian else "<") + dtype)
        rows = _rows(image.data, image.height, image.step, image.width * channels * kind.itemsize)
        return rows.view(kind).reshape(image.height, image.width, channels).astype(dtype)

    if encoding == "32fc1":
        return samples("f4", 1)[..., 0]
    if encoding in _LUMA:
        return samples("u1", 2)[..., _LUMA[encoding]]
    parts = re.fullmatch(r"(mono|bayer_[rgb]{4}|rgba?|bgra?)(8|16)", _OTHER_ENCODINGS.get(encoding, encoding))
    if not parts:
        raise InputError(f"its images have the encoding {encoding[:30]!r}; choose another --topic")
    colours, dtype = parts[1], f"u{int(parts[2]) // 8}"
    if colours.startswith(("mono", "bayer")):
        return samples(dtype, 1)[..., 0]
    return samples(dtype, len(colours))[..., [colours.index(colour) for colour in "rgb"]]


def _decompressed(image: Any, encoding: str) -> np.ndarray:
    data = image.data.tobytes()
    if "compressedDepth" not in image.format:
        return decode_image(BytesIO(data))
    if "rvl" in image.format:
        raise InputError("its depth is compressed as RVL; record it as PNG or raw, or choose another --topic")
    _, scale, shift = _DEPTH_HEADER.unpack_from(data)
    values = decode_image(BytesIO(data[_DEPTH_HEADER.size :]))
    if encoding != "32fc1":
        return values
    # Metres were stored as quantised inverse depth.
    return np.divide(scale, values - shift, out=np.zeros(values.shape), where=(values > 0) & (values > shift))


def _rows(data: np.ndarray, height: int, step: int, used: int) -> np.ndarray:
    """(height, used) bytes. Rows may be padded, and some drivers leave the step at 0."""
    step = step if step > used and height > 1 else used
    require_count(height * step, len(data), "bytes")
    return np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :used])
