"""The kinds of file that hold an eye's image, and all that differs between them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from iriskit.compression.codecs import decode_container
from iriskit.formats import container, raster
from iriskit.formats.records import layout
from iriskit.formats.records.reader import parse_record
from iriskit.support.arrays import Pixels


@dataclass(frozen=True)
class EyeImage:
    """An image, with its eye and time if its file states them."""

    pixels: Pixels = field(repr=False)
    eye: str | None = None
    captured_at: datetime | None = None


@dataclass(frozen=True)
class ImageFormat:
    """`recognises` gets a file's first `START_BYTES`. `read` gives its one eye, and never chooses between two.

    A format that can hold both eyes has `read_both`, which gives (left, right), or None if this file does not.
    """

    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read: Callable[[bytes], EyeImage]
    read_both: Callable[[bytes], tuple[Pixels, Pixels] | None] | None = None


def _read_record(data: bytes) -> EyeImage:
    image = parse_record(data).only_eye()
    return EyeImage(image.pixels, image.eye, image.captured_at)


def _read_both_in_record(data: bytes) -> tuple[Pixels, Pixels] | None:
    record = parse_record(data)
    left, right = (
        replace(record, images=tuple(image for image in record.images if image.eye == side))
        for side in ("left", "right")
    )
    return (left.only_eye().pixels, right.only_eye().pixels) if left.images and right.images else None


START_BYTES = 32
IMAGE_FORMATS = {
    "record": ImageFormat(
        (".iso", ".iso2011", ".iir"), lambda start: start.startswith(layout.MAGIC), _read_record, _read_both_in_record
    ),
    "container": ImageFormat(
        (container.SUFFIX,),
        lambda start: start.startswith(container.MAGIC),
        lambda data: EyeImage(decode_container(data)),
    ),
    "raster": ImageFormat(raster.SUFFIXES, raster.recognises, lambda data: EyeImage(raster.grey(raster.decode(data)))),
}
IMAGE_SUFFIXES = frozenset(suffix for each in IMAGE_FORMATS.values() for suffix in each.suffixes)


def format_of(start: bytes) -> ImageFormat:
    """What nothing else recognises goes to the last row, whose errors say what is wrong with it."""
    *particular, ordinary = IMAGE_FORMATS.values()
    return next((each for each in particular if each.recognises(start[:START_BYTES])), ordinary)
