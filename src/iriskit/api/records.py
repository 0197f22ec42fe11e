"""Making an ISO record of an image."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from iriskit.api.images import ImageLike, read_image
from iriskit.api.pipeline import locate
from iriskit.api.quality import assess
from iriskit.api.segmenters import DEFAULT_SEGMENTER, SegmenterName
from iriskit.compression.ordinary import jpeg2000
from iriskit.core.segmentation import Segmentation
from iriskit.formats import codestream
from iriskit.formats.raster import saved
from iriskit.formats.records import layout
from iriskit.formats.records.kinds import stored_pixels, window_for
from iriskit.formats.records.reader import parse_record
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError, RecordError, naming
from iriskit.support.files import MAX_FILE_BYTES, NamedBytes, read_file, source_name

_RECORD_OVERHEAD = layout.PREFIX.size + layout.HEADER_2011.size
_IMAGE_OVERHEAD = layout.CAPTURE_2011.size + layout.QUALITY_2011.size + layout.IMAGE_2011.size
_FORMAT_CODES = {name: code for code, name in layout.FORMATS[2011].items() if name != "raw"}


@dataclass(frozen=True)
class _Capture:
    name: str
    pixels: Pixels
    eye: str | None
    time: datetime | None


def write_record(
    image: ImageLike | Mapping[str, ImageLike],
    eye: str | None = None,
    *,
    kind: str = "cropped",
    codec: str = "jpeg2000",
    max_bytes: int | None = None,
    segmenter: SegmenterName | Segmentation = DEFAULT_SEGMENTER,
    captured_at: datetime | None = None,
) -> bytes:
    """Return an ISO/IEC 19794-6:2011 record of one image, or of {"left": image, "right": image}.

    `kind` is uncropped, vga, cropped or masked, and `codec` is png or jpeg2000. The image is lossless unless it
    must shrink to keep the whole record within `max_bytes`. An image that is itself a record keeps its eye, and its
    time unless `captured_at` is given. A time without a zone is local.
    """
    images: dict[str | None, ImageLike] = dict(image.items()) if isinstance(image, Mapping) else {eye: image}
    if not images or any(side not in layout.EYES for side in images):
        raise RecordError("each image's eye must be 'left', 'right' or None")
    check_options(kind, codec)
    budget = None if max_bytes is None else (max_bytes - _RECORD_OVERHEAD) // len(images)
    time = None if captured_at is None else _in_utc(captured_at)
    captures = [_read_capture(picture, side, time) for side, picture in images.items()]
    parts = [
        _representation(number, capture, kind, codec, budget, segmenter) for number, capture in enumerate(captures, 1)
    ]
    if budget is not None and (largest := max(map(len, parts))) > budget:
        raise RecordError(
            f"the record cannot be made smaller than {_RECORD_OVERHEAD + len(parts) * largest:,} bytes "
            f"as {codec}, which is over the {max_bytes:,} allowed"
        )
    eyes = {capture.eye for capture in captures}
    body = layout.HEADER_2011.pack(len(parts), 0, 0 if None in eyes else len(eyes)) + b"".join(parts)
    return layout.PREFIX.pack(layout.MAGIC, b"020\0", layout.PREFIX.size + len(body)) + body


def check_options(kind: str, codec: str) -> None:
    if kind not in layout.KINDS:
        raise RecordError(f"unknown kind {kind!r}; choose from {', '.join(layout.KINDS)}")
    if codec not in _FORMAT_CODES:
        raise RecordError(f"a record cannot hold {codec!r}; choose from {', '.join(_FORMAT_CODES)}")


def _in_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except (AttributeError, ValueError, OverflowError, OSError) as cause:
        raise RecordError("the capture time must be a datetime within the years 1 to 9999 in UTC") from cause


def _read_capture(image: ImageLike, eye: str | None, time: datetime | None) -> _Capture:
    name = source_name(image)
    with naming(name):
        if isinstance(image, str | os.PathLike):
            image = NamedBytes.of(read_file(image, MAX_FILE_BYTES, ImageError), name)
        if isinstance(image, bytes | bytearray | memoryview) and image[: len(layout.MAGIC)] == layout.MAGIC:
            stored = parse_record(bytes(image)).only_eye()
            if eye and stored.eye and eye != stored.eye:
                raise RecordError(f"the record says that this is the {stored.eye} eye, not the {eye}; give no eye")
            return _Capture(name, stored.pixels, eye or stored.eye, time or stored.captured_at)
    return _Capture(name, read_image(image), eye, time)


def _packed_time(time: datetime) -> bytes:
    return layout.TIME_2011.pack(*time.timetuple()[:6], time.microsecond // 1000)


def _representation(
    number: int,
    capture: _Capture,
    kind: str,
    codec: str,
    budget: int | None,
    segmenter: SegmenterName | Segmentation,
) -> bytes:
    source = capture.pixels
    with naming(capture.name):
        found = locate(source, segmenter, whole_eye=kind == "masked")
        window = window_for(kind, found)
        if max(window.shape) > 0xFFFF:
            raise RecordError("a record's image cannot be over 65,535 pixels on a side; use the cropped kind")
    pixels = stored_pixels(kind, source, found, window)
    room = MAX_FILE_BYTES if budget is None else budget - _IMAGE_OVERHEAD
    data = saved(pixels, "PNG", optimize=True) if codec == "png" else jpeg2000(pixels, room)
    iris = found.iris_boundary.transformed(window.from_image)
    place = [
        min(max(round(value), 0), 0xFFFF) for value in (iris.x, iris.y, 2 * iris.radius) for _ in ("least", "most")
    ]
    # MOSIP checks these bits against the stored image, so they tell of that and not of its source.
    compression = layout.LOSSLESS if codec == "png" or codestream.read_header(data).reversible else layout.LOSSY
    description = (
        number,
        layout.EYES.index(capture.eye),
        layout.KINDS[kind],
        _FORMAT_CODES[codec],
        compression | layout.NORMAL << 2 | layout.NORMAL,
    )
    time = _packed_time(capture.time or layout.NO_TIME)
    return b"".join([
        layout.CAPTURE_2011.pack(_IMAGE_OVERHEAD + len(data), time, 0, 0, 0, 1),  # device unknown
        layout.QUALITY_2011.pack(round(assess(source, segmenter=found).score), 0, 0),
        layout.IMAGE_2011.pack(*description, *pixels.shape[::-1], 8, 0, *[layout.UNKNOWN_ANGLE] * 2, *place, len(data)),
        data,
    ])  # fmt: skip
