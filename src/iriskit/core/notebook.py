"""The pictures that results show of themselves in a notebook, as PNG files."""

import math

import cv2
import numpy as np

from iriskit.core.pictures import AGREEING_COLOUR, DIFFERING_COLOUR, code_picture, overlay, strip_picture, thumbnail
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import STRIP_SHAPE, Strip
from iriskit.core.template import Template
from iriskit.support.arrays import Array

_WIDTH = STRIP_SHAPE[1]
_DECADES = 12  # of false match rate; past them a figure would only mislead
_INK, _PAPER, _TRACK = (30, 30, 30), 255, (225, 225, 225)


def segmentation_png(found: Segmentation) -> bytes:
    """A segmentation does not keep its image, so the classes lie on plain grey."""
    return _png(thumbnail(overlay(np.full(found.shape, 70, np.uint8), found), _WIDTH))


def strip_png(strip: Strip) -> bytes:
    return _png(strip_picture(strip))


def template_png(template: Template) -> bytes:
    rows, columns = template.scheme.shape
    scale = max(_WIDTH // columns, 1)
    return _png(
        code_picture(template).repeat(max(min(scale, 256 // rows), 64 // rows, 1), axis=0).repeat(scale, axis=1)
    )


def comparison_png(match: bool, fmr: float, caption: str) -> bytes:
    """A bar that grows as the false match rate falls, on a logarithmic scale."""
    picture, left, length = np.full((100, _WIDTH, 3), _PAPER, np.uint8), 24, _WIDTH - 56

    def place(decades: float) -> int:
        return left + round(length * decades / _DECADES)

    def write(text: str, x: int, y: int) -> None:
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA)

    write(caption, left, 22)
    picture[34:54, left : place(_DECADES)] = _TRACK
    reached = place(-math.log10(max(fmr, 10.0**-_DECADES)))
    picture[34:54, left : max(reached, left + 3)] = AGREEING_COLOUR if match else DIFFERING_COLOUR
    for decade in range(0, _DECADES + 1, 3):
        picture[54:59, place(decade)] = _INK
        write(f"1e-{decade}" if decade else "1", place(decade) - (18 if decade else 4), 73)
    write("chance that two different eyes are this close", left, 93)
    return _png(picture)


def _png(picture: Array) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
