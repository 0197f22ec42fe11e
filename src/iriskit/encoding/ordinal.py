"""Ordinal measures (Sun, Wang and Tan, 2014): each bit says which of some neighbouring lobes is brighter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from iriskit.arrays import Array, Mask
from iriskit.normalization import STRIP_SHAPE, Strip

STRIP = (32, 512)
COLUMNS = 256
# A unit is one filter on one region: 4 rings by a quarter turn, 256 bits.
UNIT_ROWS, UNIT_COLUMNS = 4, 64
_ROW_STEP = 2  # strip rows between a unit's rings
_MARGIN = 24


@dataclass(frozen=True)
class LobeFilter:
    """Two or three Gaussian lobes in a line, with weights that sum to zero.

    `scale` (their deviation) and `distance` (between them) are in strip pixels; `orientation` is in degrees,
    0 along the angle.
    """

    lobes: int
    scale: float
    distance: float
    orientation: float

    def terms(self) -> list[tuple[int, int, int]]:
        """Return each lobe's weight and offset in rows and columns."""
        turn = math.radians(self.orientation)
        # A row of the strip is twice as deep as a column is wide.
        down, along = round(self.distance * math.sin(turn) / 2), round(self.distance * math.cos(turn))
        if self.lobes == 3:
            return [(2, 0, 0), (-1, down, along), (-1, -down, -along)]
        return [(1, down // 2, along // 2), (-1, down // 2 - down, along // 2 - along)]


class Lobes:
    """A strip, smoothed once for each scale; a filter is then only a sum of shifted copies."""

    def __init__(self, strip: Strip) -> None:
        strip = strip.resized(STRIP)
        self._enhanced = _padded(enhanced(strip))
        self._clear = _padded(strip.usable) > 0.7
        self._smoothed: dict[float, Array] = {}

    def respond(self, lobe_filter: LobeFilter, rows: slice) -> tuple[Array, Mask]:
        """Return a filter's response on some rows, and where all of its lobes lie on usable iris."""
        scale = lobe_filter.scale
        if scale not in self._smoothed:
            self._smoothed[scale] = cv2.GaussianBlur(self._enhanced, (0, 0), sigmaX=scale, sigmaY=scale / 2)
        response: Any = 0
        clear: Any = True
        for weight, down, along in lobe_filter.terms():
            top, left = _MARGIN + down, _MARGIN + along
            at = np.s_[top + rows.start : top + rows.stop : rows.step, left : left + STRIP[1] : STRIP[1] // COLUMNS]
            response, clear = response + weight * self._smoothed[scale][at], clear & self._clear[at]
        return response, clear


class Ordinal:
    """Each of `units` holds a `LobeFilter`'s fields, and the `row`, `column` and integer `weight` of its region.

    A unit's whole band is stored, so that rotation stays a shift. The mask keeps only its region.
    """

    def __init__(self, units: Sequence[dict[str, Any]], masks: bool = True) -> None:
        self.columns, self._masks = COLUMNS, masks
        self.row_weights = bytes(unit["weight"] for unit in units for _ in range(UNIT_ROWS))
        self._bands = [
            (
                LobeFilter(unit["lobes"], unit["scale"], unit["distance"], unit["orientation"]),
                band(unit["row"]),
            )
            for unit in units
        ]
        self._regions = np.array([region(unit["column"]) for unit in units]).repeat(UNIT_ROWS, axis=0)

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        lobes = Lobes(strip if self._masks else Strip(strip.pixels, np.ones(STRIP_SHAPE, np.float32), strip.width))
        responses, clear = map(np.concatenate, zip(*(lobes.respond(*band) for band in self._bands), strict=True))
        return responses > 0, clear & self._regions & (np.abs(responses) > 1e-3)


def band(row: int) -> slice:
    return slice(row, row + UNIT_ROWS * _ROW_STEP, _ROW_STEP)


def region(column: int) -> Mask:
    return np.asarray((np.arange(COLUMNS) - column) % COLUMNS < UNIT_COLUMNS)


def enhanced(strip: Strip) -> Array:
    """The paper's intensity transformation: against the local level, bright grows brighter and dark darker."""
    # Levelling along the angle alone also removes rings, which every iris shares.
    contrast = strip.contrast((1, 31))
    return np.asarray(np.tanh(contrast * (0.4 * strip.usable.sum() / (np.abs(contrast).sum() + 1))))


def _padded(values: Array) -> Array:
    wrapped = cv2.copyMakeBorder(values, 0, 0, _MARGIN, _MARGIN, cv2.BORDER_WRAP)
    return cv2.copyMakeBorder(wrapped, _MARGIN, _MARGIN, 0, 0, cv2.BORDER_REPLICATE)
