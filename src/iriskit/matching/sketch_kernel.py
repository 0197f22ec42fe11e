"""The compiled loops of the coarse pass."""

import numpy as np
from numba.extending import register_jitable

from iriskit.matching.codes import BLOCK, significance
from iriskit.matching.kernel import compiled
from iriskit.matching.popcount import ROW_BITS, add_rows, bit_count
from iriskit.support.arrays import Array

_DIGITS = 9  # of a vote
_ALL = np.uint64(2**64 - 1)
_ONE = np.uint64(1)
# Each byte's bits, one to a byte.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)
_SAMPLE_STEP = 4  # columns. Neighbouring bits mostly agree, and each that is read costs a miss of the cache.


@compiled
def passing(
    voters: Array,
    vote_marks: Array,
    coefficients: Array,
    weighed_marks: Array,
    words: Array,
    sample_marks: Array,
    phases: Array,
    reach: int,
    sketches: Array,
    blocks: Array,
    discounts: Array,
    wanted: Array,
) -> Array:
    """Take `Ballots` through the sketches. All probes vote on a block while it is in the cache."""
    passed = np.zeros((len(voters), len(wanted)), np.bool_)
    digits, flags = np.empty((_DIGITS + 1, ROW_BITS // 64), np.uint64), np.empty(ROW_BITS // 64, np.uint64)
    signs, sums = np.empty(coefficients.shape[1], np.float32), np.empty(phases.shape[1], np.float32)
    sample = np.empty(words.shape[1:], np.uint64)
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
                    if not flags[word] >> np.uint64(bit) & _ONE or passed[p, block]:
                        continue
                    for i in range(len(signs)):
                        signs[i] = np.float32(np.int32(sketches[b, i, word] >> np.uint64(bit) & _ONE))
                    if _weigh(signs, coefficients[p], phases, sums) >= weighed_marks[p]:
                        place = (64 * word + bit) % BLOCK
                        _take_sample(blocks[block], place, reach, sample)
                        best = _match_sample(sample, words[p], reach)
                        passed[p, block] = best * discounts[block, place] >= sample_marks[p]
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


@register_jitable(fastmath=True)  # type: ignore[untyped-decorator]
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


@register_jitable  # type: ignore[untyped-decorator]
def _take_sample(block: Array, place: int, shift: int, sample: Array) -> None:
    """Pack some of one reference's bits, with the rest masked, and turned on by `shift` columns."""
    word, bit, columns = place // 64, np.uint64(place % 64), 64 * sample.shape[2]
    sample[:] = 0
    for row in range(sample.shape[1]):
        for column in range(row % _SAMPLE_STEP, columns, _SAMPLE_STEP):
            source, moved = block[row * columns + column], column + shift - columns * (column + shift >= columns)
            sample[0, row, moved >> 6] |= (source[word] >> bit & _ONE) << np.uint64(moved & 63)
            sample[1, row, moved >> 6] |= (source[BLOCK // 64 + word] >> bit & _ONE) << np.uint64(moved & 63)


@register_jitable  # type: ignore[untyped-decorator]
def _match_sample(sample: Array, probe: Array, reach: int) -> float:
    """Estimate the whole code's `significance` at its best shift. The sample is turned back a column at a time."""
    best, last = 0.0, sample.shape[2] - 1
    for _ in range(2 * reach + 1):
        overlap = differing = 0
        for row in range(sample.shape[1]):
            first_bits, first_mask = sample[0, row, 0], sample[1, row, 0]
            for w in range(last + 1):
                bits, mask = sample[0, row, w], sample[1, row, w]
                overlap += bit_count(mask & probe[1, row, w])
                differing += bit_count(mask & probe[1, row, w] & (bits ^ probe[0, row, w]))
                sample[0, row, w] = bits >> _ONE | (sample[0, row, w + 1] if w < last else first_bits) << np.uint64(63)
                sample[1, row, w] = mask >> _ONE | (sample[1, row, w + 1] if w < last else first_mask) << np.uint64(63)
        best = max(best, significance(np.float32(overlap), np.float32(differing)))  # type: ignore[arg-type,assignment]
    return float(best * _SAMPLE_STEP**0.5)


@compiled
def project(block: Array, bounds: Array, waves: Array, symmetries: Array, signs: Array) -> None:
    """Take the sign of each pool of rows' product with each wave. A bit counts as 1 or -1, and as 0 if it is masked.

    `block` is the kernel's, as bytes. The waves are given over a quarter of the circle, onto which the rest is folded
    in four ways. `symmetries` says which each wave takes: 1 for an odd harmonic, and 2 more for a sine.
    """
    quarter, width = waves.shape[1], BLOCK // 8
    half, columns = 2 * quarter, 4 * quarter
    pooled, folded = np.empty((columns, width), np.uint64), np.empty((4, quarter, BLOCK), np.int16)
    values, total = pooled.view(np.int8), np.empty(BLOCK, np.int16)
    for pool in range(len(signs)):
        rings = bounds[pool + 1] - bounds[pool]
        pooled[:] = 0
        for row in range(bounds[pool], bounds[pool + 1]):
            for c in range(columns):
                place = block[row * columns + c]
                for i in range(width):  # eight references at a time, each one more than its value
                    pooled[c, i] += np.uint64(2) * _SPREAD[place[i]] + _SPREAD[place[width + i] ^ 255]
        for c in range(quarter):
            first, second, third, fourth = values[c], values[half - 1 - c], values[half + c], values[columns - 1 - c]
            for i in range(BLOCK):
                folded[0, c, i] = first[i] + fourth[i] + third[i] + second[i] - 4 * rings
            for i in range(BLOCK):
                folded[1, c, i] = first[i] + fourth[i] - third[i] - second[i]
            for i in range(BLOCK):
                folded[2, c, i] = first[i] - fourth[i] + third[i] - second[i]
            for i in range(BLOCK):
                folded[3, c, i] = first[i] - fourth[i] - third[i] + second[i]
        for wave in range(len(waves)):
            own = folded[symmetries[wave]]
            total[:] = 0
            for c in range(0, quarter, 4):  # four at a time, or storing the total is the bottleneck
                w0, w1, w2, w3 = waves[wave, c], waves[wave, c + 1], waves[wave, c + 2], waves[wave, c + 3]
                v0, v1, v2, v3 = own[c], own[c + 1], own[c + 2], own[c + 3]
                for i in range(BLOCK):
                    total[i] += w0 * v0[i] + w1 * v1[i] + w2 * v2[i] + w3 * v3[i]
            for i in range(BLOCK):
                signs[pool, wave, i] = total[i] > 0
