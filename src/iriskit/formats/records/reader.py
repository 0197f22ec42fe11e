"""Reading records of the 2005 and 2011 editions. Images are decoded only when asked for."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from iriskit.formats.raster import decode, grey
from iriskit.formats.records import layout
from iriskit.support.arrays import Pixels
from iriskit.support.errors import RecordError, warn


@dataclass(frozen=True)
class RecordImage:
    """One image of a record. What the record does not say is None.

    Attributes:
        eye: "left" or "right".
        quality: The stated score, from 0 to 100.
        kind: Such as "cropped" or "masked".
        format: How `data` is coded, such as "png".
        size: The stated width and height in pixels; 0 if not stated.
        depth: The stated bits per pixel.
        orientation: The record's flags for flipping, which `pixels` follows.
        data: The image as it is stored.
        captured_at: When it was taken, in UTC.

    Example:
        >>> record = iriskit.read_record(iriskit.write_record(iriskit.render_eye(1).image, "left"))
        >>> record.images[0].kind, record.images[0].pixels.ndim
        ('cropped', 2)
    """

    eye: str | None
    quality: int | None
    kind: str | None
    format: str
    size: tuple[int, int]  # width and height, as the record states them; 0 if it does not
    depth: int
    orientation: int = field(repr=False)
    data: bytes = field(repr=False)
    captured_at: datetime | None = None

    @property
    def pixels(self) -> Pixels:
        """The image as 8-bit grey, turned back if the record says that it is flipped."""
        width, height = self.size
        if self.format == "jpeg-ls":
            raise RecordError("the record holds JPEG-LS, which is not supported; convert it to JPEG 2000 or raw")
        # Writers give a colour image's depth either by channel or by pixel.
        bits = self.depth // 3 if self.depth >= 24 else self.depth
        if self.format.startswith("raw"):
            channels = 3 if self.format == "raw colour" else 1
            sample = np.dtype("u1" if bits <= 8 else ">u2")
            if len(self.data) != width * height * channels * sample.itemsize:
                raise RecordError(f"the record's {len(self.data):,} bytes are no raw image of {width}x{height}")
            pixels = grey(np.frombuffer(self.data, sample).reshape(height, width, channels).copy(), bits)
        else:
            pixels = grey(decode(self.data), bits)
            if 0 not in self.size and pixels.shape != (height, width):
                raise RecordError(f"the record says {width}x{height}, but its image is {pixels.shape[1]}x{len(pixels)}")
        across, down = (-1 if self.orientation >> shift & 3 == layout.FLIPPED else 1 for shift in (0, 2))
        return np.ascontiguousarray(pixels[::down, ::across])


@dataclass(frozen=True)
class Record:
    """An iris record, from `read_record`.

    Attributes:
        edition: 2005, 2011, or for ISO/IEC 39794-6 its year; None for ANSI/NIST.
        images: Each `RecordImage`, in the record's order.

    Example:
        >>> record = iriskit.read_record(iriskit.write_record(iriskit.render_eye(1).image, "left"))
        >>> record.edition, len(record.images)
        (2011, 1)
    """

    edition: int | None
    images: tuple[RecordImage, ...]

    def only_eye(self) -> RecordImage:
        """Choose the best image of the record's one eye.

        Returns:
            The `RecordImage` of the highest quality.

        Raises:
            RecordError: The record holds two eyes, or several unmarked images.

        Example:
            >>> record = iriskit.read_record(iriskit.write_record(iriskit.render_eye(1).image, "left"))
            >>> record.only_eye().eye
            'left'
        """
        eyes = {image.eye for image in self.images}
        if len(eyes) > 1 or (eyes == {None} and len(self.images) > 1):
            held = "two eyes" if eyes == {"left", "right"} else "several images, not all marked as one eye"
            raise RecordError(f"the record holds {held}; choose one with --eye, or from iriskit.read_eyes")
        return max(self.images, key=lambda image: image.quality or 0)


def parse_record(data: bytes) -> Record:
    if not data.startswith(layout.MAGIC):
        raise RecordError("not an ISO/IEC 19794-6 iris record")
    cursor = _Cursor(data)
    _, version, length = cursor.fields(layout.PREFIX)
    if version not in layout.EDITIONS:
        name = version.rstrip(b"\0").decode("ascii", "backslashreplace")
        draft = ", a draft of the standard" if name in ("013", "015") else ""
        raise RecordError(f"the record has version {name}{draft}; only 010 (2005) and 020 (2011) can be read")
    if length > len(data):
        raise RecordError(f"the record is truncated: it has {len(data):,} of its {length:,} bytes")
    edition = layout.EDITIONS[version]
    images = tuple(_images_2011(cursor) if edition == 2011 else _images_2005(cursor))
    # What is left could be another eye, hidden by a wrong count.
    if not images or data[cursor.position : max(length, cursor.position)]:
        raise RecordError("the record is damaged: its count of images does not fit its length")
    return Record(edition, images)


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        if self.position + count > len(self.data):
            raise RecordError("the record is truncated, or one of its lengths is wrong")
        self.position += count
        return self.data[self.position - count : self.position]

    def fields(self, shape: struct.Struct) -> tuple[Any, ...]:
        return shape.unpack(self.take(shape.size))


def _images_2011(cursor: _Cursor) -> Iterator[RecordImage]:
    for _ in range(cursor.fields(layout.HEADER_2011)[0]):
        start = cursor.position
        length, time, *_, blocks = cursor.fields(layout.CAPTURE_2011)
        scores = [cursor.fields(layout.QUALITY_2011)[0] for _ in range(blocks)]
        _, eye, kind, code, properties, width, height, depth, *_, image_length = cursor.fields(layout.IMAGE_2011)
        data = cursor.take(image_length)
        # Some writers, NIST's among them, get this length wrong; the image's own is the one to follow.
        if cursor.position - start != length:
            warn("the record misstates an image's length; read it anyway")
        quality = next((score for score in scores if score <= 100), None)
        yield RecordImage(
            eye_of_code(eye),
            quality,
            layout.KIND_NAMES.get(kind),
            _format(2011, code),
            (width, height),
            depth,
            properties & 15,
            data,
            _time(time),
        )


def _images_2005(cursor: _Cursor) -> Iterator[RecordImage]:
    _, eyes, _, properties, _, code, width, height, depth, polar, _ = cursor.fields(layout.HEADER_2005)
    if polar:
        raise RecordError("the record holds a polar image, which is not supported; only rectilinear ones are")
    for _ in range(eyes):
        eye, count = cursor.fields(layout.EYE_2005)
        for _ in range(count):
            _, score, _, _, length = cursor.fields(layout.IMAGE_2005)
            quality = score if 0 < score <= 100 else None
            yield RecordImage(
                eye_of_code(eye),
                quality,
                None,
                _format(2005, code),
                (width, height),
                depth,
                properties & 15,
                cursor.take(length),
            )


def _time(packed: bytes) -> datetime | None:
    """All ones mark an unknown part. Without a date there is no time; an unknown part of the day counts as 0."""
    year, month, day, *clock, millisecond = layout.TIME_2011.unpack(packed)
    hour, minute, second = (0 if part == 0xFF else part for part in clock)
    try:
        time = datetime(year, month, day, hour, minute, second, 1000 * millisecond if millisecond < 1000 else 0, UTC)
    except ValueError:
        return None
    return None if time == layout.NO_TIME else time


def eye_of_code(code: int) -> str | None:
    if code >= len(layout.EYES):
        raise RecordError(f"the record is damaged: {code} names no eye")
    return layout.EYES[code]


def _format(edition: int, code: int) -> str:
    if code not in layout.FORMATS[edition]:
        raise RecordError(f"the record's image format {code} is not one of the {edition} edition's")
    return layout.FORMATS[edition][code]
