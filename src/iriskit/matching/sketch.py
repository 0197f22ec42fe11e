"""A coarse first pass, which names the few blocks that are worth an exact search.

A code's sketch is the signs of each row's low harmonics around the angle. These hold most of what two captures
of an eye share, and change slowly with rotation, so a few turns suffice. At each turn, only the probe's largest
coefficients vote. The constants were chosen on validation subjects.
"""

import numpy as np

from iriskit.arrays import Array
from iriskit.matching.kernel import compiled, empty_blocks
from iriskit.matching.popcount import count_columns
from iriskit.matching.scores import BLOCK, SlicedCodes
from iriskit.template import Scheme, Template

_HARMONICS = np.arange(2, 18)
_TURNS = np.radians(np.arange(-18, 19, 6))
_VOTERS = 192  # of each sign
_PASS_MARK = 49  # five standard deviations of a stranger's vote


def suits(scheme: Scheme) -> bool:
    """The hand-made codes repeat themselves from row to row, so too many strangers would pass."""
    return scheme.kind == "learned" and scheme.shape[0] * len(_HARMONICS) >= 4 * _VOTERS


def sketches_of(codes: SlicedCodes) -> Array:
    """Return blocks like the kernel's, whose rows hold one sign for each of 512 references."""
    rows, columns = codes.scheme.shape
    waves = np.exp(-2j * np.pi * np.outer(_HARMONICS, np.arange(columns)) / columns)
    # Whole numbers add up exactly, so every machine gets the same signs.
    weights = np.rint(64 * np.vstack([waves.real, waves.imag])).astype(np.int16)
    sketches = empty_blocks(-(-len(codes.blocks) // 2) * BLOCK, rows * len(weights))
    signs = np.empty((rows, len(weights), BLOCK), np.bool_)
    for number, block in enumerate(codes.blocks):
        bits = np.unpackbits(block[:-1].view(np.uint8), bitorder="little").reshape(rows, columns, 2, BLOCK)
        _project(bits, weights, signs)
        halves = sketches[number // 2, :-1].view(np.uint8).reshape(-1, 2, BLOCK // 8)
        halves[:, number % 2] = np.packbits(signs, bitorder="little").reshape(-1, BLOCK // 8)
    return sketches


def voters_of(probe: Template) -> tuple[Array, Array]:
    """Return, for each turn, the rows of a sketch where the probe's coefficients are highest, and lowest."""
    spectrum = np.fft.rfft(2.0 * probe.bits - probe.mask)[:, _HARMONICS]
    turned = spectrum * np.exp(1j * np.outer(_TURNS, _HARMONICS))[:, None]
    coefficients = np.concatenate([turned.real, turned.imag], axis=2).reshape(len(_TURNS), -1)
    order = coefficients.argpartition((_VOTERS, -_VOTERS)).astype(np.uint32)
    return np.sort(order[:, -_VOTERS:]), np.sort(order[:, :_VOTERS])


@compiled  # type: ignore[untyped-decorator]
def promising_blocks(highs: Array, lows: Array, sketches: Array) -> Array:
    """Return the blocks of codes in which some reference passes at some turn of the `voters_of` a probe."""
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
                passed[2 * b + half] |= best >= _PASS_MARK
    return np.flatnonzero(passed)


@compiled  # type: ignore[untyped-decorator]
def _project(bits: Array, weights: Array, signs: Array) -> None:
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
