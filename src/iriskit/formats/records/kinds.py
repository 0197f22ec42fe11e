"""The four kinds of image that a 2011 record can hold."""

import math

import cv2
import numpy as np

from iriskit.core.geometry import Window
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Pixels

_LIDS, _SCLERA = 128, 200
_BINOMIAL = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
_VGA = (480, 640)
# Half the size of a cropped image, in iris radii: margins of 0.2 above and below, and 0.6 at the sides.
_HALF_CROP = (1.2, 1.6)


def window_for(kind: str, found: Segmentation) -> Window:
    """Return the part of the frame to store. Pixels are copied as they are, unless the iris is too large for VGA."""
    iris = found.iris_boundary
    if kind == "uncropped" or (kind == "vga" and found.shape == _VGA):
        return Window.whole(found.shape, found.shape)
    height, width = (2 * math.ceil(half * iris.radius) for half in _HALF_CROP)
    centre = np.floor(iris.centre) + 0.5
    if kind == "vga":
        return Window.around(centre, max(1.0, width / _VGA[1]), _VGA)
    return Window.around(centre, 1.0, (height, width))


def stored_pixels(kind: str, image: Pixels, found: Segmentation, window: Window) -> Pixels:
    """Return the image of a kind. What lies beyond the source's frame is black."""
    pixels = window.view(image) * window.inside(image.shape)
    if kind != "masked":
        return np.asarray(pixels)
    disc = found.iris_boundary.transformed(window.from_image).disc(window.shape) > 0.5
    opening = window.sample((found.eyeball | found.iris | found.pupil).view(np.uint8), fill=0, nearest=True) > 0
    parts = (opening.astype(np.uint8) + (opening & disc)).astype(np.uint8)
    painted = np.where(opening, np.where(disc, pixels, _SCLERA), _LIDS).astype(np.uint8)
    # Soft borders cost a codec fewer bytes.
    border = cv2.morphologyEx(parts, cv2.MORPH_GRADIENT, np.ones((7, 7), np.uint8)) > 0
    return np.where(border, cv2.sepFilter2D(painted, -1, _BINOMIAL, _BINOMIAL), painted).astype(np.uint8)
