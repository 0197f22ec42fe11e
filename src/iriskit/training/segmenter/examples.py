"""Random training examples for each kind of network."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Ellipse, Window, pixel_grid, rotation
from iriskit.segmentation import compact
from iriskit.segmentation.external import card_input
from iriskit.support.arrays import Array, Pixels
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.decoys import DECOYS, render_decoy
from iriskit.synthesis.labelled import LabelledEye, as_pixels
from iriskit.synthesis.paint import blur, clouds, grain

Example = dict[str, Array]

_CONDITION_RATES = (
    (conditions.dilation, 0.12),
    (conditions.faint_pupil, 0.07),
    (conditions.lashes, 0.15),
    (conditions.glare, 0.1),
    (conditions.masked, 0.05),
    (conditions.defocus, 0.15),
)
_WIDE_CROP = (208, 384)  # a little more than `compact.EYE_CROP`
_NOWHERE = Ellipse(-1e3, -1e3, 10, 10)


@dataclass(frozen=True)
class Examples:
    """Draws from groups of eyes. A group's share grows as the root of its size, so small sets count too."""

    groups: list[list[LabelledEye]]
    batch_size: int

    def for_locator(self, rng: Generator) -> Example:
        shape = ((128, 160), (128, 160), (144, 144))[rng.integers(3)]
        return _stacked([self._locator_example(rng, shape) for _ in range(self.batch_size)])

    def for_labeller(self, rng: Generator) -> Example:
        wide = rng.random() < 0.25
        shape, count = (_WIDE_CROP, self.batch_size // 2) if wide else (compact.IRIS_CROP, self.batch_size)
        return _stacked([self._labeller_example(rng, shape) for _ in range(count)])

    def for_whole_frames(self, rng: Generator, shape: tuple[int, int]) -> Example:
        return _stacked([self._frame_example(rng, shape) for _ in range(self.batch_size)])

    def _locator_example(self, rng: Generator, shape: tuple[int, int]) -> Example:
        eye = self._pick(rng)
        radius = math.exp(rng.triangular(math.log(5), math.log(35), math.log(100)))
        step = _distortion(rng) * eye.iris.radius / radius
        room = np.maximum(np.array(shape[::-1]) / 2 - 0.5 * radius, 15)
        window = Window.around(eye.iris.centre + step @ (room * rng.uniform(-1, 1, 2)), step, shape)
        seen, inside = _seen(eye, window, rng, decoy_rate=0.2)
        if rng.random() < 0.3:  # pasted on a plain background
            seen, inside = (
                seen.showing(np.where(inside, seen.image, rng.uniform(0, 255))),
                np.ones_like(inside),
            )
        image = compact.locator_input(seen.image, inside)
        return {
            "image": image[None].astype(np.float16),
            "circle": np.array([*seen.iris.centre, seen.iris.radius], np.float32),
        }

    def _labeller_example(self, rng: Generator, shape: tuple[int, int]) -> Example:
        eye = self._pick(rng)
        error = 0.06 if rng.random() < 0.8 else 0.14  # the locator's, in iris radii
        step = _distortion(rng) * eye.iris.radius / compact.CROP_RADIUS * math.exp(rng.normal(0, error))
        window = Window.around(eye.iris.centre + rng.normal(0, error * eye.iris.radius, 2), step, shape)
        seen, inside = _seen(eye, window, rng, decoy_rate=0.07)
        return _with_labels(compact.labeller_input(seen.image, inside)[None], seen, inside)

    def _frame_example(self, rng: Generator, shape: tuple[int, int]) -> Example:
        eye = self._pick(rng)
        size = np.array(eye.image.shape[::-1])
        step = _distortion(rng) * (size / shape[::-1]) * math.exp(rng.normal(0, 0.15))
        seen, inside = _seen(eye, Window.around(size * rng.normal(0.5, 0.05, 2), step, shape), rng, decoy_rate=0.02)
        return _with_labels(card_input(seen.image * inside), seen, inside)

    def _pick(self, rng: Generator) -> LabelledEye:
        shares = np.sqrt([len(group) for group in self.groups])
        group = self.groups[rng.choice(len(shares), p=shares / shares.sum())]
        return group[rng.integers(len(group))]


def _distortion(rng: Generator) -> Array:
    """Return a random turn and mirroring, sometimes with the foreshortening of a sideways gaze."""
    turn = rotation(rng.normal(0, 6 if rng.random() < 0.85 else 25)) * (rng.choice([-1, 1]), 1)
    if rng.random() < 0.15:
        axes, squeeze = rotation(rng.uniform(0, 180)), math.sqrt(rng.uniform(0.82, 1))
        turn = turn @ (axes * (squeeze, 1 / squeeze)) @ axes.T
    return np.asarray(turn)


def _seen(eye: LabelledEye, window: Window, rng: Generator, decoy_rate: float) -> tuple[LabelledEye, Array]:
    """Return what a poor camera sees through a window, and which pixels are inside its frame."""
    inside = window.inside(eye.image.shape)
    if rng.random() < decoy_rate:
        eye = _decoy(eye, window, rng)
    else:
        eye = eye.through(window)
        for condition, rate in _CONDITION_RATES:
            if rng.random() < rate:
                eye = condition(eye, rng.random(), rng)
        if rng.random() < 0.15:
            eye = cameras.stray_glints(eye, rng)
        if rng.random() < 0.2:  # the frame ends near the iris, or cuts it
            x, y = pixel_grid(window.shape)
            left, top, right, bottom = eye.iris.radius * rng.permutation(
                [rng.uniform(0.45, 1.3), *rng.uniform(0.85, 1.5, 3)]
            )
            inside &= (x > eye.iris.x - left) & (x < eye.iris.x + right)
            inside &= (y > eye.iris.y - top) & (y < eye.iris.y + bottom)
    eye = replace(eye, image=_photographed(eye.image, rng))
    return conditions.jpeg_blocks(eye, 0.8 * rng.random(), rng) if rng.random() < 0.06 else eye, inside


def _decoy(eye: LabelledEye, window: Window, rng: Generator) -> LabelledEye:
    """Return a view with no iris: the eye shut, the skin away from it, or a picture of something else."""
    kind = rng.random()
    if kind < 0.3:
        image = as_pixels(conditions.shut(eye.through(window)))
    else:
        skin = (
            eye.image[: max(int(eye.iris.y - eye.iris.radius), 0)]
            if kind < 0.45
            else eye.image[int(eye.iris.y + eye.iris.radius) :]
        )
        if kind < 0.55 and len(skin) > 40:
            left = rng.integers(max(skin.shape[1] - len(skin), 1))
            part = skin[:, left : left + 2 * len(skin)]
            image = Window.whole(part.shape, window.shape).view(part)
        else:
            image = render_decoy(str(rng.choice([*DECOYS, "discs", "clutter"])), rng, window.shape)
    labels = np.zeros((*window.shape, 4), np.uint8)
    labels[..., 2:] = 255  # lashes and reflections may be there, unlabelled
    return LabelledEye(image, labels, _NOWHERE, _NOWHERE)


def _photographed(pixels: Pixels, rng: Generator) -> Pixels:
    if rng.random() < 0.25:
        return pixels
    image: Array = cv2.LUT(pixels, 255 * np.linspace(0, 1, 256, dtype=np.float32) ** math.exp(rng.normal(0, 0.25)))
    if rng.random() < 0.4:
        image *= 1 + rng.uniform(0, 0.2) * clouds(rng, image.shape, rng.uniform(40, 150))
    if rng.random() < 0.15:  # a camera that sharpens
        image += rng.uniform(0, 2) * (image - blur(image, rng.uniform(1, 3)))
    exposure = rng.random()
    if exposure < 0.55:
        pivot = float(image.mean()) if rng.random() < 0.7 else 128
        image = (image - pivot) * rng.uniform(0.4, 1.6) + pivot + rng.uniform(-55, 55)
    elif exposure < 0.75:
        image *= 2 ** rng.uniform(-3.2, 0) if rng.random() < 0.5 else rng.uniform(1, 2.2)
    if rng.random() < 0.4:
        image += rng.uniform(0, 0.12) * float(image.std()) * grain(rng, image.shape)
    return as_pixels(image)


def _with_labels(image: Array, eye: LabelledEye, inside: Array) -> Example:
    discs = [
        [*ellipse.centre, *np.linalg.inv(ellipse.stretch).ravel(), ellipse.radius] for ellipse in (eye.iris, eye.pupil)
    ]
    return {
        "image": image.astype(np.float16),
        "labels": eye.labels,
        "inside": inside,
        "discs": np.array(discs, np.float32),
        "lashes_cut_out": np.array(eye.lashes_cut_out),
    }


def _stacked(examples: list[Example]) -> Example:
    return {name: np.stack([example[name] for example in examples]) for name in examples[0]}
