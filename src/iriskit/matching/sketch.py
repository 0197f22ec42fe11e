"""A coarse first pass, which names the few blocks that are worth an exact search.

A code's sketch is the signs of its low harmonics around the angle, with neighbouring rings pooled. These hold most of
what two captures of an eye share, and change slowly with rotation, so a few turns suffice. At each turn, the probe's
largest coefficients vote. The few references that pass are then weighed by all of its coefficients, at finer turns.
Those that pass again are matched on a sample of their own bits. The constants were chosen on validation subjects.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from iriskit.core.template import Scheme, Template
from iriskit.encoding.kinds import matching_rules
from iriskit.matching.codes import BLOCK, SlicedCodes, discount_for
from iriskit.matching.scores import MAX_ROTATION, search_shifts
from iriskit.support.arrays import Array

_RINGS = 8  # of each channel of a learned code
_POOLS = np.array([0, 3, 5])  # their first rings
_HARMONICS = np.arange(2, 26)
_TURN = 4.5  # degrees between votes
_VOTERS = 192  # of each sign
# The marks of both steps, by the log of the false match rate: a stricter search wants only matches that stand out more.
_LOG_RATES, _VOTE_MARKS, _WEIGHED_MARKS = (-13.3, -9, -6), (47, 42, 39), (7.0, 6.0, 5.4)
_WITHOUT_CHANNELS = 0.88  # of those marks. `learned-1` has no broad channels, whose votes go together.
_SAMPLE_SLACK = 1.8  # by which a sample's significance may fall short of a match's


class Ballots(NamedTuple):
    """Some probes as the coarse pass takes them. Each array but the last has a row for each."""

    voters: Array  # by turn, the rows of a sketch where the probe's coefficients are lowest, and highest
    vote_marks: Array
    coefficients: Array  # of unit length
    weighed_marks: Array
    words: Array  # the packed bits and mask, by row of the code
    sample_marks: Array
    phases: Array  # of each harmonic, at the finer turns
    reach: int  # columns either way


def suits(scheme: Scheme) -> bool:
    rows = scheme.shape[0]
    signs = rows // _RINGS * len(_POOLS) * 2 * len(_HARMONICS)
    return matching_rules(scheme).suits_coarse_pass and rows % _RINGS == 0 and signs >= 4 * _VOTERS


class Sketches:
    """`signs` are blocks like the kernel's, whose rows hold one sign for each of 512 of the `codes`."""

    def __init__(self, codes: SlicedCodes) -> None:
        from iriskit.matching.kernel import empty_blocks
        from iriskit.matching.sketch_kernel import project

        starts, waves = _pool_starts(codes.scheme), _waves(codes.scheme.columns)
        self.codes, self.signs = codes, empty_blocks(-(-len(codes.blocks) // 2) * BLOCK, len(starts) * len(waves))
        bounds, symmetries = np.append(starts, codes.scheme.shape[0]), np.ravel([_HARMONICS % 2, _HARMONICS % 2 + 2])
        signs = np.empty((len(starts), len(waves), BLOCK), np.bool_)
        for number, block in enumerate(codes.blocks):
            project(block.view(np.uint8), bounds, waves, symmetries, signs)
            halves = self.signs[number // 2, :-1].view(np.uint8).reshape(-1, 2, BLOCK // 8)
            halves[:, number % 2] = np.packbits(signs, bitorder="little").reshape(-1, BLOCK // 8)

    def promising_blocks(self, ballots: Ballots, wanted: Array) -> Array:
        """Tell, by probe, in which of the `wanted` blocks of codes some reference passes."""
        from iriskit.matching.sketch_kernel import passing

        return np.asarray(passing(*ballots, self.signs, self.codes.blocks, self.codes.discounts, wanted))


def ballots_of(scheme: Scheme, probes: Sequence[Template], rates: Sequence[float], any_roll: bool = False) -> Ballots:
    """Prepare probes to be searched for at false match `rates`, under the calibration of `scheme`."""
    reach = 180 if any_roll else MAX_ROTATION
    packed = np.frombuffer(b"".join(probe.packed for probe in probes), np.uint8)
    planes = np.unpackbits(packed, bitorder="little")
    bits, mask = planes.view(np.int8).reshape(len(probes), 2, *scheme.shape).swapaxes(0, 1)
    pooled = np.add.reduceat(2 * (bits & mask) - mask, _pool_starts(scheme), axis=1, dtype=np.int8)
    spectrum = np.fft.rfft(pooled.astype(np.float32))[..., _HARMONICS]
    spectrum *= np.exp(-1j * np.pi * _HARMONICS / scheme.columns)  # a bit lies in the middle of its column
    # A coefficient's place rides in the low half of its value, since sorting is far quicker than finding an order.
    keys = (_parts(spectrum[:, None] * _phases(reach, _TURN)[:, None]) * (2**15 / 4 / scheme.columns)).astype(np.int32)
    ranked = np.sort(keys << 16 | np.arange(keys.shape[-1], dtype=np.int32))
    voters = np.stack([ranked[..., :_VOTERS], ranked[..., -_VOTERS:]], axis=2) & 0xFFFF
    coefficients, finer = _parts(spectrum), _phases(reach + _TURN / 2, _TURN / 2)
    coefficients /= np.linalg.norm(coefficients, axis=1, keepdims=True) + 1e-9
    vote_marks, weighed_marks = (
        np.interp(np.log10(np.maximum(rates, 1e-30)), _LOG_RATES, marks) * (1 if scheme.channels else _WITHOUT_CHANNELS)
        for marks in (_VOTE_MARKS, _WEIGHED_MARKS)
    )
    needed = (0.5 - np.array([scheme.impostors.threshold(rate) for rate in rates])) * 2 * scheme.typical_bits**0.5
    return Ballots(
        voters=voters.astype(np.uint32),
        vote_marks=np.rint(vote_marks).astype(np.int64),
        coefficients=coefficients,
        weighed_marks=weighed_marks,
        words=packed.view(np.uint64).reshape(len(probes), 2, scheme.shape[0], -1),
        sample_marks=(needed - _SAMPLE_SLACK) / discount_for(np.array([probe.redundancy for probe in probes])),
        phases=np.hstack([finer.real, -finer.imag]),
        reach=scheme.columns // 2 if any_roll else int(search_shifts(scheme).max()),
    )


def _pool_starts(scheme: Scheme) -> Array:
    return np.ravel(np.add.outer(np.arange(0, scheme.shape[0], _RINGS), _POOLS))


@cache
def _waves(columns: int) -> Array:
    """Return the first quarter of each wave. Whole numbers add up exactly, so every machine gets the same signs."""
    waves = np.exp(-2j * np.pi * np.outer(_HARMONICS, np.arange(columns // 4) + 0.5) / columns)
    return np.asarray(np.rint(8192 / columns * np.vstack([waves.real, waves.imag])), np.int16)


@cache
def _phases(reach: float, step: float) -> Array:
    turns = np.radians(np.arange(-(reach // step), reach // step + 1) * step)
    return np.asarray(np.exp(1j * np.outer(turns, _HARMONICS)), np.complex64)


def _parts(spectrum: Array) -> Array:
    """Lay each pooled ring's real and imaginary parts end to end, as in a sketch."""
    return np.concatenate([spectrum.real, spectrum.imag], axis=-1).reshape(*spectrum.shape[:-2], -1)
