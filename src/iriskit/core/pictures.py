"""RGB pictures of what each stage saw."""

from collections.abc import Sequence

import cv2
import numpy as np

from iriskit.core.geometry import Window
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip, local_mean
from iriskit.core.template import Template
from iriskit.support.arrays import Array, Pixels

CLASS_COLOURS = {
    "eyeball": (86, 180, 233),
    "iris": (0, 200, 130),
    "pupil": (150, 100, 255),
    "eyelashes": (255, 110, 40),
    "reflections": (255, 235, 60),
}
HIDDEN_COLOUR = (70, 110, 170)
AGREEING_COLOUR, DIFFERING_COLOUR, MASKED_COLOUR = (45, 212, 191), (251, 113, 60), (24, 32, 48)
_CLEAR_AGREEMENT = 0.5  # three bits in four


def tinted(image: Array, layers: Sequence[tuple[Array, tuple[int, int, int]]], opacity: float = 0.35) -> Pixels:
    """Colour a grey image under each mask; a later mask wins."""
    picture = np.dstack([image.astype(np.uint8)] * 3)
    for mask, colour in layers:
        picture[mask] = image[mask, None] * (1 - opacity) + np.array(colour) * opacity
    return picture


def overlay(image: Pixels, found: Segmentation) -> Pixels:
    """Show the classes and both boundaries over an image."""
    picture = tinted(image, [(getattr(found, name), colour) for name, colour in CLASS_COLOURS.items()])
    thickness = max(1, round(found.iris_boundary.radius / 100))
    for e in (found.pupil_boundary, found.iris_boundary):
        cv2.ellipse(picture, ((e.x, e.y), (2 * e.a, 2 * e.b), e.angle), (255, 255, 255), thickness, cv2.LINE_AA)
    return picture


def strip_picture(strip: Strip) -> Pixels:
    usable = strip.usable > 0.5
    low, high = np.percentile(strip.pixels[usable] if usable.any() else strip.pixels, (1, 99))
    levels = np.clip((strip.pixels - low) * 255 / (high - low + 1), 0, 255)
    return tinted(levels, [(~usable, HIDDEN_COLOUR)], 0.75)


def code_picture(template: Template) -> Pixels:
    return tinted(template.bits * np.uint8(255), [(~template.mask, HIDDEN_COLOUR)], 1.0)


def agreement(a: Template, b: Template, rotation: float) -> Array:
    """Return 1 where two codes agree, -1 where they differ and 0 where either is masked, on the first one's grid."""
    first, second = (2 * template.bits.astype(np.int8) - template.mask for template in (a, b))
    return np.asarray(first * np.roll(second, -round(rotation * a.scheme.columns / 360), axis=1))


def agreement_picture(votes: Array) -> Pixels:
    return np.array([DIFFERING_COLOUR, MASKED_COLOUR, AGREEING_COLOUR], np.uint8).take(votes + 1, axis=0)


def agreement_overlay(image: Pixels, found: Segmentation, votes: Array, rotation: float = 0) -> Pixels:
    """Tint the iris by how well the codes agree at each angle. `rotation` is for the second eye of a pair."""
    by_angle, counted = (
        local_mean(v.sum(axis=0, keepdims=True).astype(np.float32), (1, 9))[0] for v in (votes, abs(votes))
    )
    strength = np.clip(by_angle / np.maximum(counted, 1) / _CLEAR_AGREEMENT, 0, 1)[:, None]
    colours = strength * AGREEING_COLOUR + (1 - strength) * DIFFERING_COLOUR
    y, x = np.nonzero(found.usable)
    turns = (
        np.arctan2(y - found.pupil_boundary.y, x - found.pupil_boundary.x)
        - np.radians(rotation + found.roll.correction)
    ) / (2 * np.pi)
    columns, picture = np.floor(turns * len(colours)).astype(int) % len(colours), tinted(image, [])
    opacity = 0.5 * (counted[columns, None] >= 1)
    picture[y, x] = picture[y, x] * (1 - opacity) + colours[columns] * opacity
    return picture


def thumbnail(picture: Array, width: int = 320) -> Array:
    """Scale a picture to a width, keeping its proportions within reason."""
    height = min(max(round(picture.shape[0] * width / picture.shape[1]), 1), 2 * width)
    return Window.whole(picture.shape, (height, width)).view(picture)


def stages(image: Pixels, found: Segmentation, strip: Strip, template: Template, title: str) -> Pixels:
    """Stack one eye's title, overlay, strip and code."""
    width = strip.pixels.shape[1]
    caption = np.full((34, width, 3), 255, np.uint8)
    cv2.putText(caption, title, (2, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (30, 30, 30), 1, cv2.LINE_AA)
    code = cv2.resize(code_picture(template), (width, 96), interpolation=cv2.INTER_NEAREST)
    panels = caption, thumbnail(overlay(image, found), width), strip_picture(strip), code
    return np.vstack([np.pad(panel, ((0, 6), (6, 6), (0, 0)), constant_values=255) for panel in panels])
