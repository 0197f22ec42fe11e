"""Masking glints that the segmenter missed: one lamp leaves them at the same place on every eye."""

from dataclasses import replace

import cv2
import numpy as np

from iriskit.core.strip import Strip

_SMALL_RADIUS = 70  # pixels. In a larger iris a glint is wide enough for the segmenter to find.
_BRIGHT, _LEAST_CONTRAST = 4, 0.2  # times the pattern's mean contrast, and in log brightness
_HALO = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 9))


def without_glints(strip: Strip, iris_radius: float) -> Strip:
    """Return the strip of a small iris with every spot masked that is far brighter than its pattern."""
    if iris_radius >= _SMALL_RADIUS:
        return strip
    contrast = strip.contrast((31, 63))
    limit = max(_BRIGHT * float(np.abs(contrast).sum() / (strip.usable.sum() + 1)), _LEAST_CONTRAST)
    return replace(strip, usable=strip.usable * (cv2.dilate((contrast > limit).view(np.uint8), _HALO) == 0))
