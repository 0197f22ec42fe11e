"""Iris codes, and their file format (docs/templates.md)."""

import math
import struct
import zlib
from dataclasses import astuple, dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from iriskit.core.impostors import ImpostorModel
from iriskit.core.redundancy import redundancy_of_channels, redundancy_of_rows
from iriskit.support.arrays import Mask
from iriskit.support.errors import EncoderMismatchError, TemplateError

MAGIC = b"\x89IRT"
SUFFIX = ".irt"
VERSION = 2  # version 1 has no channels, and is still written for the codes that have none
MAX_TEMPLATE_BYTES = 2**17
MAX_WEIGHTED_BITS = 2**16 - 1  # the kernel counts in 16 bits

_PREFIX = struct.Struct("<4sH")
_SCHEME = struct.Struct("<16s16sHHHddQ")
_CHANNELS = struct.Struct("<H")
_SUFFIX = struct.Struct("<I")
_REDUNDANCY = struct.Struct("<f")


@dataclass(frozen=True)
class Scheme:
    """What matching needs to know about an encoder. Templates carry it, so they outlive their encoder.

    `identity` hashes all that decides the bits. `typical_bits` is how many independent bits a usual
    capture holds: the overlap at which the adjusted distance equals the raw one. If there are `channels`, the rows
    are that many runs over the same rings.
    """

    kind: str
    identity: str
    columns: int
    row_weights: bytes = field(repr=False)
    typical_bits: int
    impostors: ImpostorModel
    channels: int = 0

    def __post_init__(self) -> None:
        weighted = self.columns * sum(self.row_weights)
        if self.columns % 64 or not 0 < weighted <= MAX_WEIGHTED_BITS or 0 in self.row_weights or self.typical_bits < 1:
            raise ValueError("impossible code layout")
        if self.channels and (len(self.row_weights) % self.channels or set(self.row_weights) != {1}):
            raise ValueError("impossible channels")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_weights), self.columns

    def __str__(self) -> str:
        return f"{self.kind} {self.identity[:8]}"

    def require_same(self, other: "Scheme") -> None:
        mine, theirs = ((s.identity, s.columns, s.row_weights, s.typical_bits, s.channels) for s in (self, other))
        if mine != theirs:
            raise EncoderMismatchError(
                f"templates of different encoders ({self} and {other}) cannot be compared; "
                "encode both images with the same one"
            )


@dataclass(frozen=True, slots=True)
class Template:
    """One eye's code, from `encode`: bits and a mask on a grid whose columns are angles.

    Attributes:
        scheme: Its encoder's identity, layout and calibration.
        packed: The bits and then the mask, row by row, least significant bit first.
        redundancy: How many of the bits carry as much as one independent bit.

    Example:
        >>> template = iriskit.encode(iriskit.render_eye(1).image)
        >>> template.bits.shape == template.mask.shape
        True
    """

    scheme: Scheme
    packed: bytes = field(repr=False)
    redundancy: float

    @classmethod
    def from_bits(cls, scheme: Scheme, bits: Mask, mask: Mask) -> Self:
        """Build a template from arrays.

        Args:
            scheme: An encoder's or another template's `scheme`.
            bits: Booleans of the scheme's shape.
            mask: Which of them to trust.

        Returns:
            The template.

        Raises:
            TemplateError: The arrays have another shape.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> iriskit.Template.from_bits(template.scheme, template.bits, template.mask) == template
            True
        """
        if bits.shape != scheme.shape or mask.shape != scheme.shape:
            raise TemplateError(f"bits and mask must have the shape {scheme.shape}")
        packed = np.packbits([bits & mask, mask], bitorder="little").tobytes()
        return cls(scheme, packed, _redundancy(bits, mask, scheme))

    @property
    def encoder(self) -> str:
        """The identity of the encoder that made this template."""
        return self.scheme.identity

    @property
    def bits(self) -> Mask:
        """The code, as booleans of rows x angles. Masked bits are false."""
        return self._plane(0)

    @property
    def mask(self) -> Mask:
        """Which bits are to be trusted."""
        return self._plane(1)

    @property
    def independent_bits(self) -> float:
        """How many independent bits the trusted ones are worth."""
        return float(self.mask.sum(axis=1) @ list(self.scheme.row_weights) / self.redundancy)

    def _repr_png_(self) -> bytes:
        from iriskit.core import notebook

        return notebook.template_png(self)

    def _plane(self, index: int) -> Mask:
        planes = np.frombuffer(self.packed, np.uint8).reshape(2, -1)
        return np.unpackbits(planes[index], bitorder="little").view(np.bool_).reshape(self.scheme.shape)

    def to_bytes(self) -> bytes:
        """Write the template for storage.

        Returns:
            The contents of an `.irt` file. They are not encrypted.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> template.to_bytes()[1:4]
            b'IRT'
        """
        scheme = self.scheme
        names = scheme.kind.encode(), bytes.fromhex(scheme.identity)
        header = _SCHEME.pack(*names, *scheme.shape, scheme.typical_bits, *astuple(scheme.impostors))
        version, channels = (VERSION, _CHANNELS.pack(scheme.channels)) if scheme.channels else (1, b"")
        body = _PREFIX.pack(MAGIC, version) + header + scheme.row_weights + channels
        body += _REDUNDANCY.pack(self.redundancy) + self.packed
        return body + _SUFFIX.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> Self:
        """Read a stored template.

        Args:
            data: The contents of an `.irt` file.

        Returns:
            The template.

        Raises:
            TemplateError: The data is damaged, or of a newer format.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> iriskit.Template.from_bytes(template.to_bytes()) == template
            True
        """
        data = bytes(data)
        if not data.startswith(MAGIC):
            raise TemplateError("not an iriskit template")
        damaged = TemplateError("the template is damaged or truncated; restore it, or encode the image again")
        if len(data) < _PREFIX.size + _SUFFIX.size or _SUFFIX.pack(zlib.crc32(data[:-4])) != data[-4:]:
            raise damaged
        if (version := _PREFIX.unpack_from(data)[1]) not in (1, VERSION):
            raise TemplateError(f"the template has format version {version}, past {VERSION}; upgrade iriskit")
        try:
            _, _, rows, columns, *_ = _SCHEME.unpack_from(data, _PREFIX.size)
            end = _PREFIX.size + _SCHEME.size + rows + (_CHANNELS.size if version > 1 else 0)
            scheme = _read_scheme(data[_PREFIX.size : end])
            (redundancy,) = _REDUNDANCY.unpack_from(data, end)
        except (struct.error, ValueError) as cause:
            raise damaged from cause
        packed = data[end + _REDUNDANCY.size : -_SUFFIX.size]
        if len(packed) != rows * columns // 4 or not 1 <= redundancy < math.inf:
            raise damaged
        return cls(scheme, packed, redundancy)


@lru_cache(maxsize=32)  # so that a million templates share one object
def _read_scheme(data: bytes) -> Scheme:
    kind, identity, rows, columns, typical_bits, *impostors = _SCHEME.unpack_from(data)
    weights, rest = data[_SCHEME.size : _SCHEME.size + rows], data[_SCHEME.size + rows :]
    names, channels = (kind.rstrip(b"\0").decode(), identity.hex()), _CHANNELS.unpack(rest)[0] if rest else 0
    return Scheme(*names, columns, weights, typical_bits, ImpostorModel(*impostors), channels)


def _redundancy(bits: Mask, mask: Mask, scheme: Scheme) -> float:
    if not mask.any():
        return 1.0
    signs = (bits & mask).view(np.int8) - (~bits & mask).view(np.int8)
    if scheme.channels:
        return float(np.float32(max(redundancy_of_channels(signs, scheme.channels), 1)))
    return float(np.float32(max(redundancy_of_rows(signs, scheme.row_weights), 1)))
