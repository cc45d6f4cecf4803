"""Draws discs into an image with a depth buffer, in NumPy, so that a picture needs no display or GPU."""

from collections.abc import Iterator

import numpy as np

_LARGEST_RADIUS = 24
_BATCH = 1_000_000


def splat(
    centers: np.ndarray, normals: np.ndarray, radii: np.ndarray, colors: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """An (H, W, 4) RGBA image in 0–1, and its (H, W) depth, which is infinite where nothing was drawn.

    Centres (N, 3), normals and radii are in pixels: x right, y down, z away. Discs that lie close behind
    the nearest are blended with it, which makes a smooth surface of them.
    """
    radii = radii.clip(1.2, _LARGEST_RADIUS)
    size = shape[0] * shape[1]
    fragments = list(_fragments(centers, normals, radii, shape))
    depth = np.full(size, np.inf, np.float32)
    for _, pixels, depths, _ in fragments:
        np.minimum.at(depth, pixels, depths)

    sums = np.zeros((4, size))
    cover = np.zeros(size)
    for discs, pixels, depths, weights in fragments:
        cover += np.bincount(pixels, weights, size)
        weights = weights * (depths < depth[pixels] + 1.2 * radii[discs])
        for total, values in zip(sums, (*colors.T, np.ones(len(colors))), strict=True):
            total += np.bincount(pixels, weights * values[discs], size)
    image = np.vstack([sums[:3] / sums[3].clip(1e-20), (cover * 30).clip(0, 1)])
    return image.T.reshape(*shape, 4), depth.reshape(shape)


def ambient_light(depth: np.ndarray) -> np.ndarray:
    """(H, W) in 0–1: darker where a pixel lies behind its surroundings, as in corners and behind edges."""
    from scipy.ndimage import gaussian_filter

    drawn = np.isfinite(depth)
    known = np.where(drawn, depth, 0)
    light = np.ones_like(known)
    for blur, strength in ((2, 0.2), (8, 0.16), (28, 0.16)):
        around = gaussian_filter(known, blur) / gaussian_filter(drawn.astype(np.float32), blur).clip(1e-6)
        light *= 1 - strength * np.tanh((known - around).clip(0) / (1.5 * blur))
    return light


def _fragments(
    centers: np.ndarray, normals: np.ndarray, radii: np.ndarray, shape: tuple[int, int]
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each pixel that a disc covers: the disc, the pixel's flat index, the depth there and a weight."""
    # A disc seen edge-on is tilted a little, so that thin things stay visible.
    slopes = -normals[:, :2] / np.copysign(np.abs(normals[:, 2:]).clip(0.3), normals[:, 2:])
    reaches = np.ceil(radii)
    for reach in np.unique(reaches).astype(int):
        across, down = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).astype(np.float32)
        alike = np.flatnonzero(reaches == reach).astype(np.int32)
        for discs in np.array_split(alike, len(alike) * len(across) // _BATCH + 1):
            x, y, z = centers[discs].T[:, :, None]
            column, row = x.round() + across, y.round() + down
            dx, dy = column - x, row - y
            dz = dx * slopes[discs, :1] + dy * slopes[discs, 1:]
            rim = (dx * dx + dy * dy + dz * dz) / radii[discs, None] ** 2
            hit = (rim < 1) & (column >= 0) & (column < shape[1]) & (row >= 0) & (row < shape[0])
            pixels = (row[hit] * shape[1] + column[hit]).astype(np.int32)
            yield np.repeat(discs, hit.sum(axis=1)), pixels, (z + dz)[hit], (1 - rim[hit]) ** 2
