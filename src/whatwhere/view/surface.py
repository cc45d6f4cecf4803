"""A cloud as small oriented discs, which can be lit like a surface, and what hides a room from outside."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_NEIGHBOURS = 14
_PLAN_CELLS = 48
_LOWEST_CEILING = 1.9  # Metres. A lower flat top is a piece of furniture.


@dataclass(frozen=True, eq=False)
class Surface:
    points: np.ndarray
    """(N, 3) float32, z up, the floor at 0."""
    normals: np.ndarray
    """(N, 3). Those of outer walls point into the room; the sign of the others means nothing."""
    radii: np.ndarray
    """(N,), just large enough to close the gaps between discs."""
    outer: np.ndarray
    """(N,) mask of the outer walls, which are left out when seen from behind."""

    def facing_away(self, to_camera: np.ndarray) -> np.ndarray:
        return self.outer & (self.normals @ to_camera < 0)

    def floor(self, top: float) -> np.ndarray:
        """(N,) mask of the lowest level points, of a scan that reaches up to `top`."""
        return (np.abs(self.normals[:, 2]) > 0.8) & (self.points[:, 2] < 0.04 * top)

    def wall_heading(self) -> float:
        """The angle about z of the main walls, up to a quarter turn."""
        flat = self.normals[:, 0] + 1j * self.normals[:, 1]
        return float(np.angle(np.sum(flat**4)) / 4)

    def below_ceiling(self, top: float, units: float) -> float | None:
        """The height at which a cut removes the ceiling, if there is one near `top`."""
        heights, extent = self.points[:, 2], float(np.ptp(self.points[:, :2], axis=0).max()) or 1
        # It has a floor beneath it, which high ground has not.
        cells, lowest = (
            _cells(self.points[:, :2], extent),
            np.full((2 * _PLAN_CELLS,) * 2, np.inf, np.float32),
        )
        np.minimum.at(lowest, cells, heights)
        roomy = heights - lowest[cells] > _LOWEST_CEILING / units
        high = (np.abs(self.normals[:, 2]) > 0.8) & (heights > 0.65 * top)
        heights = heights[high & roomy]
        if len(heights) < 0.02 * len(self.points):
            return None
        return float(np.quantile(heights, 0.1) - 0.05 * top)


def fit_surface(points: np.ndarray, extent: float, top: float) -> Surface:
    """Fit a disc to each point's neighbours. `extent` and `top` are the scan's size without its strays."""
    from scipy.spatial import cKDTree

    tree, count = cKDTree(points), min(_NEIGHBOURS, len(points))
    normals, radii = np.empty_like(points), np.empty(len(points), np.float32)
    neighbours = np.empty((len(points), count), np.int32)
    for part in np.array_split(tree.indices, len(points) // 50_000 + 1):  # The tree's order is the quickest.
        distances, neighbours[part] = tree.query(points[part], list(range(1, count + 1)))
        around = points[neighbours[part]].astype(np.float64)
        around -= around.mean(axis=1, keepdims=True)
        normals[part] = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
        radii[part] = 0.66 * distances[:, -1]
    usual = max(float(np.median(radii)), extent / 1000)
    radii[radii > 5 * usual] = usual  # A lone point stands for no surface.
    radii = radii.clip(extent / 2000, min(2.5 * usual, extent / 60))
    side = _inner_side(points, normals, extent)
    normals[side < 0] *= -1
    outer = side != 0
    # Sills and folds go with the wall around them; left behind, they would float in the air.
    for _ in range(2):
        joining = ~outer & (outer[neighbours].mean(axis=1) > 0.3)
        around = neighbours[joining]
        normals[joining] = normals[around[np.arange(len(around)), outer[around].argmax(axis=1)]]
        outer |= joining
    # A low strip of every wall stays, to outline the room.
    return Surface(points, normals, radii, outer & (points[:, 2] > 0.08 * top))


def _cells(xy: np.ndarray, extent: float) -> tuple[np.ndarray, ...]:
    """Indices into a plan of the scan."""
    return tuple(((xy / extent + 1) * _PLAN_CELLS).clip(0, 2 * _PLAN_CELLS - 1).astype(int).T)


def _inner_side(points: np.ndarray, normals: np.ndarray, extent: float) -> np.ndarray:
    """1 or −1 for upright points that have the rest of the scan on only that side of their normal; else 0."""
    from scipy.ndimage import binary_closing, binary_fill_holes

    counts = np.zeros((2 * _PLAN_CELLS,) * 2, int)
    np.add.at(counts, _cells(points[:, :2], extent), 1)
    plan = binary_fill_holes(binary_closing(counts > 2, iterations=2))
    step = normals[:, :2] * extent / _PLAN_CELLS
    ahead, behind = (
        np.all(
            [plan[_cells(points[:, :2] + sign * count * step, extent)] for count in (2, 4)], axis=0
        ).astype(int)
        for sign in (1, -1)
    )
    return np.where(np.abs(normals[:, 2]) < 0.6, ahead - behind, 0)
