"""RGB pictures of what each stage saw."""

from collections.abc import Sequence

import cv2
import numpy as np

from iriskit.arrays import Array, Pixels
from iriskit.geometry import Window
from iriskit.normalization import Strip
from iriskit.segmentation.result import Segmentation
from iriskit.template import Template

CLASS_COLOURS = {
    "eyeball": (86, 180, 233),
    "iris": (0, 200, 130),
    "pupil": (150, 100, 255),
    "eyelashes": (255, 110, 40),
    "reflections": (255, 235, 60),
}
HIDDEN_COLOUR = (70, 110, 170)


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
