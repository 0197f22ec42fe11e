"""The compiled loops of the coarse pass."""

import numpy as np

from iriskit.matching.kernel import compiled
from iriskit.matching.popcount import count_columns
from iriskit.matching.scores import BLOCK
from iriskit.support.arrays import Array


@compiled
def passing(highs: Array, lows: Array, sketches: Array, mark: int) -> Array:
    """Return the blocks of codes in which, at some turn, a reference has `mark` more bits in `highs` than in `lows`."""
    at_highs, at_lows = np.empty(2 * BLOCK, np.uint16), np.empty(2 * BLOCK, np.uint16)
    passed = np.zeros(2 * len(sketches), np.bool_)
    piece = sketches.shape[1] // (2 * len(highs)) + 1
    for b in range(len(sketches)):
        for turn in range(len(highs)):
            upcoming = sketches[min(b + 1, len(sketches) - 1)][2 * turn * piece :]
            count_columns(sketches[b], highs[turn], at_highs, upcoming[:piece])
            count_columns(sketches[b], lows[turn], at_lows, upcoming[piece : 2 * piece])
            for half in range(2):
                best = np.int16(0)
                for i in range(BLOCK):
                    best = max(best, np.int16(at_highs[half * BLOCK + i] - at_lows[half * BLOCK + i]))
                passed[2 * b + half] |= best >= mark
    return np.flatnonzero(passed)


@compiled
def project(bits: Array, weights: Array, signs: Array) -> None:
    """Take the sign of each row's product with each wave. A bit counts as 1 or -1, and as 0 if it is masked."""
    columns = bits.shape[1]
    values, total = np.empty((columns, BLOCK), np.int16), np.empty(BLOCK, np.int16)
    for row in range(len(bits)):
        for c in range(columns):
            for i in range(BLOCK):
                values[c, i] = 2 * bits[row, c, 0, i] - bits[row, c, 1, i]
        for wave in range(len(weights)):
            total[:] = 0
            for c in range(0, columns, 4):  # four at a time, or storing the total is the bottleneck
                w0, w1, w2, w3 = weights[wave, c], weights[wave, c + 1], weights[wave, c + 2], weights[wave, c + 3]
                v0, v1, v2, v3 = values[c], values[c + 1], values[c + 2], values[c + 3]
                for i in range(BLOCK):
                    total[i] += w0 * v0[i] + w1 * v1[i] + w2 * v2[i] + w3 * v3[i]
            for i in range(BLOCK):
                signs[row, wave, i] = total[i] > 0
