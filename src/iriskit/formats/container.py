"""The file around our own codecs' payloads (docs/compression.md)."""

import struct
import zlib
from dataclasses import dataclass
from typing import Self

from iriskit.formats.raster import pixel_limit
from iriskit.support.errors import CodecError

MAGIC = b"\x8aZ"
SUFFIX = ".irz"
VERSION = 1
# magic, version and codec (four bits each), the identity of the codec's model, width, height
_HEADER = struct.Struct("<2sBHHH")
_CHECKSUM = struct.Struct("<I")
OVERHEAD = _HEADER.size + _CHECKSUM.size


@dataclass(frozen=True)
class Container:
    codec: int  # its number
    model: int
    shape: tuple[int, int]
    payload: bytes

    def to_bytes(self) -> bytes:
        body = _HEADER.pack(MAGIC, VERSION << 4 | self.codec, self.model, *self.shape[::-1]) + self.payload
        return body + _CHECKSUM.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
        if len(data) < OVERHEAD or _CHECKSUM.pack(zlib.crc32(body)) != checksum:
            raise CodecError("the compressed image is truncated or altered")
        _, kind, model, width, height = _HEADER.unpack_from(data)
        version, codec = divmod(kind, 16)
        if version != VERSION:
            raise CodecError(f"the file has format version {version}, which needs a newer iriskit")
        limit = pixel_limit.get()
        if not 0 < width * height <= limit:
            raise CodecError(f"the file claims an image of {width}x{height}; the limit is {limit:,} pixels")
        return cls(codec, model, (height, width), body[_HEADER.size :])
