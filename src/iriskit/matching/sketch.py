"""A coarse first pass, which names the few blocks that are worth an exact search.

A code's sketch is the signs of each row's low harmonics around the angle. These hold most of what two captures
of an eye share, and change slowly with rotation, so a few turns suffice. At each turn, only the probe's largest
coefficients vote. The constants were chosen on validation subjects.
"""

import numpy as np

from iriskit.core.template import Scheme, Template
from iriskit.encoding.kinds import matching_rules
from iriskit.matching.scores import BLOCK, SlicedCodes
from iriskit.support.arrays import Array

_HARMONICS = np.arange(2, 18)
_TURNS = np.radians(np.arange(-18, 19, 6))
_VOTERS = 192  # of each sign
# Five standard deviations of a stranger's vote. A code with channels has broad ones, whose votes go together.
_PASS_MARK, _PASS_MARK_WITH_CHANNELS = 49, 55


def suits(scheme: Scheme) -> bool:
    return matching_rules(scheme).suits_coarse_pass and scheme.shape[0] * len(_HARMONICS) >= 4 * _VOTERS


def sketches_of(codes: SlicedCodes) -> Array:
    """Return blocks like the kernel's, whose rows hold one sign for each of 512 references."""
    from iriskit.matching.kernel import empty_blocks
    from iriskit.matching.sketch_kernel import project

    rows, columns = codes.scheme.shape
    waves = np.exp(-2j * np.pi * np.outer(_HARMONICS, np.arange(columns)) / columns)
    # Whole numbers add up exactly, so every machine gets the same signs.
    weights = np.rint(64 * np.vstack([waves.real, waves.imag])).astype(np.int16)
    sketches = empty_blocks(-(-len(codes.blocks) // 2) * BLOCK, rows * len(weights))
    signs = np.empty((rows, len(weights), BLOCK), np.bool_)
    for number, block in enumerate(codes.blocks):
        bits = np.unpackbits(block[:-1].view(np.uint8), bitorder="little").reshape(rows, columns, 2, BLOCK)
        project(bits, weights, signs)
        halves = sketches[number // 2, :-1].view(np.uint8).reshape(-1, 2, BLOCK // 8)
        halves[:, number % 2] = np.packbits(signs, bitorder="little").reshape(-1, BLOCK // 8)
    return sketches


def voters_of(probe: Template) -> tuple[Array, Array, int]:
    """Return the rows of a sketch where the probe's coefficients are highest and lowest at each turn, and the mark."""
    spectrum = np.fft.rfft(2.0 * probe.bits - probe.mask)[:, _HARMONICS]
    turned = spectrum * np.exp(1j * np.outer(_TURNS, _HARMONICS))[:, None]
    coefficients = np.concatenate([turned.real, turned.imag], axis=2).reshape(len(_TURNS), -1)
    order = coefficients.argpartition((_VOTERS, -_VOTERS)).astype(np.uint32)
    mark = _PASS_MARK_WITH_CHANNELS if probe.scheme.channels else _PASS_MARK
    return np.sort(order[:, -_VOTERS:]), np.sort(order[:, :_VOTERS]), mark


def promising_blocks(highs: Array, lows: Array, mark: int, sketches: Array) -> Array:
    """Return the blocks of codes in which some reference passes the vote."""
    from iriskit.matching.sketch_kernel import passing

    return np.asarray(passing(highs, lows, sketches, mark))
