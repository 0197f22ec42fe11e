"""What poor cameras do to an eye, as seeded transforms like those of `conditions`."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Ellipse, pixel_grid
from iriskit.synthesis import conditions
from iriskit.synthesis.labelled import EYEBALL, EYELASHES, IRIS, REFLECTIONS, LabelledEye
from iriskit.synthesis.paint import blur, clouds, grain, mix, ramp


def poor_camera(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """A small, soft, dark, flat and noisy picture, with an iris radius of 38 to 64 pixels."""
    eye = eye.scaled_to(min(rng.uniform(38, 64), eye.iris.radius))
    image = blur(eye.image.astype(np.float32), rng.uniform(0, 1))
    image = (image - image.mean()) * rng.uniform(0.35, 1) + image.mean() * rng.uniform(0.4, 1)
    return processed(eye.showing(image + rng.uniform(0.5, 3.5) * grain(rng, image.shape)), rng, most_jpeg=0.1)


def any_camera(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """The range of sizes, focus, gain, noise, sharpening and compression that working cameras have."""
    if rng.random() < 0.3:
        eye = eye.scaled_to(min(rng.uniform(45, 90), eye.iris.radius))
    image = blur(eye.image.astype(np.float32), rng.uniform(0, 1.2) if rng.random() < 0.6 else 0)
    image = image * rng.uniform(0.5, 1.3) + rng.uniform(0, 3) * grain(rng, image.shape)
    return processed(eye.showing(image), rng, most_jpeg=0.6)


def small_and_sharp(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """A good photograph, reduced to an iris radius of 38 to 60 pixels: its detail and grain reach every pixel."""
    eye = eye.scaled_to(min(rng.uniform(38, 60), eye.iris.radius))
    image = eye.image.astype(np.float32)
    image += rng.uniform(0, 2) * (image - blur(image, 0.8)) + rng.uniform(1, 5) * grain(rng, image.shape)
    return eye.showing(image)


def shiny_skin(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """Pores, fine creases and specks of light, over the lids."""
    shape, radius = eye.image.shape, eye.iris.radius
    squeezed = shape[0], shape[1] // int(rng.integers(1, 4))
    relief = cv2.resize(clouds(rng, squeezed, radius * rng.uniform(0.015, 0.04)), shape[::-1])
    specks = (relief - rng.uniform(0.8, 1.8)).clip(0) * clouds(rng, shape, 0.5 * radius).clip(0)
    skin = 1 - eye.probability(EYEBALL)
    return eye.showing(eye.image * (1 + skin * (rng.uniform(0, 0.07) * relief + rng.uniform(0, 0.8) * specks)))


def processed(eye: LabelledEye, rng: Generator, most_jpeg: float) -> LabelledEye:
    """What a camera's firmware sometimes does: sharpening, and JPEG of up to that strength."""
    if rng.random() < 0.25:
        image = eye.image.astype(np.float32)
        eye = eye.showing(image + rng.uniform(0, 1.5) * (image - blur(image, rng.uniform(1, 2))))
    return conditions.jpeg_blocks(eye, rng.uniform(-0.2, most_jpeg), rng) if rng.random() < 0.3 else eye


def vivid(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """A pale iris, or a camera that sharpens hard: the pattern, and any grain, stand out several times as strongly."""
    image, iris, radius = eye.image.astype(np.float32), eye.probability(IRIS), eye.iris.radius
    clear = iris * (1 - np.maximum(eye.probability(EYELASHES), eye.probability(REFLECTIONS)))
    levels, scale = np.log(image + 8), radius * 10 ** rng.uniform(-1.8, -0.8)
    detail = (levels - blur(levels * clear, scale) / (blur(clear, scale) + 1e-3)) * clear
    strength = np.median(np.abs(detail[clear >= clear.max() / 2])) + 2e-3
    wanted = rng.uniform(0.02, 0.11) * (1 + rng.uniform(0, 0.5) * clouds(rng, image.shape, 0.4 * radius)).clip(0)
    return eye.showing(np.exp(levels + (detail / strength).clip(-7, 5) * (wanted - strength).clip(0)) - 8)


def visible_light(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """A brown iris in daylight: nearly as dark as its pupil, flat, and with the room mirrored in the cornea."""
    image, iris, radius = eye.image.astype(np.float32), eye.probability(IRIS), eye.iris.radius
    if not (iris > 0.5).any():
        return eye
    level, opening = float(np.median(image[iris > 0.5])), eye.probability(EYEBALL)
    cornea = blur(opening * eye.iris.disc(image.shape), 0.03 * radius) * (1 - eye.probability(REFLECTIONS))
    pupil = eye.pupil.disc(image.shape, 0.04 * radius)
    pigmented = level * (1 - 0.65 * strength) * (1 - rng.uniform(0.15, 0.5) * pupil)
    pigmented += (image - level) * (1 - pupil) * (1 - 0.75 * strength) ** 2
    x, y = (eye.iris.centre + rng.normal(0, 0.3 * radius, 2)).tolist()
    window = Ellipse(x, y, *(radius * rng.uniform(0.1, 0.5, 2)).tolist()).disc(image.shape, 0.1 * radius)
    room = ramp(clouds(rng, image.shape, 0.12 * radius), 1) * window * level * rng.uniform(0, 0.8)
    image = mix(image, pigmented + room, cornea * (1 - 0.5 * eye.probability(EYELASHES)))
    return eye.showing(image + rng.uniform(1, 3) * grain(rng, image.shape))


def ring_of_lamps(eye: LabelledEye, rng: Generator, softest: float = 0.025) -> LabelledEye:
    """An arc of small glints with halos and flares, as the lamps round a headset's lens leave on a soft picture."""
    radius, lamps = eye.iris.radius, np.zeros((2, *eye.image.shape), np.float32)
    angles = rng.uniform(0, 7) + rng.uniform(0.25, 0.6) * np.arange(rng.integers(4, 17))
    rays = np.column_stack([np.cos(angles), np.sin(angles)])
    places = eye.iris.centre + radius * (rng.normal(0, 0.2, 2) + rays * rng.uniform(0.4, 1, 2))
    flare = radius * rng.uniform(0.05, 0.5) * (rays if rng.random() < 0.5 else np.array([0, 1]))
    for place, end in zip(places.astype(int).tolist(), (places + flare).astype(int).tolist(), strict=True):
        cv2.circle(lamps[0], place, round(radius * rng.uniform(0.01, 0.035)), (rng.uniform(0.3, 1),), -1)
        cv2.line(lamps[1], place, end, (rng.uniform(0, 1),))
    glints = blur(lamps[0], 0.008 * radius) + blur(lamps[0], 0.04 * radius) * rng.uniform(0, 0.6)
    light = 400 * glints + rng.uniform(0, 70) * blur(lamps[1], 0.012 * radius)
    image = blur(eye.image.astype(np.float32), radius * rng.uniform(0, softest)) + light
    return eye.showing(image).covered(REFLECTIONS, light > rng.uniform(80, 250))


def stray_glints(eye: LabelledEye, rng: Generator) -> LabelledEye:
    """Lights in the room, mirrored anywhere on the cornea. Many are soft, and well short of white."""
    radius, light = eye.iris.radius, np.zeros(eye.image.shape, np.float32)
    for x, y in (eye.iris.centre + radius * rng.uniform(-0.85, 0.85, (rng.integers(1, 14), 2))).tolist():
        size = radius * rng.uniform(0.03, 0.12)
        cv2.ellipse(light, ((x, y), (size, size * rng.uniform(0.6, 1)), rng.uniform(0, 180)), (1,), -1)
    light = blur(light, radius * rng.uniform(0.005, 0.025))
    level = float(eye.image.mean()) * rng.uniform(0.4, 2)
    return eye.showing(eye.image + level * light).covered(REFLECTIONS, light > 0.12)


def bands(eye: LabelledEye, levels: float, period: float, degrees: float, phase: float = 0) -> LabelledEye:
    """Straight bands, as a flickering lamp leaves under a rolling shutter. `levels` is their amplitude."""
    x, y = pixel_grid(eye.image.shape)
    across = x * math.cos(math.radians(degrees)) + y * math.sin(math.radians(degrees))
    return eye.showing(eye.image + levels * np.sin(2 * math.pi * across / period + phase))


def fixed_noise(eye: LabelledEye, levels: float, period: tuple[int, int], rng: Generator) -> LabelledEye:
    """A sensor's own offsets, of deviation `levels`, which repeat after `period` rows and columns."""
    y, x = np.ogrid[: len(eye.image), : eye.image.shape[1]]
    return eye.showing(eye.image + levels * grain(rng, period)[y % period[0], x % period[1]])
