"""The compiled loops of the coarse pass."""

import numpy as np
from numba.extending import register_jitable

from iriskit.matching.codes import BLOCK
from iriskit.matching.kernel import compiled
from iriskit.matching.popcount import ROW_BITS, add_rows
from iriskit.support.arrays import Array

_DIGITS = 9  # of a vote
_ALL = np.uint64(2**64 - 1)
# Each byte's bits, one to a byte.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


@compiled
def passing(
    voters: Array,
    vote_marks: Array,
    coefficients: Array,
    weighed_marks: Array,
    phases: Array,
    sketches: Array,
    wanted: Array,
) -> Array:
    """Take `Ballots` through the sketches. All probes vote on a block while it is in the cache."""
    passed = np.zeros((len(voters), len(wanted)), np.bool_)
    digits, flags = np.empty((_DIGITS + 1, ROW_BITS // 64), np.uint64), np.empty(ROW_BITS // 64, np.uint64)
    signs, sums = np.empty(coefficients.shape[1], np.float32), np.empty(phases.shape[1], np.float32)
    for b in range(len(sketches)):
        if not wanted[2 * b : 2 * b + 2].any():
            continue
        for p in range(len(voters)):
            upcoming = sketches[min(b + 1, len(sketches) - 1)]
            _vote(sketches[b], voters[p], vote_marks[p], digits, flags, upcoming if p == 0 else upcoming[:0])
            for word in range(len(flags)):
                block = 2 * b + 64 * word // BLOCK
                if not flags[word] or block >= len(wanted) or not wanted[block]:
                    continue
                for bit in range(64):
                    if flags[word] >> np.uint64(bit) & np.uint64(1) and not passed[p, block]:
                        for i in range(len(signs)):
                            signs[i] = np.float32(np.int32(sketches[b, i, word] >> np.uint64(bit) & np.uint64(1)))
                        passed[p, block] = _weigh(signs, coefficients[p], phases, sums) >= weighed_marks[p]
    return passed


@register_jitable  # type: ignore[untyped-decorator]
def _vote(sketch: Array, voters: Array, mark: int, digits: Array, flags: Array, upcoming: Array) -> None:
    """Flag the references that at some turn have `mark` more bits among the high voters than among the low.

    Inverting the digits negates the count so far. So the highs carry into a further digit just if they reach the mark.
    """
    piece = -(-len(upcoming) // (2 * len(voters)))
    flags[:] = 0
    for turn in range(len(voters)):
        for k in range(len(digits)):
            for word in range(len(flags)):
                digits[k, word] = _ALL if (mark - 1) >> k & 1 else np.uint64(0)
        add_rows(sketch, voters[turn, 0], digits, upcoming[2 * turn * piece :][:piece])
        for k in range(_DIGITS):
            for word in range(len(flags)):
                digits[k, word] ^= _ALL
        add_rows(sketch, voters[turn, 1], digits, upcoming[(2 * turn + 1) * piece :][:piece])
        for word in range(len(flags)):
            flags[word] |= digits[_DIGITS, word]


@register_jitable  # type: ignore[untyped-decorator]
def _weigh(signs: Array, coefficients: Array, phases: Array, sums: Array) -> float:
    """Return the greatest product of a reference's signs with the probe's coefficients, at any turn."""
    harmonics, half = len(sums) // 2, np.float32(0.5)
    along, across = sums[:harmonics], sums[harmonics:]
    sums[:] = 0
    for start in range(0, len(signs), len(sums)):
        real, imaginary = coefficients[start:], coefficients[start + harmonics :]
        real_sign, imaginary_sign = signs[start:], signs[start + harmonics :]
        for h in range(harmonics):
            along[h] += real[h] * (real_sign[h] - half) + imaginary[h] * (imaginary_sign[h] - half)
            across[h] += imaginary[h] * (real_sign[h] - half) - real[h] * (imaginary_sign[h] - half)
    best = np.float32(0)
    for turn in range(len(phases)):
        total = np.float32(0)
        for i in range(len(sums)):
            total += phases[turn, i] * sums[i]
        best = max(best, total)
    return 2 * float(best)


@compiled
def project(block: Array, bounds: Array, waves: Array, odd: Array, signs: Array) -> None:
    """Take the sign of each pool of rows' product with each wave. A bit counts as 1 or -1, and as 0 if it is masked.

    `block` is the kernel's, as bytes. A wave's second half repeats its first, upside down if it is `odd`.
    """
    half, width = waves.shape[1], BLOCK // 8
    pooled, folded = np.empty((2 * half, width), np.uint64), np.empty((2, half, BLOCK), np.int16)
    values, total = pooled.view(np.int8), np.empty(BLOCK, np.int16)
    for pool in range(len(signs)):
        rings = bounds[pool + 1] - bounds[pool]
        pooled[:] = 0
        for row in range(bounds[pool], bounds[pool + 1]):
            for c in range(2 * half):
                place = block[row * 2 * half + c]
                for i in range(width):  # eight references at a time, each one more than its value
                    pooled[c, i] += np.uint64(2) * _SPREAD[place[i]] + _SPREAD[place[width + i] ^ 255]
        for c in range(half):
            for i in range(BLOCK):
                folded[0, c, i] = values[c, i] + values[c + half, i] - 2 * rings
                folded[1, c, i] = values[c, i] - values[c + half, i]
        for wave in range(len(waves)):
            own = folded[odd[wave]]
            total[:] = 0
            for c in range(0, half, 4):  # four at a time, or storing the total is the bottleneck
                w0, w1, w2, w3 = waves[wave, c], waves[wave, c + 1], waves[wave, c + 2], waves[wave, c + 3]
                v0, v1, v2, v3 = own[c], own[c + 1], own[c + 2], own[c + 3]
                for i in range(BLOCK):
                    total[i] += w0 * v0[i] + w1 * v1[i] + w2 * v2[i] + w3 * v3[i]
            for i in range(BLOCK):
                signs[pool, wave, i] = total[i] > 0
