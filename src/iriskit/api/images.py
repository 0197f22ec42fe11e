"""Reading and finding images, in whatever form users have them."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from iriskit.formats import container
from iriskit.formats.raster import FORMATS, decode, grey, saved
from iriskit.formats.records import layout
from iriskit.formats.records.reader import parse_record
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ImageError, naming
from iriskit.support.files import MAX_FILE_BYTES, read_file, source_name, write_file

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Image.Image

SUFFIXES = frozenset(
    {
        ".bmp",
        ".j2k",
        ".jp2",
        ".jpeg",
        ".jpg",
        ".pgm",
        ".png",
        ".pnm",
        ".ppm",
        ".tif",
        ".tiff",
        ".webp",
        ".iso",
        ".iso2011",
        ".iir",
        ".avif",
        container.SUFFIX,
    }
)


def read_image(image: ImageLike) -> Pixels:
    """Return a path, file contents, array or Pillow image as a 2-D uint8 array.

    A file may also be an ISO record of one eye, or what `compress` wrote.
    Colour is read through its red channel, the nearest to infrared; colour arrays are taken as RGB(A).
    EXIF rotation is applied. Deeper samples are scaled from the 8, 10, 12, 14 or 16 bits that they use.
    """
    with naming(source_name(image)):
        if isinstance(image, str | os.PathLike):
            image = read_file(image, MAX_FILE_BYTES, ImageError)
        if isinstance(image, np.ndarray):
            return grey(image)
        if not isinstance(image, bytes | bytearray | memoryview | Image.Image):
            raise ImageError(f"expected a path, bytes, an array or a Pillow image, not {type(image).__name__}")
        if isinstance(image, Image.Image):
            return grey(decode(image))
        data = bytes(image)
        if data.startswith(container.MAGIC):
            from iriskit.compression.decoding import decode_container

            return decode_container(data)
        return parse_record(data).only_eye().pixels if data.startswith(layout.MAGIC) else grey(decode(data))


def png_bytes(pixels: Array) -> bytes:
    """Return a grey, boolean or RGB array as a PNG file."""
    return saved(pixels, "PNG", compress_level=2)


def write_png(path: Path, pixels: Array, *, overwrite: bool = False) -> None:
    write_file(path, png_bytes(pixels), overwrite=overwrite)


def holds_image(path: Path) -> bool:
    """Tell whether a file begins as one that `read_image` takes. Raises `OSError` if it cannot be opened."""
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith((container.MAGIC, layout.MAGIC)):
        return True
    Image.init()
    # Pillow's own tests of a file's first bytes. One gives a text for a format that it knows but was built without.
    return any(accepts and accepts(start) for name, (_, accepts) in Image.OPEN.items() if name in FORMATS)
