"""Pictures that hold no iris, to teach and test refusal."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from iriskit.core.geometry import pixel_grid
from iriskit.support.arrays import Array, Pixels
from iriskit.synthesis.labelled import as_pixels
from iriskit.synthesis.paint import blur, clouds, grain

Shape = tuple[int, int]


def _blank(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.uniform(0, 255) + rng.uniform(0, 30) * clouds(rng, shape, max(shape))


def _noise(rng: np.random.Generator, shape: Shape) -> Array:
    return np.asarray(128 + sum(rng.uniform(10, 50) * clouds(rng, shape, 2 ** rng.uniform(0, 6.5)) for _ in range(3)))


def _stripes(rng: np.random.Generator, shape: Shape) -> Array:
    x, y = pixel_grid(shape)
    x, y = x - shape[1] * rng.uniform(0.3, 0.7), y - shape[0] * rng.uniform(0.3, 0.7)
    phase = [np.hypot(x, y), x + rng.normal() * y, 40 * np.arctan2(y, x)][rng.integers(3)]
    return np.asarray(128 + 100 * np.tanh(rng.uniform(0.5, 5) * np.sin(phase / rng.uniform(2, 20))))


def _discs(rng: np.random.Generator, shape: Shape) -> Array:
    canvas = as_pixels(np.full(shape, rng.uniform(120, 255)))
    centre = (int(shape[1] * rng.uniform(0.4, 0.6)), int(shape[0] * rng.uniform(0.4, 0.6)))
    radius, level = min(shape) * rng.uniform(0.15, 0.45), rng.uniform(0, 170)
    for _ in range(rng.integers(1, 4)):
        cv2.circle(canvas, centre, int(radius), (level,), -1, cv2.LINE_AA)
        radius, level = radius * rng.uniform(0.3, 0.6), level * rng.uniform(0, 0.4)
    return canvas


def _clutter(rng: np.random.Generator, shape: Shape) -> Array:
    canvas = as_pixels(_blank(rng, shape))
    for size in np.sort(min(shape) * 0.5 * rng.random(rng.integers(5, 120)) ** 3)[::-1].astype(int) + 2:
        x, y, level = int(rng.integers(shape[1])), int(rng.integers(shape[0])), (rng.uniform(0, 255),)
        kind, other = rng.random(), int(size * rng.uniform(0.3, 1))
        if kind < 0.6:
            cv2.ellipse(canvas, (x, y), (size, other), rng.uniform(0, 180), 0, 360, level, -1)
        elif kind < 0.85:
            cv2.rectangle(canvas, (x - size, y - other), (x + size, y + other), level, -1)
        else:
            word = "".join(rng.choice(list(string.ascii_letters + "0@OQ"), 4))
            cv2.putText(canvas, word, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size / 20, level, int(size // 12 + 1))
    return np.asarray(canvas * (1 + rng.uniform(0, 0.2) * clouds(rng, shape, rng.uniform(3, 60))))


DECOYS: dict[str, Callable[[np.random.Generator, Shape], Array]] = {
    "blank": _blank,
    "noise": _noise,
    "stripes": _stripes,
    "discs": _discs,
    "clutter": _clutter,
}


def render_decoy(kind: str, rng: np.random.Generator, shape: Shape = (480, 640)) -> Pixels:
    """Return one of the `DECOYS`, as a camera might see it."""
    image = blur(DECOYS[kind](rng, shape).astype(np.float32), rng.uniform(0, 2))
    return as_pixels(image + rng.uniform(0, 4) * grain(rng, shape))
