"""Patterned contact lenses: a print of one to three inks that lies on the cornea, and so does not dilate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Window, pixel_grid, rotation
from iriskit.support.arrays import Array
from iriskit.synthesis.labelled import EYEBALL, EYELASHES, IRIS, REFLECTIONS, LabelledEye
from iriskit.synthesis.paint import blur, clouds, mix, ramp

# A print is drawn on a square that reaches this many iris radii from its centre.
REACH, _SIDE = 1.25, 320
_PIXELS_A_RADIUS = _SIDE / 2 / REACH
_X, _Y = (axis / _PIXELS_A_RADIUS - REACH for axis in pixel_grid((_SIDE, _SIDE)))
_RADIUS, _TURNS = np.hypot(_X, _Y), np.arctan2(_Y, _X) / (2 * math.pi) % 1


def _radiating(rng: Generator, spokes: float, rings: int | np.integer = 2) -> Array:
    """Return smooth noise of about unit deviation that changes `spokes` times in a turn, and `rings` times outward."""
    coarse = rng.standard_normal((rings, int(spokes)), dtype=np.float32)
    at = _TURNS * coarse.shape[1], _RADIUS * np.float32((rings - 1) / REACH)
    return cv2.remap(coarse, *at, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)


def _screen(rng: Generator) -> Array:
    """Return a halftone screen, from 0 to 1: ink goes where the wanted density is above it."""
    pitch, layout = rng.uniform(0.025, 0.075), rng.integers(4)
    if layout == 0:
        return ramp(clouds(rng, _RADIUS.shape, 0.55 * pitch * _PIXELS_A_RADIUS), 3.2)
    if layout == 1:  # dots in rings
        phases = _RADIUS / pitch, _TURNS * np.rint(2 * math.pi * np.rint(_RADIUS / pitch))
        waves = [np.cos(2 * math.pi * phase) for phase in phases]
    else:  # a square or hexagonal grid
        directions = (rotation(turn)[0].tolist() for turn in ((0, 90), (0, 60, 120))[layout - 2])
        waves = [np.cos(2 * math.pi / pitch * (cos * _X + sin * _Y)) for cos, sin in directions]
    unevenness = rng.uniform(0, 0.25) * clouds(rng, _RADIUS.shape, pitch * _PIXELS_A_RADIUS)
    return ramp(unevenness - sum(waves) / len(waves), 1.6)


def _edge(rng: Generator) -> float:
    """A screen too fine for the camera looks like continuous tone, with soft edges."""
    return rng.uniform(0.2, 2.5)


def _dots(rng: Generator) -> Array:
    density = rng.uniform(0.3, 0.7) + rng.uniform(0, 0.35) * _radiating(rng, rng.uniform(20, 140), rng.integers(2, 9))
    return ramp(density - _screen(rng), 0.15)


def _spokes(rng: Generator) -> Array:
    ink = ramp(_radiating(rng, rng.uniform(70, 320), rng.integers(2, 10)) - rng.uniform(-0.4, 0.7), _edge(rng))
    return ink * ramp(0.7 - _screen(rng), 0.15) if rng.random() < 0.5 else ink


def _blotches(rng: Generator) -> Array:
    noise = clouds(rng, _RADIUS.shape, rng.uniform(0.02, 0.08) * _PIXELS_A_RADIUS)
    return ramp(noise - rng.uniform(-0.4, 0.6), _edge(rng))


def _ring(rng: Generator) -> Array:
    """A limbal ring: solid outside, and breaking into dots or teeth inward."""
    density = ramp(_RADIUS - rng.uniform(0.8, 0.95) + 0.03 * _radiating(rng, rng.uniform(40, 200)), 0.3)
    return ramp(1.3 * density - 0.15 - _screen(rng), 0.15)


def _lace(rng: Generator) -> Array:
    """Thin lines that enclose cells, as in prints that imitate crypts."""
    return ramp(rng.uniform(0.2, 0.4) - np.abs(_radiating(rng, rng.uniform(50, 130), rng.integers(10, 22))), 0.15)


PRINTS: dict[str, Callable[[Generator], Array]] = {
    "dots": _dots,
    "spokes": _spokes,
    "blotches": _blotches,
    "ring": _ring,
    "lace": _lace,
}
# Lace is kept out of all training, to show what happens with a kind of print that was never seen.
TRAINING_PRINTS = ("dots", "dots", "dots", "spokes", "spokes", "blotches", "ring")


@dataclass(frozen=True, eq=False)
class Lens:
    """`planes` are, over the print: the share of light that ink stops, the light that it gives back (in units of
    the iris's grey), and the zone that holds the print, gaps included.
    """

    planes: Array

    @classmethod
    def random(cls, rng: Generator, kinds: Sequence[str] = TRAINING_PRINTS) -> "Lens":
        stopped, returned, zone = np.zeros((3, _SIDE, _SIDE), np.float32)
        inner, outer = rng.uniform(0.42, 0.75), rng.uniform(0.98, 1.15)
        for layer in range(rng.integers(1, 4)):
            kind = str(rng.choice(kinds))
            start = 0.78 if kind == "ring" else inner + layer * rng.uniform(0, 0.2)
            jagged = _RADIUS - start + rng.uniform(0, 0.08) * _radiating(rng, rng.uniform(15, 120))
            band = ramp(jagged, rng.uniform(0.01, 0.15)) * ramp(outer - _RADIUS, 0.02)
            ink = PRINTS[kind](rng) * band * rng.uniform(0.45, 1)
            # Some pigments are dark in the near infrared, and others scatter more than the iris does.
            grey = rng.uniform(0.1, 0.65) if kind == "ring" or rng.random() < 0.6 else rng.uniform(1.3, 2)
            stopped, returned, zone = mix(stopped, 1, ink), mix(returned, grey, ink), np.maximum(zone, band)
        return cls(np.dstack([stopped, returned, zone]).astype(np.float32))

    def worn(self, eye: LabelledEye, rng: Generator) -> tuple[LabelledEye, Array]:
        """Return the eye behind this lens, which sits at any turn and a little off centre, and the print's zone."""
        centre = eye.iris.centre + rng.normal(0, 0.03 * eye.iris.radius, 2)
        to_print = rotation(rng.uniform(0, 360)) @ np.linalg.inv(eye.iris.stretch) * _PIXELS_A_RADIUS
        window = Window(eye.image.shape, np.column_stack([to_print, _SIDE / 2 - to_print @ centre]))
        planes = blur(self.planes, 0.4 * _PIXELS_A_RADIUS / eye.iris.radius)
        planes = blur(window.sample(planes, fill=0), eye.iris.radius * rng.uniform(0, 0.013))
        in_front = np.maximum(eye.probability(EYELASHES), eye.probability(REFLECTIONS))
        stopped, returned, zone = planes.transpose(2, 0, 1) * (eye.probability(EYEBALL) * (1 - in_front))
        iris = eye.image[eye.probability(IRIS) > 0.5]
        return eye.showing(eye.image * (1 - stopped) + returned * float(np.median(iris) if iris.size else 0)), zone
