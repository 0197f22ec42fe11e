"""Choosing ordinal units by linear programming (Sun, Wang and Tan, 2014). Needs SciPy, not torch."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from iriskit.api.encoders import load_encoder
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.pictures import strip_picture
from iriskit.core.strip import Strip, unwrap
from iriskit.core.template import MAX_WEIGHTED_BITS, Template
from iriskit.datasets.captures import Capture, numbered
from iriskit.encoding import ordinal
from iriskit.encoding.encoder import Encoder
from iriskit.encoding.ordinal import COLUMNS, STRIP, LobeFilter, Measures
from iriskit.matching.scores import TemplateIndex
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import DataSetError, IrisError
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis.renderer import render_eye
from iriskit.training.calibrated import calibrated_encoder, require_training_eyes, split_for_calibration

log = logging.getLogger(__name__)

FILTERS = [
    LobeFilter(lobes, scale, spacing * scale, orientation)
    for lobes, scale, spacing, orientation in itertools.product(
        (2, 3), (1.0, 1.5, 2.25, 3.5), (2, 4, 6), (0, 45, 90, 135)
    )
]
_COLUMN_STEP = 16
_ROWS, _STARTS = range(0, 25, 4), range(0, COLUMNS, _COLUMN_STEP)
POOL = list(itertools.product(_ROWS, _STARTS, FILTERS))

MAX_UNITS = MAX_WEIGHTED_BITS // (ordinal.UNIT_ROWS * COLUMNS)
_MAX_WEIGHT = 3
_PAIRS = 1200  # of each kind
# A genuine pair's weighted distance should be under ALPHA, and an impostor's over BETA.
_ALPHA, _BETA, _SPARSITY = 0.36, 0.49, 0.002


@dataclass(frozen=True)
class UnitDistances:
    """The Hamming distance of every unit in `POOL` (columns) for some pairs (rows)."""

    genuine: Array
    impostor: Array

    def separation(self) -> Array:
        """Return each unit's d' on its own."""
        gap = self.impostor.mean(0) - self.genuine.mean(0)
        return np.asarray(gap / np.sqrt((self.impostor.var(0) + self.genuine.var(0)) / 2 + 1e-6))


def train_ordinal(
    data_sets: Sequence[Sequence[Capture]], *, units: int = 32, segmenter: SegmenterName = DEFAULT_SEGMENTER
) -> Encoder:
    """Select at most `units` units for the cameras behind the data sets, and calibrate the result."""
    if not 1 <= units <= MAX_UNITS:
        raise IrisError(f"units must be from 1 to {MAX_UNITS}")
    training, held_out = split_for_calibration(data_sets)
    weights = select_units(unit_distances(training, segmenter), units)
    notes = {"images": len(training), "pool": len(POOL)}
    return calibrated_encoder("ordinal", {"units": describe(weights)}, held_out, segmenter, notes)


def unit_distances(captures: Sequence[Capture], segmenter: SegmenterName = DEFAULT_SEGMENTER) -> UnitDistances:
    """Measure the whole pool on pairs aligned by the Gabor code, favouring genuine pairs that it finds hard."""
    load_segmenter(segmenter)  # fail now, not once for every image
    gabor, rng = load_encoder("gabor"), np.random.default_rng(0)

    def prepare(capture: Capture) -> tuple[Strip, Template]:
        _, strip = segment_and_unwrap(read_image(capture.path), segmenter)
        return strip.resized(STRIP), gabor(strip)

    results = map_batch(keeping_errors(prepare), captures, progress="Encoding")
    kept = [(capture, *result) for capture, result in zip(captures, results, strict=True) if isinstance(result, tuple)]
    require_training_eyes([capture for capture, _, _ in kept])
    eyes, index = (
        np.array(numbered(capture.identity for capture, _, _ in kept)),
        TemplateIndex(t for *_, t in kept),
    )

    def pairs_of(i: int) -> list[tuple[float, int, int, int]]:
        scores, others = index.scores(kept[i][2]), np.flatnonzero(eyes != eyes[i])
        partners = [*np.flatnonzero(eyes[:i] == eyes[i]), others[(7919 * i) % len(others)]]
        return [(scores.distance[j], i, j, int(scores.shift[j]) * COLUMNS // gabor.scheme.columns) for j in partners]

    pairs = sorted(itertools.chain.from_iterable(map_batch(pairs_of, range(len(kept)))))
    # A pair that Gabor cannot match is not aligned either, and teaches nothing.
    aligned = gabor.scheme.impostors.threshold(1e-2)
    genuine = [pair for pair in pairs if eyes[pair[1]] == eyes[pair[2]] and pair[0] < aligned]
    impostor = [pair for pair in pairs if eyes[pair[1]] != eyes[pair[2]]]
    if not genuine:
        raise DataSetError("no two captures of one eye match; check the labels")

    def measure(chosen: Sequence[tuple[float, int, int, int]]) -> Array:
        sample = [chosen[k] for k in rng.permutation(len(chosen))[:_PAIRS]]
        return np.array(
            map_batch(lambda p: _pool_distances(kept[p[1]][1], kept[p[2]][1], p[3]), sample, progress="Measuring")
        )

    return UnitDistances(measure(genuine[-max(len(genuine) // 4, _PAIRS) :]), measure(impostor))


def select_units(distances: UnitDistances, count: int) -> dict[int, float]:
    """Return weights by position in `POOL`: the programme's optimum, pruned to `count` units."""
    separation = distances.separation()
    costs = _SPARSITY / np.maximum(separation, 0.05)
    constraints = np.vstack([distances.genuine, -distances.impostor])
    # Column generation: solve for a few units, then admit those whose reduced cost says that they would help.
    active = np.argsort(-separation)[:100]
    for _ in range(25):
        weights, prices = _solve(constraints[:, active], costs[active], len(distances.genuine))
        gains = prices.astype(np.float32) @ constraints - costs
        gains[active] = 0
        entering = np.argsort(-gains)[:100]
        entering = entering[gains[entering] > 1e-4]
        log.info("%d units have weight; %d more could help", np.count_nonzero(weights), (gains > 1e-4).sum())
        chosen = dict(zip(active[weights > 0].tolist(), weights[weights > 0].tolist(), strict=True))
        if not len(entering):
            break
        active = np.concatenate([active[weights > 0], entering])
    while len(chosen) > count:
        active = np.array(sorted(chosen, key=chosen.__getitem__)[min(len(chosen) - count, len(chosen) // 6 + 1) :])
        weights, _ = _solve(constraints[:, active], costs[active], len(distances.genuine))
        chosen = dict(zip(active[weights > 0].tolist(), weights[weights > 0].tolist(), strict=True))
    return chosen


def describe(weights: dict[int, float]) -> list[dict[str, Any]]:
    """Return units as the `ordinal` encoder takes them, with small whole weights."""
    positions = sorted(weights)
    relative = np.array([weights[position] for position in positions]) / max(weights.values())
    # Use the finest scale whose total the kernel's counters can hold.
    scales = (np.maximum(np.rint(top * relative), 1).astype(int) for top in range(_MAX_WEIGHT, 0, -1))
    whole = next(scaled for scaled in scales if scaled.sum() <= MAX_UNITS).tolist()
    return [
        asdict(lobe_filter) | {"row": row, "column": column, "weight": weight}
        for (row, column, lobe_filter), weight in zip((POOL[position] for position in positions), whole, strict=True)
    ]


def units_picture(units: Sequence[dict[str, Any]]) -> Pixels:
    """Draw each unit's region and lobes (red plus, blue minus) on the strip of a rendered eye."""
    eye, zoom = render_eye(0), np.array([3, 6])
    size = (zoom * STRIP[::-1]).tolist()
    picture = cv2.resize(strip_picture(unwrap(eye.image, eye.segmentation())), size)
    for number, unit in enumerate(units):
        band, nudge = ordinal.band(unit["row"]), number % 7
        corner = np.array([unit["column"] * size[0] // COLUMNS, band.start * zoom[1]]) + nudge
        extent = np.array([ordinal.UNIT_COLUMNS * size[0] // COLUMNS, (band.stop - band.start) * zoom[1]]) - 2 * nudge
        lobe_filter = LobeFilter(unit["lobes"], unit["scale"], unit["distance"], unit["orientation"])
        for start in (corner, corner - (size[0], 0)):  # a region may wrap round
            cv2.rectangle(picture, start.tolist(), (start + extent).tolist(), (255, 235, 60), unit["weight"])
            for weight, down, along in lobe_filter.terms():
                centre = (start + extent // 2 + zoom * (along + 8 * (nudge - 3), down)).tolist()
                colour = (230, 50, 50) if weight > 0 else (40, 90, 255)
                cv2.circle(picture, centre, round(zoom[0] * lobe_filter.scale), colour, -1, cv2.LINE_AA)
    return np.asarray(picture, np.uint8)


@cache
def _everywhere() -> Measures:
    rows, columns = (np.tile(np.arange(count), (len(FILTERS), 1)) for count in (STRIP[0], COLUMNS))
    return Measures(FILTERS, rows, columns)


def _pool_distances(first: Strip, second: Strip, shift: int) -> Array:
    """Masked bits count as half a disagreement, so that a region that is often hidden gains nothing."""
    pixels, usable = np.roll([first.pixels, first.usable], shift * STRIP[1] // COLUMNS, axis=2)
    turned = Strip(pixels, usable, first.width)
    (a, a_clear), (b, b_clear) = _everywhere()(turned), _everywhere()(second)
    agreement = np.sign(a * b) * (a_clear & b_clear)
    bands = np.array([np.isin(range(STRIP[0]), range(STRIP[0])[ordinal.band(row)]) for row in _ROWS], np.float32)
    regions = np.array([ordinal.region(column) for column in _STARTS], np.float32)
    totals = (bands @ agreement @ regions.T).transpose(1, 2, 0).ravel()
    return np.asarray(0.5 - totals / (2 * ordinal.UNIT_ROWS * ordinal.UNIT_COLUMNS))


def _solve(constraints: Array, costs: Array, genuine_count: int) -> tuple[Array, Array]:
    """Minimise mean genuine slack + mean impostor slack + costs . w. Return w and the constraints' prices."""
    genuine = np.arange(len(constraints)) < genuine_count
    slack_costs = np.where(genuine, 1 / genuine_count, 1 / (len(constraints) - genuine_count))
    # The dual has a row for each unit instead of each pair, and solves many times faster.
    dual = linprog(
        np.where(genuine, _ALPHA, -_BETA),
        A_ub=sparse.csr_array(-constraints.T),
        b_ub=costs,
        bounds=np.column_stack([np.zeros(len(genuine)), slack_costs]),
        method="highs-ipm",
    )
    if not dual.success:
        raise DataSetError(f"the selection failed: {dual.message}")
    return -dual.ineqlin.marginals, -dual.x
