"""Compressing an image with any codec, and opening the result."""

import math
import os
from functools import partial

import numpy as np

from iriskit.api.images import ImageLike, read_image
from iriskit.api.pipeline import locate
from iriskit.api.segmenters import DEFAULT_SEGMENTER, SegmenterName
from iriskit.compression import cpdic, dsslic, hevc, ordinary
from iriskit.compression.budget import Codec
from iriskit.compression.decoding import decode_container
from iriskit.compression.iris import codec as iris
from iriskit.compression.weights import WeightsPath, load_weights
from iriskit.core.segmentation import Segmentation
from iriskit.formats import container
from iriskit.support.arrays import Mask, Pixels
from iriskit.support.errors import CodecError, MultipleEyesError, NoIrisError, naming
from iriskit.support.files import MAX_FILE_BYTES, read_file, source_name

DEFAULT_BYTES = 2000
SUFFIXES = dict.fromkeys(container.CODECS, container.SUFFIX) | {
    "jpeg": ".jpg",
    "jpeg2000": ".jp2",
    "webp": ".webp",
    "avif": ".avif",
}
LEARNED = ("dsslic", "cpdic")
_MAX_SIDE = 16_383  # WebP's, the least of the codecs' limits


def compress(
    image: ImageLike,
    max_bytes: int | None = None,
    codec: str = "iris",
    *,
    bpp: float | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    weights: WeightsPath | None = None,
) -> bytes:
    """Return the best file of at most `max_bytes` (2,000 by default) or `bpp` bits per pixel, headers included.

    `iris` keeps only what identifies the eye. The other codecs keep the whole frame. `dsslic` and `cpdic`
    take other `weights` than the shipped ones: a file from `iriskit train codec`, or a folder of them.
    """
    check_options(codec, max_bytes, bpp, weights)
    pixels = read_image(image)
    budget = int(bpp * pixels.size / 8 if bpp else max_bytes or DEFAULT_BYTES)
    codecs: dict[str, Codec] = {
        "iris": lambda frame, size: iris.compress(frame, size, locate(pixels, segmenter)),
        "dsslic": lambda frame, size: dsslic.compress(frame, size, iris_mask(pixels, segmenter), weights),
        "cpdic": partial(cpdic.compress, weights=weights),
        "hevc": hevc.compress,
        "jpeg": ordinary.jpeg,
        "jpeg2000": ordinary.jpeg2000,
        "webp": ordinary.webp,
        "avif": ordinary.avif,
    }
    with naming(source_name(image)):
        if max(pixels.shape) > _MAX_SIDE:
            raise CodecError(f"a side of the image is over the limit of {_MAX_SIDE:,} pixels; crop it to the eye")
        if len(data := codecs[codec](pixels, budget)) > budget:
            raise CodecError(
                f"{codec} cannot make this image smaller than {len(data):,} bytes; {budget:,} were allowed"
            )
    return data


def decompress(
    data: bytes | bytearray | memoryview | str | os.PathLike[str],
    *,
    weights: WeightsPath | None = None,
    preview: bool = False,
) -> Pixels:
    """Return the image in any file that `compress` wrote. A `preview` of `dsslic` leaves out its residual layer."""
    if weights is None and not preview:
        return read_image(data)
    with naming(source_name(data)):
        content = read_file(data, MAX_FILE_BYTES, CodecError) if isinstance(data, str | os.PathLike) else bytes(data)
        if content.startswith(container.MAGIC):
            return decode_container(content, weights, preview)
    return read_image(data)


def check_options(codec: str, max_bytes: int | None, bpp: float | None, weights: WeightsPath | None = None) -> None:
    if codec not in SUFFIXES:
        raise CodecError(f"unknown codec {codec!r}; choose from {', '.join(SUFFIXES)}")
    limits = [limit for limit in (max_bytes, bpp) if limit is not None]
    if len(limits) > 1 or not all(0 < limit < math.inf for limit in limits):
        raise CodecError("give one budget above zero: bytes, or bits per pixel")
    # A missing library is not the fault of any one image.
    if codec == "dsslic":
        dsslic.jpeg_xl()
    if codec in ("dsslic", "hevc"):
        hevc.pyav()
    if codec in LEARNED:
        load_weights(codec, weights)
    elif weights:
        raise CodecError(f"{codec} takes no weights; only {' and '.join(LEARNED)} do")


def iris_mask(pixels: Pixels, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER) -> Mask:
    """Return `dsslic`'s first layer. It is only a hint, so an image without one eye gets an empty mask."""
    try:
        return locate(pixels, segmenter).iris
    except (NoIrisError, MultipleEyesError):
        return np.zeros(pixels.shape, np.bool_)
