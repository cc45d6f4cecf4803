"""Colour and depth images, and a pinhole camera's matrix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageOps

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath, reading
from whatwhere.io.table import open_table

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_LONGEST_SIDE = 20_000
_DEEP_MODES = ("I", "I;16", "I;16B", "I;16L", "F")


def read_image(path: StrPath) -> np.ndarray:
    """(H, W, 3) uint8 RGB, turned as its EXIF tag says."""
    with reading(path, "image") as file:
        return as_image(decode_image(file))


def decode_image(file: Path | BytesIO) -> np.ndarray:
    """(H, W) in the file's own type if it has more than 8 bits, or else grey or RGB bytes."""
    with _open(file) as image:
        turned = ImageOps.exif_transpose(image)
        return np.asarray(turned if turned.mode in ("L", "RGB", *_DEEP_MODES) else turned.convert("RGBA"))


def as_image(image: ArrayLike | Image.Image) -> np.ndarray:
    """(H, W, 3) uint8 RGB from a grey, RGB or RGBA image of any depth. Alpha is dropped."""
    if isinstance(image, Image.Image) and image.mode not in _DEEP_MODES:
        image = image.convert("RGBA")
    array = np.asarray(image)
    channels = array[..., None] if array.ndim == 2 else array
    if channels.ndim != 3 or channels.shape[2] not in (1, 2, 3, 4) or min(channels.shape[:2]) < 8:
        raise InputError(f"the image has shape {array.shape}; give (H, W) or (H, W, 3), at least 8 by 8")
    channels = channels[..., :3] if channels.shape[2] > 2 else channels[..., :1]
    if channels.dtype != np.uint8:
        values = np.nan_to_num(channels.astype(np.float32), posinf=0).clip(0)
        # Cameras put 10, 12 or 14 bits into 16, so the range comes from the values.
        top = float(values.max())
        white = 1 if top <= 1 and channels.dtype.kind in "fb" else max(2 ** int(top).bit_length() - 1, 255)
        channels = (values * (255 / white)).round().astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(channels, (*channels.shape[:2], 3)))


def to_jpeg(image: np.ndarray, longest: int | None = None) -> bytes:
    """An (H, W, 3) uint8 image as a file's bytes, shrunk if a side exceeds `longest` pixels."""
    picture, file = Image.fromarray(image), BytesIO()
    if longest:
        picture.thumbnail((longest, longest))
    picture.save(file, "JPEG", quality=80)
    return file.getvalue()


def from_jpeg(data: bytes) -> np.ndarray:
    return as_image(Image.open(BytesIO(data), formats=["JPEG"]))


def read_depth(path: StrPath, units_per_metre: float = 1000) -> np.ndarray:
    """(H, W) float32 metres along the camera's axis, 0 where there is no measurement."""
    with reading(path, "depth image") as file, _open(file) as image:
        if image.mode not in _DEEP_MODES:
            raise InputError("it has 8 bits a channel; save depth as a 16-bit grey PNG in millimetres")
        return as_depth(np.asarray(image), units_per_metre)


def as_depth(depth: ArrayLike, units_per_metre: float = 1000) -> np.ndarray:
    """The same from an array: floats are metres, and integers millimetres with 0 and 65535 invalid."""
    array = np.asarray(depth)
    if array.ndim != 2 or min(array.shape) < 8 or array.dtype.itemsize < 2:
        raise InputError(
            f"the depth image is {array.dtype} {array.shape}; give (H, W) uint16 millimetres or float metres"
        )
    if array.dtype.kind != "f":
        array = np.where(array == 65535, 0, array) / np.float32(units_per_metre)
    return np.nan_to_num(array.astype(np.float32), posinf=0).clip(0)


def read_intrinsics(path: StrPath) -> np.ndarray:
    """(3, 3): fx 0 cx, 0 fy cy, 0 0 1, in pixels."""
    with reading(path, "intrinsics") as file:
        table = open_table(file, ("fx", "0", "cx"))
        return as_intrinsics(np.concatenate(list(table.chunks(table.numeric))))


def as_intrinsics(intrinsics: ArrayLike) -> np.ndarray:
    matrix = np.asarray(intrinsics, np.float64)
    if matrix.shape in ((3, 3), (3, 4), (4, 4)):
        matrix = matrix[:3, :3]
        if np.isfinite(matrix).all() and (matrix.diagonal() > 0).all() and np.allclose(matrix[2], (0, 0, 1)):
            return matrix
    raise InputError("the intrinsics are not a camera matrix; give the rows fx 0 cx, 0 fy cy and 0 0 1")


def unproject(depth: np.ndarray, intrinsics: np.ndarray, step: int = 1) -> np.ndarray:
    """(H / step, W / step, 3) float32 points, x right, y down and z forward; zeros where depth is 0."""
    rows, columns = np.ogrid[step // 2 : depth.shape[0] : step, step // 2 : depth.shape[1] : step]
    z = depth[rows, columns]
    x = (columns - intrinsics[0, 2]) / intrinsics[0, 0] * z
    y = (rows - intrinsics[1, 2]) / intrinsics[1, 1] * z
    return np.stack([x, y, z], axis=-1, dtype=np.float32)


@contextmanager
def _open(file: Path | BytesIO) -> Iterator[Image.Image]:
    with Image.open(file, formats=_FORMATS) as image:
        if max(image.size) > _LONGEST_SIDE:
            raise InputError(
                f"it claims {image.width}×{image.height} pixels; give at most {_LONGEST_SIDE:,} a side"
            )
        yield image
