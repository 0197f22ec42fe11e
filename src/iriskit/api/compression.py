"""Compressing an image with any codec, and opening the result."""

import math
import os
from functools import partial

import numpy as np

from iriskit.api.eyes import eyes_to_use, for_each_eye, whole_images
from iriskit.api.images import ImageLike, read_eye_image, read_image
from iriskit.api.names import DEFAULT_CODEC, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap, segmentation_of
from iriskit.compression.codecs import CODECS, Job, compress_within_budget, decode_container
from iriskit.compression.weights import WeightsPath, load_weights
from iriskit.core.segmentation import Segmentation
from iriskit.formats import container
from iriskit.support.arrays import Mask, Pixels
from iriskit.support.errors import CodecError, MultipleEyesError, NoIrisError, prefix_errors
from iriskit.support.files import contents_of, source_name

DEFAULT_BYTES = 2000


def compress(
    image: ImageLike,
    max_bytes: int | None = None,
    codec: str = DEFAULT_CODEC,
    *,
    bpp: float | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    weights: WeightsPath | None = None,
) -> bytes:
    """Compress an image into the best file that fits a budget, headers included.

    Args:
        image: A path, a file's bytes, an array or a Pillow image.
        max_bytes: The budget in bytes; 2,000 if no budget is given.
        codec: "iris" keeps only what identifies the eye. "jpeg", "jpeg2000", "webp", "avif", "hevc", "dsslic" and
            "cpdic" keep the whole frame.
        bpp: The budget in bits per pixel, in place of `max_bytes`.
        segmenter: Whatever `segment` takes, or the image's ready `Segmentation`.
        weights: For "dsslic" and "cpdic", a file from `iriskit train codec`, or a folder of them.

    Returns:
        The file's bytes.

    Raises:
        CodecError: The options are wrong, or the budget cannot be met.
        ImageError: The image cannot be read.
        NoIrisError: The "iris" codec finds no usable iris.

    Example:
        >>> len(iriskit.compress(iriskit.render_eye(1).image, max_bytes=500)) <= 500
        True
    """
    check_codec_options(codec, max_bytes, bpp, weights)
    eye = read_eye_image(image)
    pixels, unwrap = eye.pixels, partial(segment_and_unwrap, eye.pixels, segmenter, found=eye.segmentation)
    budget = int(bpp * pixels.size / 8 if bpp else max_bytes or DEFAULT_BYTES)
    job = Job(pixels, budget, weights, unwrap, partial(iris_mask, pixels, segmenter))
    with prefix_errors(source_name(image)):
        return compress_within_budget(codec, job)


def compress_eyes(
    source: ImageLike,
    eye: str | None,
    max_bytes: int | None,
    codec: str,
    *,
    bpp: float | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    weights: WeightsPath | None = None,
) -> dict[str, bytes]:
    """Return a file for each eye, by its side. A codec of whole frames keeps two eyes together, unless told."""
    check_codec_options(codec, max_bytes, bpp, weights)
    eyes = eyes_to_use(source, segmenter, eye) if eye or not CODECS[codec].keeps_frame else whole_images(source)
    return for_each_eye(
        partial(compress, max_bytes=max_bytes, codec=codec, bpp=bpp, segmenter=segmenter, weights=weights), eyes
    )


def decompress(
    data: bytes | bytearray | memoryview | str | os.PathLike[str],
    *,
    weights: WeightsPath | None = None,
    preview: bool = False,
) -> Pixels:
    """Open any file that `compress` wrote.

    Args:
        data: The file's bytes or path.
        weights: The weights that it was compressed with, if not the shipped ones.
        preview: Leave out the residual layer of "dsslic".

    Returns:
        Grey levels, as a uint8 array of the original size.

    Raises:
        ImageError: The file is damaged, or needs other weights.

    Example:
        >>> iriskit.decompress(iriskit.compress(iriskit.render_eye(1).image)).shape
        (480, 640)
    """
    if weights is None and not preview:
        return read_image(data)
    with prefix_errors(source_name(data)):
        content = contents_of(data, CodecError)
        if content.startswith(container.MAGIC):
            return decode_container(content, weights, preview)
    return read_image(data)


def check_codec_options(
    codec: str, max_bytes: int | None, bpp: float | None, weights: WeightsPath | None = None
) -> None:
    if codec not in CODECS:
        raise CodecError(f"unknown codec {codec!r}; choose from {', '.join(CODECS)}")
    limits = [limit for limit in (max_bytes, bpp) if limit is not None]
    if len(limits) > 1 or not all(0 < limit < math.inf for limit in limits):
        raise CodecError("give one budget above zero: bytes, or bits per pixel")
    # A missing library is not the fault of any one image.
    for load_library in CODECS[codec].libraries:
        load_library()
    if CODECS[codec].takes_weights:
        load_weights(codec, weights)
    elif weights:
        learned = " and ".join(name for name, each in CODECS.items() if each.takes_weights)
        raise CodecError(f"{codec} takes no weights; only {learned} do")


def iris_mask(pixels: Pixels, segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER) -> Mask:
    """Return the mask for a codec that takes one. It is only a hint, so an image without one eye gets an empty mask."""
    try:
        return segmentation_of(pixels, segmenter).iris
    except (NoIrisError, MultipleEyesError):
        return np.zeros(pixels.shape, np.bool_)
