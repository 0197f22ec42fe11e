"""The one interface to every codec."""

import math
import os
from functools import partial

from iriskit.arrays import Pixels
from iriskit.compression import container, hevc, ordinary
from iriskit.compression.budget import Codec
from iriskit.compression.iris import codec as iris
from iriskit.errors import CodecError, naming
from iriskit.images import ImageLike, read_image
from iriskit.pipeline import locate
from iriskit.raster import source_name
from iriskit.segmentation import DEFAULT_SEGMENTER, SegmenterName
from iriskit.segmentation.result import Segmentation

DEFAULT_BYTES = 2000
SUFFIXES = {
    "iris": container.SUFFIX,
    "hevc": container.SUFFIX,
    "jpeg": ".jpg",
    "jpeg2000": ".jp2",
    "webp": ".webp",
    "avif": ".avif",
}
_WHOLE_FRAME: dict[str, Codec] = {
    "hevc": hevc.compress,
    "jpeg": ordinary.jpeg,
    "jpeg2000": ordinary.jpeg2000,
    "webp": ordinary.webp,
    "avif": ordinary.avif,
}
_MAX_SIDE = 16_383  # WebP's, the least of the codecs' limits


def compress(
    image: ImageLike,
    max_bytes: int | None = None,
    codec: str = "iris",
    *,
    bpp: float | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
) -> bytes:
    """Return the best file of at most `max_bytes` (2,000 by default) or `bpp` bits per pixel, headers included.

    `iris` keeps only what identifies the eye. The other codecs keep the whole frame.
    """
    check_options(codec, max_bytes, bpp)
    pixels = read_image(image)
    budget = int(bpp * pixels.size / 8 if bpp else max_bytes or DEFAULT_BYTES)
    with naming(source_name(image)):
        if max(pixels.shape) > _MAX_SIDE:
            raise CodecError(f"a side of the image is over the limit of {_MAX_SIDE:,} pixels; crop it to the eye")
        encode = _WHOLE_FRAME.get(codec) or partial(iris.compress, found=locate(pixels, segmenter))
        if len(data := encode(pixels, budget)) > budget:
            raise CodecError(
                f"{codec} cannot make this image smaller than {len(data):,} bytes; {budget:,} were allowed"
            )
    return data


def decompress(data: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Pixels:
    """Return the image in any file that `compress` wrote."""
    return read_image(data)


def check_options(codec: str, max_bytes: int | None, bpp: float | None) -> None:
    if codec not in SUFFIXES:
        raise CodecError(f"unknown codec {codec!r}; choose from {', '.join(SUFFIXES)}")
    limits = [limit for limit in (max_bytes, bpp) if limit is not None]
    if len(limits) > 1 or not all(0 < limit < math.inf for limit in limits):
        raise CodecError("give one budget above zero: bytes, or bits per pixel")
