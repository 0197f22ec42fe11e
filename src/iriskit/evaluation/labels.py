"""Noticing one eye under two names, from "strangers" who match far beyond chance."""

import warnings
from collections.abc import Sequence

import numpy as np

from iriskit.core.impostors import ImpostorModel
from iriskit.datasets.captures import Capture
from iriskit.evaluation.pairs import different_eyes
from iriskit.matching.calibration import MIN_PAIRS, beyond_chance
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisWarning

_OVERWHELMING_FMR = 1e-12


def mislabelled(
    rows: Sequence[Capture], columns: Sequence[Capture], matrix: Array, impostors: ImpostorModel
) -> tuple[int, str]:
    """Return how many pairs of different eyes are too close to be so, and a sentence on the closest."""
    different = different_eyes(rows, columns, matrix)
    # The data's own spread suits any camera, but a small set has too few pairs to show it.
    enough = np.count_nonzero(different) >= MIN_PAIRS
    limit = beyond_chance(matrix[different]) if enough else impostors.threshold(_OVERWHELMING_FMR)
    suspects = np.argwhere(different & (matrix < limit))
    if not len(suspects):
        return 0, ""
    row, column = suspects[matrix[tuple(suspects.T)].argmin()]
    first, second = (f"{c.path} ({f'{c.subject} {c.eye}'.strip()})" for c in (rows[row], columns[column]))
    return len(suspects), f"{first} and {second} show one eye under two names"


def warn_of_mislabelled(
    rows: Sequence[Capture], columns: Sequence[Capture], matrix: Array, impostors: ImpostorModel
) -> None:
    count, example = mislabelled(rows, columns, matrix, impostors)
    if count:
        warnings.warn(
            f"strangers match overwhelmingly in {count:,} of the pairs, which distorts the error rates: "
            f"{example}; check the labels",
            IrisWarning,
            stacklevel=3,
        )
