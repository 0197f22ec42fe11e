"""A coarse first pass, which names the few blocks that are worth an exact search.

A code's sketch is the signs of each row's low harmonics around the angle. These hold most of what two captures
of an eye share, and change slowly with rotation, so a few turns suffice. At each turn, only the probe's largest
coefficients vote. The constants were chosen on validation subjects.
"""

import numpy as np

from iriskit.arrays import Array
from iriskit.matching import kernel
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
    weights = np.rint(64 * np.vstack([waves.real, waves.imag])).astype(np.float32)
    sketches = kernel.empty_blocks(-(-len(codes.blocks) // 2) * BLOCK, rows * len(weights))
    for number, block in enumerate(codes.blocks):
        bits = (
            np.unpackbits(block[:-1].view(np.uint8), bitorder="little").view(np.int8).reshape(rows, columns, 2, BLOCK)
        )
        signs = [weights @ (row[:, 0] + row[:, 0] - row[:, 1]).astype(np.float32) > 0 for row in bits]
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


def promising_blocks(voters: tuple[Array, Array], sketches: Array) -> Array:
    """Return the blocks of codes in which some reference passes."""
    votes = np.zeros((len(sketches), 2 * BLOCK), np.int16)
    kernel.best_votes(*voters, sketches, votes)
    return np.flatnonzero(votes.reshape(-1, BLOCK).max(axis=1) >= _PASS_MARK)
