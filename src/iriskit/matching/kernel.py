"""The one matching kernel: masked Hamming counts over rotations.

References are stored bit-sliced, in blocks of 256: one 512-bit row for each place in the code, holding
that place's bit and mask for all 256. A probe is then only a list of rows to add up. Its masked bits
cost nothing, a rotation is another list, and a bit of weight w is listed w times.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit

from iriskit.matching import popcount
from iriskit.matching.popcount import GROUP, ROW_BITS, count_columns
from iriskit.matching.scores import BLOCK
from iriskit.support.arrays import Array

_WORDS = BLOCK // 64
# What the compiled functions take from other files. Numba watches only a function's own file for changes.
_INLINED = f"{zlib.crc32(Path(popcount.__file__).read_bytes()):08x}_{BLOCK}"


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    function.__qualname__ += f"_{_INLINED}"  # names the cache's files
    dispatcher = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        dispatcher.enable_caching()
    return dispatcher


def empty_blocks(count: int, places: int) -> Array:
    """Return room for `count` references. Each block ends in a row of zeros, which pads the lists."""
    shape = (-(-count // BLOCK), places + 1, 2 * _WORDS)
    words = np.zeros(np.prod(shape) + 7, np.uint64)
    start = -words.ctypes.data % 64 // 8  # one row, one cache line
    return words[start : start + np.prod(shape)].reshape(shape)


@compiled
def slice_codes(codes: Array, blocks: Array) -> None:
    """Transpose packed codes (one a row: bits, then mask, as uint64) into `blocks`."""
    half = codes.shape[1] // 2
    tile = np.empty((64, 2 * half), np.uint64)
    for first in range(0, len(codes), 64):
        for i in range(64):
            for word in range(half):
                present = first + i < len(codes)
                mask = codes[first + i, half + word] if present else np.uint64(0)
                tile[i, word] = codes[first + i, word] & mask if present else np.uint64(0)
                tile[i, half + word] = mask
        # Swap ever smaller squares, which transposes each word's 64 x 64 bits.
        size, low = 32, np.uint64(0xFFFFFFFF)
        while size:
            shift = np.uint64(size)
            for i in range(64):
                if not i & size:
                    upper, lower = tile[i], tile[i + size]
                    for word in range(2 * half):
                        swapped = ((upper[word] >> shift) ^ lower[word]) & low
                        upper[word] ^= swapped << shift
                        lower[word] ^= swapped
            size //= 2
            low ^= low << np.uint64(size)
        block, lane = blocks[first // BLOCK], first % BLOCK // 64
        for word in range(half):
            for i in range(64):
                block[64 * word + i, lane] = tile[i, word]
                block[64 * word + i, _WORDS + lane] = tile[i, half + word]


@compiled
def search(zeros: Array, ones: Array, shifts: Array, blocks: Array, chosen: Array, out: Array) -> None:
    """Match one probe's `probe_rows` against the `chosen` blocks, keeping each reference's most significant shift.

    Significance is (agreeing - differing) / sqrt(overlap), and the earlier shift wins a tie. `out` is float32,
    and gets four rows: that significance, the overlap, the differing bits and the shift.
    """
    at_zeros, at_ones = np.empty(ROW_BITS, np.uint16), np.empty(ROW_BITS, np.uint16)
    piece = blocks.shape[1] // (2 * len(shifts)) + 1
    for n, b in enumerate(chosen):
        part = slice(n * BLOCK, (n + 1) * BLOCK)
        best, overlaps, differences, turns = out[0][part], out[1][part], out[2][part], out[3][part]
        for s in range(len(shifts)):
            # The scattered reads of a block defeat the hardware's prefetcher, so fetch the next one ourselves.
            upcoming = blocks[chosen[min(n + 1, len(chosen) - 1)]][2 * s * piece :]
            count_columns(blocks[b], zeros[s], at_zeros, upcoming[:piece])
            count_columns(blocks[b], ones[s], at_ones, upcoming[piece : 2 * piece])
            for i in range(len(best)):
                overlap = np.float32(at_zeros[BLOCK + i]) + np.float32(at_ones[BLOCK + i])
                differing = np.float32(at_zeros[i]) + np.float32(at_ones[BLOCK + i]) - np.float32(at_ones[i])
                significance = (overlap - differing - differing) / np.sqrt(max(overlap, np.float32(1)))
                if s == 0 or significance > best[i]:
                    best[i], overlaps[i], differences[i], turns[i] = significance, overlap, differing, shifts[s]


@compiled
def probe_rows(probe: Array, weights: Array, shifts: Array, columns: int, value: int) -> Array:
    """List, for each shift, the places that the probe's trusted bits of one value land on."""
    places = len(weights) * columns
    found, count = np.empty((2, columns * np.int64(weights.sum()) + 1), np.int32), 0
    for row in range(len(weights)):
        for _ in range(weights[row]):
            for column in range(columns):
                byte, bit = divmod(row * columns + column, 8)
                found[0, count], found[1, count] = row * columns, column
                count += (probe[places // 8 + byte] & ~(probe[byte] ^ -value)) >> bit & 1
    rows = np.full((len(shifts), -(-count // GROUP) * GROUP), places, np.uint32)
    for s in range(len(shifts)):
        shift = np.int32(shifts[s] % columns)
        for i in range(count):
            moved = found[1, i] + shift
            rows[s, i] = found[0, i] + (moved - columns if moved >= columns else moved)
    return rows
