"""What a TIFF file's first page says of itself, and the pages that only tifffile reads correctly."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import ExifTags, TiffImagePlugin

from iriskit.support.arrays import Array
from iriskit.support.errors import ImageError

MAGICS = tuple(TiffImagePlugin.PREFIXES)
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_MAX_PIECES = 250_000  # strips or tiles
_MAX_PADDING = 2**24  # pixels; a small image may well sit in one large tile
_Tag = ExifTags.Base
_IMAGE_DEPTH = 32997  # the tag that counts the slices of a volume


@dataclass(frozen=True)
class Page:
    tags: Mapping[int, Any]

    @classmethod
    def first_of(cls, data: bytes) -> Self:
        is_big = data[2] == 43
        tags, file = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if is_big else 8]), io.BytesIO(data)
        file.seek(tags.next)
        tags.load(file)
        if _Tag.ImageWidth not in tags or _Tag.ImageLength not in tags:
            raise ValueError("the TIFF header gives no size")
        return cls(tags)

    @property
    def pixels(self) -> int:
        return int(self.tags[_Tag.ImageWidth]) * int(self.tags[_Tag.ImageLength])

    @property
    def deep_negative(self) -> bool:
        """Decoders undo WhiteIsZero only up to 8 bits."""
        return self._deep and self.tags.get(_Tag.PhotometricInterpretation) == _WHITE_IS_ZERO

    @property
    def beyond_pillow(self) -> bool:
        """Pillow cuts deep colour to its top byte, and cannot open a big-endian deep negative."""
        plain = self.tags.get(_Tag.PhotometricInterpretation) in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
        return self.deep_negative or (self._deep and plain and self._channels > 1)

    @property
    def beyond_opencv(self) -> bool:
        """OpenCV takes separate planes for interleaved samples, and cuts deep grey with alpha to 8 bits."""
        return self._channels == 2 or (self._channels > 1 and self.tags.get(_Tag.PlanarConfiguration) == 2)

    @property
    def _deep(self) -> bool:
        return bool(max(self.tags.get(_Tag.BitsPerSample, (1,))) >= 16)

    @property
    def _channels(self) -> int:
        return int(self.tags.get(_Tag.SamplesPerPixel, 1))

    def check_layout(self) -> None:
        """Refuse a page that would take memory or time out of all proportion to its pixels."""
        width, height = self.tags[_Tag.ImageWidth], self.tags[_Tag.ImageLength]
        tile_width = self.tags.get(_Tag.TileWidth, width)
        tile_height = self.tags.get(_Tag.TileLength, min(self.tags.get(_Tag.RowsPerStrip) or height, height))
        pieces = math.ceil(width / tile_width) * math.ceil(height / tile_height)
        listed = max(len(self.tags.get(tag, ())) for tag in (_Tag.StripOffsets, _Tag.TileOffsets))
        if max(pieces, listed) > _MAX_PIECES:
            raise ImageError(f"the image is over the limit of {_MAX_PIECES:,} tiles or strips; save it with fewer")
        if pieces * tile_width * tile_height > 4 * self.pixels + _MAX_PADDING:
            raise ImageError(
                f"tiles of {tile_width}x{tile_height} are far larger than the image; save it without tiles"
            )
        if self.beyond_pillow and (self._channels > 4 or self.tags.get(_IMAGE_DEPTH, 1) != 1):
            raise ImageError("the image has over 4 channels, or is a volume; save it as grey")

    def read_planes(self, data: bytes) -> Array:
        """Return the upright samples, channels last."""
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data)) as file:
            page = file.pages.first
            if page.compression not in tifffile.TIFF.DECOMPRESSORS:
                raise ImageError("this TIFF's compression needs iriskit[codecs]; install that, or save it as PNG")
            samples = np.moveaxis(page.asarray(maxworkers=1), page.axes.index("S"), -1)
        orientation = self.tags.get(_Tag.Orientation, 1)
        if orientation in (5, 6, 7, 8):
            samples = samples.swapaxes(0, 1)
        return samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
