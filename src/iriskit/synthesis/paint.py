"""Brushes shared by the renderer and the hard conditions."""

import cv2
import numpy as np

from iriskit.support.arrays import Array

_SUBPIXEL_BITS = 4


def blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma > 0.2 else image


def grain(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Return white noise of unit deviation."""
    return rng.standard_normal(shape, dtype=np.float32)


def clouds(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Array:
    """Return smooth noise of about unit deviation, with features `size` pixels across."""
    coarse = grain(rng, (int(shape[0] / size) + 2, int(shape[1] / size) + 2))
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def ramp(distance: Array, width: float) -> Array:
    """Turn a signed distance into coverage from 0 to 1, over an edge `width` wide."""
    return np.asarray(np.clip(distance / float(width) + 0.5, 0, 1))


def mix(under: Array, over: Array | float, cover: Array | np.float32) -> Array:
    return np.asarray(under + (over - under.astype(np.float32, copy=False)) * cover)


def hairs(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    roots: Array,
    heading: Array,
    length: float,
    width: float,
) -> Array:
    """Return the coverage of curved, tapering hairs that grow from `roots` towards `heading` (radians)."""
    count, joints = len(roots), 7
    along = np.linspace(0, 1, joints)
    turn = heading[:, None] + rng.normal(0, 0.18, (count, 1)) + rng.normal(0, 0.45, (count, 1)) * along
    steps = np.stack([np.cos(turn), np.sin(turn)], axis=2) * rng.uniform(0.4, 1, (count, 1, 1))
    paths = roots[:, None] + (steps.cumsum(axis=1) - steps[:, :1]) * length / (joints - 1)
    points = np.rint(paths * 2**_SUBPIXEL_BITS).astype(np.int32)
    canvas = np.zeros(shape, np.uint8)
    for last_joint, thinning in ((joints, 0.4), (5, 0.7), (3, 1.0)):
        # A hair thinner than a pixel is drawn fainter.
        thickness = width * thinning
        strokes, level = list(points[:, :last_joint].copy()), (255 * min(thickness, 1),)
        cv2.polylines(canvas, strokes, False, level, max(1, int(thickness)), cv2.LINE_AA, _SUBPIXEL_BITS)
    return np.asarray(canvas / np.float32(255))
