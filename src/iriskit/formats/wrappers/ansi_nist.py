"""ANSI/NIST-ITL transactions in the traditional encoding. Their Type-17 records hold irises."""

import re
from datetime import UTC, datetime

from iriskit.formats.records import layout
from iriskit.formats.records.reader import Record, RecordImage, eye_of_code
from iriskit.formats.wrappers.common import MAX_PARTS, require_small
from iriskit.support.errors import RecordError

_FIELD, _SUBFIELD, _ITEM = b"\x1d", b"\x1e", b"\x1f"
_LENGTH = re.compile(rb"(\d{1,2})\.0{0,8}1:(\d{1,10})[\x1c\x1d]")
_IMAGE_FIELD = re.compile(rb"\x1d17\.0{0,6}999:")
_BINARY_TYPES = range(3, 9)  # these begin with their length in four bytes
_IRIS = 17
_FORMATS = {b"NONE": "raw", b"PNG": "png", b"JP2": "jpeg2000", b"JP2L": "jpeg2000", b"JPEGB": "jpeg", b"JPEGL": "jpeg"}
_KINDS = {b"%d" % code: name for name, code in layout.KINDS.items()}
_MOST_TEXT = 1_000_000  # bytes of one record's fields


def recognises(start: bytes) -> bool:
    return bool((match := _LENGTH.match(start)) and int(match[1]) == 1)


def read(data: bytes) -> Record:
    require_small(data)
    try:
        end = _end_of(data, 0, 1)
        contents = _fields(data[: end - 1])[3].split(_SUBFIELD, MAX_PARTS + 1)[1:]
        if len(contents) > MAX_PARTS:
            raise RecordError(f"the ANSI/NIST file is over the limit of {MAX_PARTS:,} records")
        images = []
        for kind in (int(listed.split(_ITEM)[0]) for listed in contents):
            start, end = end, _end_of(data, end, kind)
            if kind == _IRIS and (image := _iris(data[start : end - 1])):
                images.append(image)
    except (KeyError, ValueError, IndexError):
        raise RecordError("the ANSI/NIST file is damaged or truncated") from None
    if not images:
        raise RecordError("the ANSI/NIST file holds no iris image")
    return Record(None, tuple(images))


def _end_of(data: bytes, start: int, kind: int) -> int:
    if kind in _BINARY_TYPES:
        length = int.from_bytes(data[start : start + 4])
    elif (match := _LENGTH.match(data, start)) and int(match[1]) == kind:
        length = int(match[2])
    else:
        raise ValueError
    if length < 4 or start + length > len(data) or (kind not in _BINARY_TYPES and data[start + length - 1] != 0x1C):
        raise ValueError
    return start + length


def _fields(text: bytes) -> dict[int, bytes]:
    if len(text) > _MOST_TEXT:
        raise ValueError
    pairs = (field.partition(b":") for field in text.split(_FIELD))
    return {int(tag.partition(b".")[2]): value for tag, _, value in pairs}


def _iris(record: bytes) -> RecordImage | None:
    """A record of an eye that could not be captured has no image."""
    if not (image := _IMAGE_FIELD.search(record)):
        return None
    fields = _fields(record[: image.start()])
    if (form := _FORMATS.get(fields[11].strip().upper())) is None:
        raise RecordError("the ANSI/NIST file's iris is compressed as other than PNG, JPEG or JPEG 2000")
    size, data = (int(fields[6]), int(fields[7])), record[image.end() :]
    if form == "raw" and fields.get(13, b"GRAY") != b"GRAY":
        form = "raw colour"
    scores = (int(block.split(_ITEM)[0]) for block in fields.get(24, b"255").split(_SUBFIELD))
    quality = next((score for score in scores if 0 <= score <= 100), None)
    # Only raw data needs the stated size, and some writers get it wrong for the rest.
    stated = size if form.startswith("raw") else (0, 0)
    eye, kind = eye_of_code(abs(int(fields.get(3, b"0")))), _KINDS.get(fields.get(32, b""))
    return RecordImage(eye, quality, kind, form, stated, int(fields.get(12, b"8")), 0, data, _date(fields.get(5, b"")))


def _date(text: bytes) -> datetime | None:
    try:
        return datetime.strptime(text.decode(), "%Y%m%d").replace(tzinfo=UTC)
    except ValueError:
        return None
