"""The iris pattern that makes a rendered identity."""

from functools import lru_cache, partial

import cv2
import numpy as np

from iriskit.support.arrays import Array
from iriskit.synthesis.paint import grain

SHAPE = (64, 512)  # radii, angles


def wrapped_noise(rng: np.random.Generator, radial: float, angular: float) -> Array:
    """Return noise of unit deviation that is smooth over so many rows and columns, and joins up around the circle."""
    margin = 4 * int(angular + 1)
    wrapped = np.pad(grain(rng, SHAPE), ((0, 0), (margin, margin)), mode="wrap")
    smooth = cv2.GaussianBlur(wrapped, (0, 0), sigmaX=angular, sigmaY=radial)[:, margin:-margin]
    return np.asarray(smooth / smooth.std())


@lru_cache(maxsize=16)
def iris_texture(identity: int) -> Array:
    """Return relative brightness by radius (rows, from the pupil outward) and angle (columns)."""
    rng = np.random.default_rng([identity, 1])
    depth, noise = np.linspace(0, 1, SHAPE[0], dtype=np.float32)[:, None], partial(wrapped_noise, rng)
    collarette = rng.uniform(0.25, 0.45) + 0.04 * noise(30, 7)[:1]
    near_collarette = np.exp(-(((depth - collarette) / 0.25) ** 2))
    fibres = noise(7, 1.2) * (1.2 - 0.8 * depth)
    mottling = noise(1.5, 2) + 0.8 * noise(3, 4)
    crypts = np.clip(noise(3, 2.5) - 1.2, 0, 0.7) * (0.3 + near_collarette)
    furrows = np.clip(noise(0.8, 22) - 1, 0, 1) * (depth > 0.6)
    relief = 0.6 * fibres + 0.7 * mottling - rng.uniform(1, 5) * crypts - rng.uniform(0, 1.5) * furrows
    zones = rng.uniform(-0.15, 0.1) * np.tanh((collarette - depth) * 12) - rng.uniform(0, 0.22) * depth**4
    ruff = rng.uniform(0, 0.3) * np.exp(-depth / 0.03)
    return np.asarray(1 + rng.uniform(0.05, 0.1) * relief + zones - ruff, np.float32)
