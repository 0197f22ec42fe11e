"""Packing records of the 2011 edition."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from iriskit.core.geometry import Ellipse
from iriskit.formats import codestream
from iriskit.formats.records import layout

RECORD_OVERHEAD = layout.PREFIX.size + layout.HEADER_2011.size
IMAGE_OVERHEAD = layout.CAPTURE_2011.size + layout.QUALITY_2011.size + layout.IMAGE_2011.size
FORMAT_CODES = {name: code for code, name in layout.FORMATS[2011].items() if name != "raw"}


def _packed_time(time: datetime) -> bytes:
    return layout.TIME_2011.pack(*time.timetuple()[:6], time.microsecond // 1000)


@dataclass(frozen=True)
class Representation:
    """One image of a record, as the file `data` in a `codec`. `iris` is in that image's own pixels."""

    eye: str | None
    captured_at: datetime | None
    kind: str
    codec: str
    shape: tuple[int, int]
    iris: Ellipse
    quality: float
    data: bytes = field(repr=False)


def pack_record(images: Sequence[Representation]) -> bytes:
    eyes = {image.eye for image in images}
    parts = (_packed_image(number, image) for number, image in enumerate(images, 1))
    body = layout.HEADER_2011.pack(len(images), 0, 0 if None in eyes else len(eyes)) + b"".join(parts)
    return layout.PREFIX.pack(layout.MAGIC, b"020\0", layout.PREFIX.size + len(body)) + body


def _packed_image(number: int, image: Representation) -> bytes:
    iris, data = image.iris, image.data
    place = [
        min(max(round(value), 0), 0xFFFF) for value in (iris.x, iris.y, 2 * iris.radius) for _ in ("least", "most")
    ]
    # MOSIP checks these bits against the stored image, so they tell of that and not of its source.
    lossy = data.startswith(codestream.MAGICS) and not codestream.read_header(data).reversible
    properties = (layout.LOSSY if lossy else layout.LOSSLESS) | layout.NORMAL << 2 | layout.NORMAL
    description = number, layout.EYES.index(image.eye), layout.KINDS[image.kind], FORMAT_CODES[image.codec], properties
    time = _packed_time(image.captured_at or layout.NO_TIME)
    return b"".join([
        layout.CAPTURE_2011.pack(IMAGE_OVERHEAD + len(data), time, 0, 0, 0, 1),  # device unknown
        layout.QUALITY_2011.pack(round(image.quality), 0, 0),
        layout.IMAGE_2011.pack(*description, *image.shape[::-1], 8, 0, *[layout.UNKNOWN_ANGLE] * 2, *place, len(data)),
        data,
    ])  # fmt: skip
