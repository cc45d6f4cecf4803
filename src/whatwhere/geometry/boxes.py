"""Labelled 3D boxes, as users get and give them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Box:
    """One object, in its scan's own frame and units."""

    label: str
    center: Vector
    size: Vector
    """Full extents along the box's own axes; its z is up."""
    rotation: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 1.0)
    """Scan from box, as a quaternion [x, y, z, w]."""
    score: float | None = None
    """Between 0 and 1 for a prediction, None for a label."""

    @property
    def axes(self) -> np.ndarray:
        """The (3, 3) rotation matrix: its columns are the box's axes in the scan's frame."""
        from scipy.spatial.transform import Rotation

        return Rotation.from_quat(self.rotation).as_matrix()

    @property
    def corners(self) -> np.ndarray:
        """(8, 3): the bottom face counter-clockwise from (−x, −y), then the top face."""
        signs = [(x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
        return np.multiply(signs, self.size) / 2 @ self.axes.T + self.center

    def moved(self, new_from_old: np.ndarray) -> Box:
        """The same box in another frame, given by a (4, 4) rigid motion."""
        from scipy.spatial.transform import Rotation

        turn = new_from_old[:3, :3]
        center, rotation = turn @ self.center + new_from_old[:3, 3], Rotation.from_matrix(turn @ self.axes)
        return replace(self, center=tuple(center.tolist()), rotation=tuple(rotation.as_quat(True).tolist()))

    def contains(self, points: ArrayLike, margin: float = 0.0) -> np.ndarray:
        """Mask of the (N, 3) points that lie in the box grown by `margin` on every side."""
        local = (np.asarray(points, np.float64) - self.center) @ self.axes
        return np.all(np.abs(local) <= np.divide(self.size, 2) + margin, axis=1)


@dataclass(frozen=True)
class Boxes(Sequence[Box]):
    """The objects of one scan. A result also says how the scan was understood."""

    boxes: tuple[Box, ...] = ()
    aligned: bool = False
    """Whether the boxes follow the scan's axes, and so say nothing about headings."""
    units: float | None = None
    """Metres per unit of the scan."""
    up: Vector | None = None
    """Unit vector in the scan's frame."""
    floor: float | None = None
    """Height of the floor along `up`, in the scan's units."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __iter__(self) -> Iterator[Box]:
        return iter(self.boxes)

    @overload
    def __getitem__(self, index: int) -> Box: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Box]: ...
    def __getitem__(self, index: int | slice) -> Box | Sequence[Box]:
        return self.boxes[index]
