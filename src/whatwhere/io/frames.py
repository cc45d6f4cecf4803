"""A recording as a stream of frames, whatever it was read from."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose
from whatwhere.io.cloud_files import as_cloud
from whatwhere.io.images import as_depth, as_image, as_intrinsics

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Frame:
    """What the sensors saw at one moment. `as_frame` makes one from unchecked arrays."""

    image: np.ndarray | None = None
    """(H, W, 3) uint8 RGB."""
    cloud: np.ndarray | None = None
    """(N, 3) finite metres in the sensor's frame, z roughly vertical. N may be 0."""
    depth: np.ndarray | None = None
    """(h, w) float32 metres, 0 where invalid. It covers the same view as the image."""
    intrinsics: np.ndarray | None = None
    """(3, 3), of the depth image."""


@dataclass(frozen=True)
class Shot:
    """A frame that has not been read yet."""

    name: str
    read: Callable[[], Frame]
    pose: Pose | None = None
    """World from the sensor that gives geometry, else from the camera."""


@dataclass(frozen=True)
class Recording:
    """Shots in the order in which they were taken. Reading one keeps none of the others in memory."""

    name: str
    source: str
    """What messages call it: usually its path."""
    shots: tuple[Shot, ...]

    def __len__(self) -> int:
        return len(self.shots)

    def __iter__(self) -> Iterator[Shot]:
        return iter(self.shots)

    def announced(self) -> Recording:
        """Itself, after a note on the frames that lack a pose while others have one."""
        if 0 < len(missing := [shot.name for shot in self if not shot.pose]) < len(self):
            _log.warning(f"{self.source}: {len(missing)} frames have no pose, the first being {missing[0]}")
        return self


@dataclass(frozen=True, eq=False)
class Hints:
    """How to read depth images. What the user says comes before what the recording does."""

    intrinsics: np.ndarray | None = None
    depth_scale: float | None = None
    """What an integer depth image stores for one metre, if not 1000."""

    def filled(self, intrinsics: Callable[[], np.ndarray | None], depth_scale: float | None = None) -> Hints:
        return Hints(
            intrinsics() if self.intrinsics is None else self.intrinsics, self.depth_scale or depth_scale
        )


def as_frame(
    image: ArrayLike | None = None,
    cloud: ArrayLike | None = None,
    depth: ArrayLike | None = None,
    intrinsics: ArrayLike | None = None,
) -> Frame:
    """Check a caller's arrays. Columns of a cloud after the third, such as intensity, are dropped."""
    if image is None and cloud is None and depth is None:
        raise InputError("the frame is empty; give an image, a cloud or a depth image")
    if depth is not None and intrinsics is None:
        raise InputError("a depth image needs its camera's 3×3 matrix; give intrinsics")
    if cloud is not None:
        rows = np.asarray(cloud)
        cloud = as_cloud(rows[:, :3] if rows.ndim == 2 and rows.shape[1] <= 10 else rows).points
    frame = Frame(
        None if image is None else as_image(image),
        cloud,
        None if depth is None else as_depth(depth),
        None if intrinsics is None else as_intrinsics(intrinsics),
    )
    if frame.depth is not None and frame.intrinsics is not None:
        (height, width), centre = frame.depth.shape, frame.intrinsics[:2, 2]
        if np.abs(centre / (width, height) - 0.5).max() > 0.2:
            raise InputError(
                f"the intrinsics centre on pixel {centre[0]:g}, {centre[1]:g} but the depth image is "
                f"{width}×{height}; scale them to its size, and pass them with --intrinsics"
            )
    return frame
