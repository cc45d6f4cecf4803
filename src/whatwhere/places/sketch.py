"""What a map keeps of a frame: enough to verify a match, and to describe it again without its recording."""

from __future__ import annotations

import json
from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np
from safetensors.numpy import load, save

from whatwhere.io.frames import Frame
from whatwhere.io.images import to_jpeg
from whatwhere.places.patches import extract_patches, image_reliability, unit
from whatwhere.places.reliefs import Relief, thin_depth
from whatwhere.places.scans import Scan, thin_scan

SENSORS = ("image", "cloud", "depth")
_USABLE = 0.02
_THUMBNAIL = 160


@dataclass(frozen=True, eq=False)
class Sketch:
    patches: np.ndarray | None = None
    """(rows, columns, 128) float32 unit features of the image."""
    scan: Scan | None = None
    relief: Relief | None = None
    reliability: dict[str, float] = field(default_factory=dict)
    """From 0 to 1, for each of `SENSORS` that saw anything usable."""
    thumbnail: bytes | None = None
    """A small JPEG of the image, only to show it."""

    @property
    def reach(self) -> float:
        """How far its geometry typically extends, in metres; 0 without any."""
        shape = self.scan or self.relief
        return shape.reach if shape else 0.0

    def to_bytes(self) -> bytes:
        arrays = {"reliability": np.frombuffer(json.dumps(self.reliability).encode(), np.uint8)}
        if self.patches is not None:
            arrays["patches"] = quantise(self.patches, np.int8)[0]
        if self.thumbnail is not None:
            arrays["thumbnail"] = np.frombuffer(self.thumbnail, np.uint8)
        if self.scan is not None:
            arrays["points"], arrays["points_step"] = quantise(self.scan.points, np.int16)
            arrays["up"], arrays["slopes"] = self.scan.up, self.scan.slopes
        if self.relief is not None:
            arrays["depth"], arrays["depth_step"] = quantise(self.relief.depth, np.uint16)
            arrays["intrinsics"] = self.relief.intrinsics
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Sketch:
        arrays = load(data)
        return cls(
            unit(arrays["patches"].astype(np.float32)) if "patches" in arrays else None,
            Scan(arrays["points"] * arrays["points_step"], arrays["up"], arrays["slopes"])
            if "points" in arrays
            else None,
            Relief(arrays["depth"] * arrays["depth_step"], arrays["intrinsics"])
            if "depth" in arrays
            else None,
            json.loads(arrays["reliability"].tobytes()),
            arrays["thumbnail"].tobytes() if "thumbnail" in arrays else None,
        )


def sketch_frame(frame: Frame, device: str | None = None, sensors: Container[str] = SENSORS) -> Sketch:
    """A sensor that saw nothing usable, or is not among `sensors`, is left out and costs nothing."""
    reliability, patches, scan, relief, thumbnail = {}, None, None, None, None
    if frame.image is not None and "image" in sensors and (trust := image_reliability(frame.image)) > _USABLE:
        reliability["image"], patches = trust, extract_patches(frame.image, device)
        thumbnail = to_jpeg(frame.image, _THUMBNAIL)
    if frame.cloud is not None and "cloud" in sensors and (scan := thin_scan(frame.cloud)):
        reliability["cloud"] = max(scan.reliability(), _USABLE)
    usable_depth = frame.depth is not None and frame.intrinsics is not None and "depth" in sensors
    if usable_depth and (relief := thin_depth(np.asarray(frame.depth), np.asarray(frame.intrinsics))):
        reliability["depth"] = max(relief.reliability(), _USABLE)
    return Sketch(patches, scan, relief, reliability, thumbnail)


def quantise(values: np.ndarray, dtype: type[np.integer]) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and the (1,) float32 step by which to multiply them."""
    step = np.array([max(np.abs(values).max(), 1e-12) / (np.iinfo(dtype).max - 1)], np.float32)
    return np.round(values / step).astype(dtype), step
