"""The matching kernel: masked Hamming counts over rotations.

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
from numba.extending import register_jitable

from iriskit.matching import codes, popcount
from iriskit.matching.codes import BLOCK, significance
from iriskit.matching.popcount import GROUP, ROW_BITS, add_rows, read_counts
from iriskit.support.arrays import Array

_WORDS = BLOCK // 64
_TILE = 1024  # rows that every shift goes through before the next are read: a whole block would not stay in the cache
# What the compiled functions take from other files. Numba watches only a function's own file for changes.
_INLINED = zlib.crc32(b"".join(Path(str(module.__file__)).read_bytes() for module in (codes, popcount)))
register_jitable(error_model="numpy")(significance)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    function.__qualname__ += f"_{_INLINED:08x}"  # names the cache's files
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
def slice_codes(packed: Array, blocks: Array) -> None:
    """Transpose packed codes (one a row: bits, then mask, as uint64) into `blocks`."""
    half = packed.shape[1] // 2
    tile = np.empty((64, 2 * half), np.uint64)
    for first in range(0, len(packed), 64):
        for i in range(64):
            for word in range(half):
                present = first + i < len(packed)
                mask = packed[first + i, half + word] if present else np.uint64(0)
                tile[i, word] = packed[first + i, word] & mask if present else np.uint64(0)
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

    The earlier shift wins a tie. `out` is float32, and gets four rows: that `significance`, the overlap, the differing
    bits and the shift.
    """
    at_zeros, at_ones = np.empty(ROW_BITS, np.uint16), np.empty(ROW_BITS, np.uint16)
    digit_count = int(np.log2(max(zeros.shape[1], ones.shape[1], GROUP))) + 1
    digits = np.empty((len(shifts), 2, digit_count, 2 * _WORDS), np.uint64)
    tiles = blocks.shape[1] // _TILE + 1
    piece = blocks.shape[1] // (2 * len(shifts) * tiles) + 1
    for n, b in enumerate(chosen):
        digits[:] = 0
        for tile in range(tiles):
            # The scattered reads defeat the hardware's prefetcher, so fetch the next tile ourselves.
            following = blocks[b if tile + 1 < tiles else chosen[min(n + 1, len(chosen) - 1)]]
            fetched = (tile + 1) % tiles * blocks.shape[1] // tiles
            for value, rows in enumerate((zeros, ones)):
                groups = rows.shape[1] // GROUP  # a list runs down the block, so a share of it keeps to about one tile
                start, stop = tile * groups // tiles * GROUP, (tile + 1) * groups // tiles * GROUP
                for s in range(len(shifts)):
                    add_rows(blocks[b], rows[s][start:stop], digits[s, value], following[fetched : fetched + piece])
                    fetched += piece
        part = slice(n * BLOCK, (n + 1) * BLOCK)
        best, overlaps, differences, turns = out[0][part], out[1][part], out[2][part], out[3][part]
        for s in range(len(shifts)):
            read_counts(digits[s, 0], at_zeros)
            read_counts(digits[s, 1], at_ones)
            for i in range(len(best)):
                overlap = np.float32(at_zeros[BLOCK + i]) + np.float32(at_ones[BLOCK + i])
                differing = np.float32(at_zeros[i]) + np.float32(at_ones[BLOCK + i]) - np.float32(at_ones[i])
                weight = significance(overlap, differing)  # type: ignore[arg-type]
                if s == 0 or weight > best[i]:
                    best[i], overlaps[i], differences[i], turns[i] = weight, overlap, differing, shifts[s]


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
