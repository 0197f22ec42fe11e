"""Fitting an impostor model to the distances between different eyes."""

import math
from collections.abc import Sequence

import numpy as np

from iriskit.core.impostors import ImpostorModel, standard_distance
from iriskit.core.template import Scheme
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError

MIN_EYES, MIN_IMAGES, MIN_PAIRS = 10, 50, 1000
# Beyond the measured pairs the tail is a guess, so it is made this much wider than it looks.
_DOUBT = 0.1
MANY_CAMERAS = 5


def fit_impostor_model(samples: Sequence[Array], scheme: Scheme) -> ImpostorModel:
    """Return a model that overstates the false match rate of every sample wherever ten pairs measure it.

    Give one sample for each camera: pairs from two cameras are easier to tell apart, and would flatter.
    """
    tails = [_tail(sample) for sample in samples]
    # The worst of many cameras is itself a wide margin for the rest, if the code's redundancy is measured by channel
    # (benchmarks/far_tail.py). Only the sample's luck is then in doubt, and that shrinks with its size.
    has_margin = scheme.channels and len(samples) >= MANY_CAMERAS
    doubts = [_DOUBT * (math.sqrt(MIN_PAIRS / len(sample)) if has_margin else 1) for sample in samples]
    spread = max((1 + doubt) * np.polyfit(*tail, 1)[0] for doubt, tail in zip(doubts, tails, strict=True))
    centre = min((measured - spread * standard).min() for standard, measured in tails)
    if not (0 < centre < 1 and 0 < spread < 1):
        raise DataSetError("the distances between different eyes fit no impostor model; check the labels")
    return ImpostorModel(float(centre), float(spread), sum(map(len, samples)))


def beyond_chance(sample: Array) -> float:
    """Return a distance that no two different eyes reach, judged from the bulk of the sample alone."""
    rates = np.array([0.5, 0.1])
    line = np.polyfit([standard_distance(rate) for rate in rates], np.quantile(sample, rates), 1)
    return float(np.polyval(line, standard_distance(1e-24)))


def _tail(sample: Array) -> tuple[Array, Array]:
    if len(sample) < MIN_PAIRS:
        raise DataSetError(f"calibration needs {MIN_PAIRS:,} pairs of different eyes; found {len(sample):,}")
    rates = np.geomspace(0.2, 10 / len(sample), 20)
    return np.array([standard_distance(rate) for rate in rates]), np.quantile(sample, rates)
