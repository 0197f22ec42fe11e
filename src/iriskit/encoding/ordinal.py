"""Ordinal measures (Sun, Wang and Tan, 2014): each bit says which of some neighbouring lobes is brighter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from iriskit.core.strip import Strip
from iriskit.support.arrays import Array, Mask

STRIP = (32, 512)
COLUMNS = 256
# A unit is one filter on one region: 4 rings by a quarter turn, 256 bits.
UNIT_ROWS, UNIT_COLUMNS = 4, 64
_ROW_STEP = 2  # strip rows between a unit's rings
_MARGINS = (12, 24)  # rows and columns around the strip, as far as a lobe lies from its place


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


class Measures:
    """Ordinal measures at chosen places. The strip is smoothed once for each scale; a lobe is then one look-up."""

    def __init__(self, filters: Sequence[LobeFilter], rows: Array, columns: Array) -> None:
        """`rows` (of `STRIP`) and `columns` (of the code) have a row of places for each filter."""
        self._scales = sorted({lobe_filter.scale for lobe_filter in filters})
        height, width = STRIP[0] + 2 * _MARGINS[0], STRIP[1] + 2 * _MARGINS[1]
        # Two-lobe filters get a third term with no weight.
        terms = np.array([[*f.terms(), (0, *f.terms()[0][1:])][:3] for f in filters]).transpose(2, 1, 0)
        weights, down, along = terms[..., None, None]
        y, x = _MARGINS[0] + down + rows[:, :, None], _MARGINS[1] + along + columns[:, None] * (STRIP[1] // COLUMNS)
        planes = np.array([self._scales.index(lobe_filter.scale) for lobe_filter in filters])[:, None, None]
        self._weights, self._places = weights.astype(np.float32), y * width + x
        self._smoothed_places = planes * height * width + self._places

    def __call__(self, strip: Strip) -> tuple[Array, Mask]:
        """Return responses by filter, row and column, and where all of the lobes lie on usable iris."""
        strip = strip.resized(STRIP)
        texture = _padded(enhanced(strip))
        smoothed = np.stack(
            [cv2.GaussianBlur(texture, (0, 0), s, None, s / 2, cv2.BORDER_REPLICATE) for s in self._scales]
        )
        clear = (_padded(strip.usable) > 0.7).take(self._places).all(axis=0)
        return (self._weights * smoothed.take(self._smoothed_places)).sum(axis=0), clear


class Ordinal:
    """Each of `units` holds a `LobeFilter`'s fields, and the `row`, `column` and integer `weight` of its region.

    A unit gets whole rows of the code, so that rotation stays a shift. The mask keeps only its region.
    """

    def __init__(self, units: Sequence[dict[str, Any]], masks: bool = True) -> None:
        self.columns, self._masks = COLUMNS, masks
        self.row_weights = bytes(unit["weight"] for unit in units for _ in range(UNIT_ROWS))
        filters = [LobeFilter(unit["lobes"], unit["scale"], unit["distance"], unit["orientation"]) for unit in units]
        rows = np.array([np.arange(STRIP[0])[band(unit["row"])] for unit in units])
        regions = np.array([region(unit["column"]) for unit in units])
        self._measures = Measures(filters, rows, regions.nonzero()[1].reshape(len(units), -1))
        self._regions = regions.repeat(UNIT_ROWS, axis=0)

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        responses, clear = self._measures(strip if self._masks else replace(strip, usable=np.ones_like(strip.usable)))
        bits, mask = np.zeros((2, *self._regions.shape), np.bool_)
        bits[self._regions], mask[self._regions] = responses.ravel() > 0, (clear & (np.abs(responses) > 1e-3)).ravel()
        return bits, mask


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
    wrapped = cv2.copyMakeBorder(values, 0, 0, _MARGINS[1], _MARGINS[1], cv2.BORDER_WRAP)
    return cv2.copyMakeBorder(wrapped, _MARGINS[0], _MARGINS[0], 0, 0, cv2.BORDER_REPLICATE)
