"""What the headers of a JPEG 2000 file (ITU-T T.800, annexes A and I) say, without decoding it."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from iriskit.support.errors import ImageError

_BARE = b"\xff\x4f\xff\x51"  # the markers SOC and SIZ
MAGICS = (_BARE, b"\0\0\0\x0cjP  \r\n\x87\n")
_COD, _COC, _SOT, _SOD, _EOC = 0xFF52, 0xFF53, 0xFF90, 0xFF93, 0xFFD9
# The decoder sets up every tile and code block before it reads any data: kilobytes for a tile, less for a block.
_MAX_TILES, _MAX_BLOCKS, _MAX_CHANNELS, _MAX_SEGMENTS = 4096, 250_000, 4, 250_000


@dataclass(frozen=True)
class Codestream:
    pixels: int
    channels: int
    bits: int
    reversible: bool  # by the wavelet that lossless files use


def read_header(data: bytes) -> Codestream:
    """Refuse a file that is cut so finely that decoding it would take memory out of all proportion."""
    start = _codestream_start(data)
    right, bottom, left, top, tile_width, tile_height, tile_left, tile_top, channels, depth = struct.unpack_from(
        ">8IHB", data, start + 8
    )
    if not (tile_width and tile_height and tile_left <= left < right and tile_top <= top < bottom):
        raise ValueError("impossible JPEG 2000 dimensions")
    if channels > _MAX_CHANNELS:
        raise ImageError(f"the image has {channels:,} channels, over the limit of {_MAX_CHANNELS}; save it as grey")
    tiles = math.ceil((right - tile_left) / tile_width) * math.ceil((bottom - tile_top) / tile_height)
    if tiles > _MAX_TILES:
        raise ImageError(f"the image has {tiles:,} tiles, over the limit of {_MAX_TILES:,}; save it without tiles")
    styles = set(_coding_styles(data, start + 2))
    tile = min(tile_width, right - left), min(tile_height, bottom - top)
    if any(tiles * channels * _code_blocks(style, *tile) > _MAX_BLOCKS for style in styles):
        raise ImageError(f"the image is over the limit of {_MAX_BLOCKS:,} code blocks; save it with larger ones")
    pixels = (right - left) * (bottom - top)
    return Codestream(pixels, channels, (depth & 0x7F) + 1, all(style[4] == 1 for style in styles))


def _codestream_start(data: bytes) -> int:
    if data.startswith(_BARE):
        return 0
    position = 0
    for _ in range(_MAX_SEGMENTS):
        length, kind = struct.unpack_from(">I4s", data, position)
        header = 8
        if length == 1:
            (length,), header = struct.unpack_from(">Q", data, position + 8), 16
        if kind == b"jp2c" and data.startswith(_BARE, position + header):
            return position + header
        if kind == b"jp2c" or not header <= length <= len(data):
            break
        position += length
    raise ValueError("no JPEG 2000 codestream")


def _coding_styles(data: bytes, position: int) -> Iterator[bytes]:
    """Yield the parameters of each COD and COC segment: levels, block width and height, style, wavelet, precincts."""
    part_end = 0
    for _ in range(_MAX_SEGMENTS):
        if position + 4 > len(data):
            return
        marker, length = struct.unpack_from(">HH", data, position)
        if marker == _EOC or (marker == _SOD and part_end <= position):  # the last part may leave its length open
            return
        if marker == _SOT:
            part_end = position + struct.unpack_from(">I", data, position + 6)[0]
        elif marker in (_COD, _COC):
            yield data[position + (9 if marker == _COD else 6) : position + 2 + length]
        position = part_end if marker == _SOD else position + 2 + length
    raise ValueError("too many JPEG 2000 segments")


def _code_blocks(style: bytes, width: int, height: int) -> int:
    """Count, roughly, the blocks in one channel of a tile. A block never spans two precincts."""
    levels, block_width, block_height, _, _ = style[:5]
    count = 0
    for resolution, precinct in enumerate(style[5:].ljust(levels + 1, b"\xff")[: levels + 1]):
        reduction = levels - resolution
        across = 2 ** (reduction + min(block_width + 2, precinct & 15))
        down = 2 ** (reduction + min(block_height + 2, precinct >> 4))
        count += math.ceil(width / across) * math.ceil(height / down)
    return count
