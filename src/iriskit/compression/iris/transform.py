"""An orthonormal transform of the rubber sheet that spends nothing on what the lids hide.

Around the angle it is a lapped cosine transform (MDCT) in 16 sectors, so no block edges form that different
eyes could share. Along the radius it is a cosine transform of only the rows that each sector shows.
"""

from functools import cache

import numpy as np

from iriskit.support.arrays import Array

SHAPE = ROWS, COLUMNS = (32, 512)
SECTORS = 16
FREQUENCIES = COLUMNS // SECTORS

_OFFSETS = np.arange(2 * FREQUENCIES) + 0.5
_LAPPED = (
    np.sqrt(2 / FREQUENCIES)
    * np.sin(np.pi * _OFFSETS / (2 * FREQUENCIES))[:, None]
    * np.cos(np.pi / FREQUENCIES * np.outer(_OFFSETS + FREQUENCIES / 2, np.arange(FREQUENCIES) + 0.5))
)
# The columns that each sector's window covers.
SPANS = (np.arange(SECTORS)[:, None] * FREQUENCIES + np.arange(2 * FREQUENCIES)) % COLUMNS


def forward(pattern: Array, depths: Array) -> Array:
    """Return rows of angular frequencies: for each sector, as many radial frequencies as its depth in rows."""
    radial = np.vstack(
        [_cosines(depth) @ pattern[:depth, span] for depth, span in zip(depths.tolist(), SPANS, strict=True)]
    )
    return np.asarray(radial @ _LAPPED)


def inverse(coefficients: Array, depths: Array) -> Array:
    pattern = np.zeros(SHAPE)
    for rows, span in zip(np.split(coefficients @ _LAPPED.T, depths.cumsum()[:-1]), SPANS, strict=True):
        pattern[: len(rows), span] += _cosines(len(rows)).T @ rows
    return pattern


def radial_frequencies(depths: Array) -> Array:
    """Return each row's frequency, on the scale of a sector at full depth."""
    return np.concatenate([np.arange(depth) * ROWS // max(depth, 1) for depth in depths.tolist()])


@cache
def _cosines(count: int) -> Array:
    basis = np.cos(np.pi * np.outer(np.arange(count), np.arange(count) + 0.5) / max(count, 1))
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))
