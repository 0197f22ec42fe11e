"""The kinds of file that hold images of eyes, and all that differs between them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from iriskit.compression.codecs import decode_container
from iriskit.core.segmentation import Segmentation
from iriskit.formats import container, frames, raster, unread
from iriskit.formats.records.formats import RECORD_FORMATS, START_BYTES, RecordFormat
from iriskit.formats.records.reader import RecordImage
from iriskit.formats.wrappers import armour
from iriskit.quality.assessment import Quality
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError

BARE_SHAPE = (480, 640)  # what iris cameras' drivers hand over, with no header


@dataclass(frozen=True, eq=False)
class EyeImage:
    """One eye, from `read_eyes` or `best_captures`. It can be given wherever an image is taken.

    Attributes:
        pixels: Grey levels, as a 2-D uint8 array.
        eye: "left" or "right" as the person would say it, or None if that is not known.
        captured_at: When it was taken, if its file says.
        frame: Its place in a burst or video, from 0.
        quality: Its `Quality`, if it was chosen from a burst.
        segmentation: Its `Segmentation`, which later stages use as it is; or None if it shows no iris.
        source_name: What error messages call it.

    Example:
        >>> [image.eye for image in iriskit.read_eyes(iriskit.write_record(iriskit.render_eye(1).image, "left"))]
        ['left']
    """

    pixels: Pixels = field(repr=False)
    eye: str | None = None
    captured_at: datetime | None = None
    frame: int | None = None
    quality: Quality | None = field(default=None, repr=False)
    segmentation: Segmentation | None = field(default=None, repr=False)
    source_name: str = field(default="image", repr=False)


@dataclass(frozen=True)
class ImageFormat:
    """`recognises` gets a file's first `START_BYTES`. `read` gives its one picture, and never chooses between eyes.

    A format that can hold more has `read_all`, which gives the best picture of each side, and every unmarked one.
    """

    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read: Callable[[bytes], EyeImage]
    read_all: Callable[[bytes], list[EyeImage]] | None = None


def _of_records(kind: RecordFormat) -> ImageFormat:
    def decoded(image: RecordImage) -> EyeImage:
        return EyeImage(image.pixels, image.eye, image.captured_at)

    def read_all(data: bytes) -> list[EyeImage]:
        record = kind.read(data)
        by_side = {
            side: tuple(image for image in record.images if image.eye == side) for side in ("left", "right", None)
        }
        best = [replace(record, images=by_side[side]).only_eye() for side in ("left", "right") if by_side[side]]
        if len(best) + len(by_side[None]) > 2:
            raise ImageError(
                "the record holds several images, not all marked by eye; choose from read_record(...).images"
            )
        return [decoded(image) for image in (*best, *by_side[None])]

    return ImageFormat(kind.suffixes, kind.recognises, lambda data: decoded(kind.read(data).only_eye()), read_all)


def _refuse_video(_: bytes) -> EyeImage:
    raise ImageError("this is a video; take frames from it with iriskit.best_captures")


def _read_raster(data: bytes) -> EyeImage:
    """What nothing else recognises comes here too, to be told what is wrong with it."""
    if not raster.recognises(data[:START_BYTES]) or b"ftyphe" in data[:16]:
        for start in (data[:START_BYTES], armour.decoded_start(data[:START_BYTES])):
            if what := unread.describe(start):
                raise ImageError(f"iriskit does not read this format: it is {what}")
    return EyeImage(raster.grey(raster.decode(data)))


IMAGE_FORMATS = {
    **{name: _of_records(kind) for name, kind in RECORD_FORMATS.items()},
    "container": ImageFormat(
        (container.SUFFIX,),
        lambda start: start.startswith(container.MAGIC),
        lambda data: EyeImage(decode_container(data)),
    ),
    "video": ImageFormat(frames.SUFFIXES, frames.is_video, _refuse_video),
    "raster": ImageFormat((*raster.SUFFIXES, ".b64", ".raw"), raster.recognises, _read_raster),
}
IMAGE_SUFFIXES = frozenset(suffix for each in IMAGE_FORMATS.values() for suffix in each.suffixes)


def format_of(start: bytes) -> ImageFormat | None:
    return next((each for each in IMAGE_FORMATS.values() if each.recognises(start[:START_BYTES])), None)


def unarmoured(data: bytes) -> bytes:
    """Return a file as it is, or what it holds if it is base64 of one that we read."""
    start = data[:START_BYTES]
    if format_of(start) or not (inside := armour.decoded_start(start)):
        return data
    if format_of(inside) or (len(inside) > START_BYTES // 3 and _may_hold_bare_frame(data)):
        return armour.decoded(data)
    return data


def images_in(data: bytes, every: bool) -> list[EyeImage]:
    """Return a file's one picture, or `every` one."""
    known = format_of(data := unarmoured(data))
    if (is_bare := len(data) == BARE_SHAPE[0] * BARE_SHAPE[1]) and not known:
        return [_bare(data)]
    try:
        known = known or IMAGE_FORMATS["raster"]
        return known.read_all(data) if every and known.read_all else [known.read(data)]
    except ImageError:
        if is_bare:  # whose first grey levels happen to spell a format's mark
            return [_bare(data)]
        raise


def _bare(data: bytes) -> EyeImage:
    return EyeImage(np.frombuffer(data, np.uint8).reshape(BARE_SHAPE).copy())


def _may_hold_bare_frame(data: bytes) -> bool:
    return 0 <= len(data) * 3 / 4 / (BARE_SHAPE[0] * BARE_SHAPE[1]) - 1 < 0.05  # line breaks add a little
