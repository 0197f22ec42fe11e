"""Cutting a frame of two eyes into one picture for each."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from iriskit.api.image_formats import EyeImage
from iriskit.core.geometry import Window, rotation
from iriskit.core.segmentation import Segmentation
from iriskit.segmentation.roll import seen_through
from iriskit.support.errors import MultipleEyesError

_HALF_FRAME = np.array([3.2, 2.4])  # iris radii, as in a one-eye camera's frame


def split_eyes(image: EyeImage, found: Sequence[Segmentation]) -> list[EyeImage]:
    """Return a picture for each eye, the person's left first. A frame of one eye stays as it is."""
    if len(found) > 2:
        raise MultipleEyesError("more than two eyes are in the frame; show one person, and no collage")
    if len(found) == 1:
        return [replace(image, segmentation=found[0])]
    # The person's left eye lies further along the eyes' own x axis, even in a frame that is upside down.
    along = sum(rotation(each.roll.correction)[:, 0] for each in found)
    left, right = sorted(found, key=lambda each: -float(each.iris_boundary.centre @ along))
    apart = left.iris_boundary.centre - right.iris_boundary.centre
    side_by_side = float(apart @ along) > math.hypot(*apart)  # `along` is up to 2 long, so within 60 degrees
    return [
        _cut(replace(image, eye=side if side_by_side else None), own, other)
        for side, own, other in (("left", left, right), ("right", right, left))
    ]


def _cut(image: EyeImage, own: Segmentation, other: Segmentation) -> EyeImage:
    iris, size = own.iris_boundary, np.array(image.pixels.shape[::-1])
    half = iris.radius * (_HALF_FRAME if abs(own.roll.correction) < 30 else _HALF_FRAME.max())
    low, high = np.maximum(iris.centre - half, 0), np.minimum(iris.centre + half, size)
    apart = other.iris_boundary.centre - iris.centre
    axis = int(np.abs(apart).argmax())
    middle = iris.centre[axis] + apart[axis] / 2
    if apart[axis] > 0:
        high[axis] = min(high[axis], middle)
    else:
        low[axis] = max(low[axis], middle)
    (left, top), (right, bottom) = low.astype(int).tolist(), high.astype(int).tolist()
    window = Window((bottom - top, right - left), np.array([[1.0, 0, left], [0, 1, top]]))
    moved = replace(seen_through(window, own), roll=own.roll)
    return replace(image, pixels=image.pixels[top:bottom, left:right].copy(), segmentation=moved)
