"""Iris patterns of many builds, and how each changes with the pupil."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.support.arrays import Array
from iriskit.synthesis.texture import SHAPE, wrapped_noise

_DEPTH = np.linspace(0, 1, SHAPE[0], dtype=np.float32)[:, None]
_USUAL_DILATION = 0.4


@lru_cache(maxsize=4)
def _layers(identity: int) -> tuple[Array, Array, Array]:
    """Return the pigment, the relief and the furrows, in log brightness."""
    rng = np.random.default_rng([identity, 5])

    def noise(radial: float, angular: float) -> Array:
        return wrapped_noise(rng, radial * rng.uniform(0.7, 1.4), angular * rng.uniform(0.7, 1.4))

    collarette = rng.uniform(0.15, 0.4) + rng.uniform(0.01, 0.06) * noise(30, 6)[:1]
    # A dark iris shows its weave only near the pupil; a pale one shows it all the way out.
    outer = 10 ** rng.uniform(-0.9, -0.05)
    weave = outer + (1 - outer) / (1 + np.exp(np.minimum((_DEPTH - collarette - 0.1) * 12, 20)))
    patchy = np.exp(0.3 * noise(12, 25))
    fibres = rng.uniform(0, 0.9) * noise(9, 1) + rng.uniform(0, 0.6) * noise(7, 2.5)
    weft = rng.uniform(0.4, 1.2) * noise(1.6, 1.3) + rng.uniform(0.3, 0.9) * noise(2.2, 2.5)
    ridge = rng.uniform(0, 1.5) * np.exp(-(((_DEPTH - collarette) / 0.05) ** 2))
    relief = (fibres + weft) * weave * patchy + ridge + _crypts(rng, float(collarette.mean()))
    mottling = rng.uniform(0.1, 0.5) * noise(4, 6) + rng.uniform(0.1, 0.5) * noise(9, 14)
    freckles = rng.choice([0, 0, 4]) * np.clip(noise(2, 1.8) - 2.2, 0, 1)
    contrast = 10 ** rng.uniform(-1.5, -1.0)
    zones = rng.uniform(-0.15, 0.12) * np.tanh((collarette - _DEPTH) * 8) - rng.uniform(-0.05, 0.3) * _DEPTH**3
    ruff = rng.uniform(0, 0.4) * np.exp(-_DEPTH / 0.025) * (1 + 0.5 * noise(9, 2))
    furrows = rng.uniform(0, 2) * np.clip(noise(0.8, 20) - 1, 0, 1) * (_DEPTH > 0.55)
    if rng.random() < 0.2:  # no pigment hides the stroma: long fibres reach the limbus, with pale knots and patches
        knots = np.clip(noise(2.5, 3) - 0.6, 0, 1.2) * np.exp(-(((_DEPTH - rng.uniform(0.55, 0.8)) / 0.1) ** 2))
        strands = noise(14, 1.1) * rng.uniform(0.3, 1.2) + noise(12, 3) * rng.uniform(0.3, 1)
        # The zone inside the scalloped collarette is often smooth.
        inside = 1 / (1 + np.exp(np.minimum((_DEPTH - collarette - 0.04 * noise(30, 4)[:1]) * 30, 20)))
        relief = (0.5 * relief + strands * patchy) * (1 - rng.uniform(0, 0.9) * inside) + rng.choice([0, 3]) * knots
        zones = zones - rng.uniform(0, 0.4) * _DEPTH**6 + rng.uniform(0, 0.2) * np.tanh((_DEPTH - collarette) * 10)
    return contrast * (mottling - freckles) + zones - ruff, contrast * relief, -contrast * furrows


def _crypts(rng: Generator, collarette: float) -> Array:
    """Return pits with raised rims, most of them along the collarette."""
    pits, size = np.zeros(SHAPE, np.float32), rng.uniform(1, 3.5)
    for _ in range(int(rng.uniform(0, 11) ** 2)):
        depth = abs(rng.normal(collarette, 0.13)) if rng.random() < 0.85 else rng.random()
        axes = (size * rng.lognormal(0.6, 0.45) * np.array([1, rng.uniform(0.7, 1.8)])).tolist()
        place = (rng.uniform(0, SHAPE[1]), depth * SHAPE[0])
        cv2.ellipse(pits, (place, axes, rng.normal(0, 25)), (rng.uniform(0.8, 3),), -1)
    soft = cv2.GaussianBlur(pits, (0, 0), rng.uniform(0.6, 1.3))
    return np.asarray(rng.uniform(0, 0.9) * cv2.GaussianBlur(pits, (0, 0), 2.5) - soft)


def varied_texture(identity: int, dilation: float, rng: Generator) -> Array:
    """Return relative brightness by radius and angle, for one pupil size and one capture's lamp."""
    pigment, relief, furrows = _layers(identity)
    own, change = np.random.default_rng([identity, 6]), dilation - _USUAL_DILATION
    # The folds of the stroma open and close, so a part of the pattern is not the same at another pupil size.
    folds = wrapped_noise(own, 2.5, 2.5) * math.sin(4 * change) + wrapped_noise(own, 2.5, 2.5) * math.cos(4 * change)
    folds *= own.uniform(0.1, 0.5) * np.sqrt(cv2.blur(relief * relief, (61, 9)).clip(0))
    lamp = np.arange(SHAPE[1], dtype=np.float32) * (2 * math.pi / SHAPE[1]) + rng.normal(own.uniform(0, 7), 0.7)
    slopes = np.gradient(relief, axis=0) * np.cos(lamp) + np.gradient(relief, axis=1) * np.sin(lamp)
    levels = pigment + relief + folds + furrows * (1 + 3 * change) + rng.uniform(0, 0.8) * slopes
    # Tissue does not stretch evenly: the zone by the pupil gives most, and each sector in its own way.
    uneven = own.normal(0.45, 0.3) + own.uniform(0.1, 0.3) * wrapped_noise(own, 25, 30)
    rows = (_DEPTH + 1.5 * change * uneven * _DEPTH * (1 - _DEPTH) ** 1.5) * (SHAPE[0] - 1)
    twist = change * own.uniform(1, 6) * wrapped_noise(own, 25, 35) * (1 - _DEPTH)
    columns = np.arange(SHAPE[1], dtype=np.float32) + twist
    at = columns.astype(np.float32), rows.clip(0, SHAPE[0] - 1).astype(np.float32)
    return np.asarray(np.exp(cv2.remap(levels.astype(np.float32), *at, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)))
