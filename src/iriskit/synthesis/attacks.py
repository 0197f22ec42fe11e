"""Showing a picture of an eye to the camera: what paper and screens do to it, before any lens or sensor.

Each medium takes a picture from 0 to 1, on a grid `OVERSAMPLING` times finer than the sensor's, and returns the light
that it gives back. Dots near the sensor's own pitch then beat with it, which makes moire.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Ellipse, pixel_grid, rotation
from iriskit.support.arrays import Array
from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.lenses import TRAINING_PRINTS, Lens
from iriskit.synthesis.paint import blur, clouds, grain, mix, ramp

OVERSAMPLING = 2
Medium = Callable[[Array, Generator], Array]


def _axes(shape: tuple[int, ...], rng: Generator, pitch: float, degrees: float) -> tuple[Array, Array]:
    """Return coordinates in periods of `pitch` sensor pixels, on a sheet that is tilted and a little bent."""
    x, y = pixel_grid(shape)
    bend = rng.normal(0, 3e-5, 2).tolist()
    x, y = x * rng.uniform(0.93, 1.07) + bend[0] * y * y, y + bend[1] * x * x
    (cos, _), (sin, _) = (rotation(degrees) / (pitch * OVERSAMPLING)).tolist()
    return cos * x + sin * y, cos * y - sin * x


def _wave(periods: Array) -> Array:
    return np.asarray(np.cos(np.float32(2 * math.pi) * periods))


def _log_uniform(rng: Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def _inked(picture: Array, screen: Array, rng: Generator) -> Array:
    """Toner goes where the picture is darker than the screen, and scatters a little."""
    scatter = rng.uniform(0.01, 0.15) * clouds(rng, picture.shape, rng.uniform(1.5, 3))
    return ramp(picture - screen + scatter, 0.15)


def _laser(picture: Array, rng: Generator) -> Array:
    u, v = _axes(picture.shape, rng, _log_uniform(rng, 2.1, 7), rng.choice([45, 45, 0, 15, 75]) + rng.normal(0, 7))
    return _inked(picture, 0.5 + 0.23 * (_wave(u) + _wave(v)), rng)


def _line_screen(picture: Array, rng: Generator) -> Array:
    u, _ = _axes(picture.shape, rng, _log_uniform(rng, 2.3, 7), rng.uniform(0, 180))
    return _inked(picture, np.abs(2 * (u % 1) - 1), rng)


def _inkjet(picture: Array, rng: Generator) -> Array:
    """Scattered drops, in passes. Only black ink shows in the near infrared, so pale tones may be bare paper."""
    size = _log_uniform(rng, 0.55, 1.8) * OVERSAMPLING
    drops = clouds(rng, picture.shape, size)
    drops -= rng.uniform(0, 1) * blur(drops, size)  # error diffusion spreads them evenly
    passes = rng.choice([0, 0.04]) * _wave(_axes(picture.shape, rng, rng.uniform(4, 40), rng.choice([0, 90]))[0])
    return ramp(picture * rng.uniform(1, 1.3) + passes - ramp(drops / drops.std(), 3.6), 0.25)


def _photograph(picture: Array, rng: Generator) -> Array:
    """Continuous tone, but for the grain of the dye, which is strongest in the middle greys."""
    clumps = clouds(rng, picture.shape, _log_uniform(rng, 1.2, 4) * OVERSAMPLING)
    return np.asarray(picture + rng.uniform(0.05, 0.16) * np.sqrt(picture * (1.05 - picture)) * clumps)


def _panel(picture: Array, rng: Generator, staggered: bool) -> Array:
    """Cells that each show one level, with dark gaps between them and stripes of unequal brightness."""
    pitch = _log_uniform(rng, 1.9, 7)
    u, v = _axes(picture.shape, rng, pitch, rng.choice([0, 90]) + rng.normal(0, 5))
    if staggered:
        u = u + np.floor(v) / 2
    cells = tuple(max(round(side / pitch / OVERSAMPLING), 2) for side in picture.shape[::-1])
    if pitch < 4:  # a picture on coarser cells would be enlarged first
        coarse = cv2.resize(picture, cells, interpolation=cv2.INTER_AREA)
        picture = cv2.resize(coarse, picture.shape[::-1], interpolation=cv2.INTER_NEAREST)
    gaps = (1 - rng.uniform(0.25, 0.9) * ramp(_wave(u), 1.5)) * (1 - rng.uniform(0.25, 0.9) * ramp(_wave(v), 1.5))
    stripes = 1 + rng.uniform(0, 0.4) * _wave(2 * u + rng.random())
    lit = gaps * stripes
    return np.asarray(picture * lit / lit.mean())


def _lcd(picture: Array, rng: Generator) -> Array:
    return _panel(picture, rng, staggered=False)


def _oled(picture: Array, rng: Generator) -> Array:
    return _panel(picture, rng, staggered=True)


def _e_paper(picture: Array, rng: Generator) -> Array:
    """Sixteen greys, dithered on a square grid, over capsules of uneven size."""
    u, v = (np.floor(axis) for axis in _axes(picture.shape, rng, rng.uniform(1.2, 3), rng.normal(0, 5)))
    order = (2 * (u % 2) + 3 * (v % 2)) % 4 / 4
    capsules = 1 + rng.uniform(0.04, 0.12) * clouds(rng, picture.shape, rng.uniform(1, 2) * OVERSAMPLING)
    return np.asarray(np.floor(picture * 15 + order) / 15 * capsules)


def _on_paper(light: Array, rng: Generator) -> Array:
    """Paper spreads light sideways and has fibres. Its black is grey, and no printed glint outshines its white."""
    fibres = sum(rng.uniform(0, 0.03) * clouds(rng, light.shape, size * OVERSAMPLING) for size in (1.5, 4, 12))
    black = rng.uniform(0.04, 0.5)
    sparkle = rng.choice([0, 0.1, 0.5]) * (clouds(rng, light.shape, 1.5 * OVERSAMPLING) - 1.8).clip(0) * (1 - light)
    return np.asarray((black + (1 - black) * mix(light, blur(light, 5), np.float32(0.25)) + sparkle) * (1 + fibres))


def _cut_out(light: Array, pupil: Ellipse, rng: Generator) -> Array:
    """Cut a ragged hole, behind which a live pupil shows with its own glints."""
    reach = pupil.reach(*pixel_grid(light.shape)) / rng.uniform(0.7, 1.05)
    reach += rng.uniform(0, 0.06) * clouds(rng, light.shape, pupil.radius / 2)
    behind = np.full(light.shape, rng.uniform(0.01, 0.12), np.float32)
    for x, y in (pupil.centre + rng.normal(0, 0.3 * pupil.radius, (rng.integers(1, 4), 2))).astype(int).tolist():
        cv2.circle(behind, (x, y), round(pupil.radius * rng.uniform(0.06, 0.16)), (3,), -1)
    return mix(light + rng.uniform(0, 0.4) * np.exp(-(((reach - 1.03) / 0.04) ** 2)), behind, ramp(1 - reach, 0.03))


def _shown_on(medium: Medium, paper: bool, cut_out: bool = False) -> Callable[[LabelledEye, Generator], LabelledEye]:
    def present(eye: LabelledEye, rng: Generator) -> LabelledEye:
        picture = cv2.resize(eye.image, None, fx=OVERSAMPLING, fy=OVERSAMPLING).astype(np.float32)
        if rng.random() < 0.4:  # the forger sharpens the picture, to make up for what printing loses
            picture += rng.uniform(0.3, 1.5) * (picture - cv2.blur(picture, (int(rng.integers(7, 30)),) * 2))
        white = rng.uniform(min(1.1 * float(np.percentile(eye.image[::4, ::4], 95)), 254), 255)
        picture = (picture / white).clip(0, 1) ** rng.uniform(0.55, 1.3)
        # Pale inks, and several of them at once, leave fainter dots than one black does.
        light = mix(picture, medium(picture, rng), np.float32(rng.uniform(0.3, 1))).astype(np.float32)
        light = _on_paper(light, rng) if paper else light + rng.uniform(0.02, 0.3)
        level = float(light.mean())
        if cut_out:
            light = _cut_out(light, eye.pupil.transformed(np.eye(2, 3) * OVERSAMPLING), rng)
        sensed = cv2.resize(blur(light, rng.uniform(0.3, 0.75) * OVERSAMPLING), eye.image.shape[::-1])
        return eye.showing(sensed * (rng.uniform(0.8, 1.25) * max(float(eye.image.mean()), 60) / level))

    return present


def _in_lens(*prints: str) -> Callable[[LabelledEye, Generator], LabelledEye]:
    def present(eye: LabelledEye, rng: Generator) -> LabelledEye:
        """Many pigments are nearly clear in the near infrared."""
        worn = Lens.random(rng, prints).worn(eye, rng)[0]
        return eye.showing(mix(eye.image, worn.image, np.float32(rng.uniform(0.35, 1))))

    return present


@dataclass(frozen=True)
class Species:
    """One way to attack. `share` is its weight in training; those without any show what an unseen way achieves."""

    kind: str
    present: Callable[[LabelledEye, Generator], LabelledEye]
    share: float


SPECIES = {
    "laser": Species("print", _shown_on(_laser, paper=True), 2.5),
    "inkjet": Species("print", _shown_on(_inkjet, paper=True), 3),
    "photograph": Species("print", _shown_on(_photograph, paper=True), 1),
    "cut-out": Species("print", _shown_on(_laser, paper=True, cut_out=True), 1),
    "line-screen": Species("print", _shown_on(_line_screen, paper=True), 0),
    "lcd": Species("screen", _shown_on(_lcd, paper=False), 1.3),
    "oled": Species("screen", _shown_on(_oled, paper=False), 0.7),
    "e-paper": Species("screen", _shown_on(_e_paper, paper=False), 0),
    "lens": Species("lens", _in_lens(*TRAINING_PRINTS), 8),
    "lace-lens": Species("lens", _in_lens("lace"), 0),
}


def photographed(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """Give an eye or an attack any camera's tone, blur and noise, so that none of these tells them apart."""
    image = blur(eye.image.astype(np.float32), rng.uniform(0, 1) if rng.random() < 0.5 else 0)
    glints = image > 250
    image = 255 * (image / 255) ** math.exp(rng.normal(0, 0.2))
    if rng.random() < 0.5:
        level = float(image.mean())
        image = (image - level) * rng.uniform(0.3, 1.4) + level * rng.uniform(0.5, 1.3) + rng.uniform(0, 50)
    if rng.random() < 0.6:  # a real glint is far past white, so it stays white
        image[glints] = 255
    if rng.random() < 0.3:
        image *= 1 + rng.uniform(0, 0.15) * clouds(rng, image.shape, rng.uniform(60, 200))
    noise = blur(grain(rng, image.shape), rng.uniform(0.3, 0.8) if rng.random() < 0.4 else 0)
    return eye.showing(image + noise * (rng.uniform(0, 2.2) ** 2 / noise.std()))
