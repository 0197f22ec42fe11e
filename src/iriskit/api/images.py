"""Reading and finding images, in whatever form users have them."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from iriskit.api.image_formats import EyeImage, format_of, images_in
from iriskit.formats.raster import decode, grey, raster_bytes
from iriskit.formats.records.formats import START_BYTES
from iriskit.formats.wrappers import armour, cbeff
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ImageError, prefix_errors
from iriskit.support.files import contents_of, source_name, write_file

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Image.Image | EyeImage


def read_image(image: ImageLike) -> Pixels:
    """Read an image as every later stage sees it.

    Colour is read through its red channel, the nearest to infrared; colour arrays are taken as RGB(A). EXIF rotation
    is applied. Deeper samples are scaled from the 8, 10, 12, 14 or 16 bits that they use.

    Args:
        image: A path, a file's bytes, an array or a Pillow image. A file may also be a record of one eye, what
            `compress` wrote, base64 of any of these, or the bare bytes of a 640x480 frame.

    Returns:
        Grey levels, as a uint8 array of height x width.

    Raises:
        ImageError: The input is missing, damaged, too large or not an image.

    Example:
        >>> iriskit.read_image(np.zeros((480, 640, 3), np.uint8)).shape
        (480, 640)
    """
    return read_eye_image(image).pixels


def read_eye_image(image: ImageLike) -> EyeImage:
    """Like `read_image`, with what the file says of the image. A path is read once, since it may be a pipe."""
    return _read(image, every=False)[0]


def read_all_images(image: ImageLike) -> list[EyeImage]:
    """Like `read_eye_image`, but a record may give two."""
    return _read(image, every=True)


def _read(image: ImageLike, every: bool) -> list[EyeImage]:
    with prefix_errors(source_name(image)):
        if isinstance(image, EyeImage):
            return [image]
        if isinstance(image, np.ndarray):
            return [EyeImage(grey(image))]
        if isinstance(image, Image.Image):
            return [EyeImage(grey(decode(image)))]
        if not isinstance(image, str | os.PathLike | bytes | bytearray | memoryview):
            raise ImageError(f"expected a path, bytes, an array or a Pillow image, not {type(image).__name__}")
        return images_in(contents_of(image, ImageError), every)


def png_bytes(pixels: Array) -> bytes:
    """Return a grey, boolean or RGB array as a PNG file."""
    return raster_bytes(pixels, "PNG", compress_level=2)


def write_png(path: Path, pixels: Array, *, overwrite: bool = False) -> None:
    write_file(path, png_bytes(pixels), overwrite=overwrite)


def holds_image(path: Path) -> bool:
    """Tell whether a file begins as one that `read_image` takes. Raises `OSError` if it cannot be opened."""
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    # Most XML beside images is not CBEFF, and most text is not base64.
    is_other_xml = cbeff.recognises(start) and b"BIR" not in start.replace(b"\0", b"")
    return bool(format_of(start) or format_of(armour.decoded_start(start))) and not is_other_xml
