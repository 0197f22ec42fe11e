"""Noticing one eye under two names, from "strangers" who match far beyond chance."""

from collections.abc import Sequence

import numpy as np

from iriskit.core.impostors import ImpostorModel
from iriskit.datasets.captures import Capture
from iriskit.evaluation.pairs import different_eyes
from iriskit.matching.calibration import MIN_PAIRS, beyond_chance
from iriskit.support.arrays import Array
from iriskit.support.errors import warn

_OVERWHELMING_FMR = 1e-12


def mislabelled(
    rows: Sequence[Capture],
    columns: Sequence[Capture],
    values: Array,
    impostors: ImpostorModel,
    protocol: Array | None = None,
) -> tuple[int, str]:
    """Return how many pairs of different eyes are too close to be so, and a sentence on the closest.

    `values` is a matrix, or a distance for each row of a `protocol`.
    """
    if protocol is None:
        different = different_eyes(rows, columns, values)
    else:
        different = np.array([rows[a].identity != columns[b].identity for a, b in protocol]) & np.isfinite(values)
    # The data's own spread suits any camera, but a small set has too few pairs to show it.
    enough = np.count_nonzero(different) >= MIN_PAIRS
    if not (enough or impostors.calibrated):
        return 0, ""
    limit = beyond_chance(values[different]) if enough else impostors.threshold(_OVERWHELMING_FMR)
    suspects = np.argwhere(different & (values < limit))
    if not len(suspects):
        return 0, ""
    closest = suspects[values[tuple(suspects.T)].argmin()]
    row, column = closest if protocol is None else protocol[closest[0]]
    first, second = (f"{c.path} ({f'{c.subject} {c.eye}'.strip()})" for c in (rows[row], columns[column]))
    return len(suspects), f"{first} and {second} show one eye under two names"


def warn_of_mislabelled(
    rows: Sequence[Capture],
    columns: Sequence[Capture],
    values: Array,
    impostors: ImpostorModel,
    protocol: Array | None = None,
) -> None:
    count, example = mislabelled(rows, columns, values, impostors, protocol)
    if count:
        warn(
            f"strangers match overwhelmingly in {count:,} of the pairs, which distorts the error rates: "
            f"{example}; check the labels"
        )
