"""ISO/IEC 39794-6 records in DER, and a passport's data group 4, which holds those or 19794-6 records."""

from collections.abc import Iterator
from datetime import UTC, datetime

from iriskit.formats.records import layout
from iriskit.formats.records.reader import Record, RecordImage, eye_of_code, parse_record
from iriskit.formats.wrappers.common import MAX_PARTS, joined, labelled, require_small
from iriskit.support.errors import RecordError

Tag = tuple[int, int]  # class and number
_UNIVERSAL, _APPLICATION, _CONTEXT = range(3)
_IRIS_BLOCK, _DATA_GROUP_4, _SEQUENCE = (_APPLICATION, 6), (_APPLICATION, 22), (_UNIVERSAL, 16)
_TEMPLATE_GROUP, _TEMPLATE, _DATA_BLOCK = (_APPLICATION, 0x61), (_APPLICATION, 0x60), (_APPLICATION, 0x2E)
_FORMATS = ("pgm", "ppm", "png", "jpeg2000", "jpeg2000")
_MOST_IMAGES = 64


def is_iris_block(start: bytes) -> bool:
    return _first_inside(start, 0x66).startswith(b"\xa0")


def is_data_group(start: bytes) -> bool:
    return _first_inside(start, 0x76).startswith(b"\x7f\x61")


def read_iris_block(data: bytes) -> Record:
    require_small(data)
    try:
        return _iris_block(_fields(data, first_only=True)[_IRIS_BLOCK])
    except (KeyError, IndexError, ValueError, OverflowError):
        raise RecordError("the ISO/IEC 39794-6 record is damaged or truncated") from None


def read_data_group(data: bytes) -> Record:
    require_small(data)
    try:
        group = _fields(_fields(data, first_only=True)[_DATA_GROUP_4])[_TEMPLATE_GROUP]
        templates = [_fields(content) for tag, content in _children(group) if tag == _TEMPLATE]
        return joined([_record_in(template) for template in templates], "passport's data group")
    except (KeyError, IndexError, ValueError, OverflowError):
        raise RecordError("the passport's data group 4 is damaged or truncated") from None


def _record_in(template: dict[Tag, bytes]) -> Record:
    block = template[_DATA_BLOCK]
    record = (
        parse_record(block) if block.startswith(layout.MAGIC) else _iris_block(_fields(_field(block, 1))[_IRIS_BLOCK])
    )
    # The header's subtype counts as a record does: 1 is right, and 2 is left.
    subtype = _fields(template.get((_CONTEXT, 1), b"")).get((_CONTEXT, 2), b"\0")
    return labelled(record, layout.EYES[code] if (code := subtype[-1] & 3) < 3 else None)


def _iris_block(content: bytes) -> Record:
    representations = [part for tag, part in _children(_field(content, 1)) if tag == _SEQUENCE]
    if not 0 < len(representations) <= _MOST_IMAGES:
        raise RecordError(f"the record must hold 1 to {_MOST_IMAGES} images, and has {len(representations)}")
    return Record(_integer(_field(_field(content, 0), 1)), tuple(map(_image, representations)))


def _image(content: bytes) -> RecordImage:
    parts = {number: part for (_, number), part in _children(content)}
    scores = (_fields(_field(block, 1)).get((_CONTEXT, 0)) for _, block in _children(parts.get(11, b"")))
    quality = next((value for score in scores if score and (value := _integer(score)) <= 100), None)
    across, down = (_integer(parts.get(number, b"\0")) & 3 for number in (4, 5))
    return RecordImage(
        eye_of_code(_integer(parts[0])),
        quality,
        layout.KIND_NAMES.get(_integer(_fields(parts[1]).get((_CONTEXT, 0), b"\0"))),
        _FORMATS[_integer(_field(parts[3], 0))],
        (0, 0),
        _integer(parts[2]),
        across | down << 2,
        parts[8],
        _time(parts.get(7, b"")),
    )


def _time(content: bytes) -> datetime | None:
    parts = {number: _integer(part) for (_, number), part in _children(content)}
    try:
        hour, minute, second, millisecond = (parts.get(number, 0) for number in range(3, 7))
        return datetime(parts[0], parts[1], parts[2], hour, minute, second, 1000 * millisecond, UTC)
    except (KeyError, ValueError):
        return None


def _children(content: bytes) -> Iterator[tuple[Tag, bytes]]:
    """Yield the values at one level. Only the known levels are ever entered, so nesting costs nothing."""
    from asn1crypto import parser

    for _ in range(MAX_PARTS if len(content) < 100_000 else 2 * _MOST_IMAGES):  # each step copies the rest
        if not content:
            return
        kind, _, number, header, inside, trailer = parser.parse(content)
        yield (kind, number), inside
        content = content[len(header) + len(inside) + len(trailer) :]
    raise RecordError("the file is damaged: it holds too many parts")


def _fields(content: bytes, first_only: bool = False) -> dict[Tag, bytes]:
    """A chip pads its files, so what follows the outermost value is not read."""
    return dict([next(_children(content))] if first_only else _children(content))


def _field(content: bytes, number: int) -> bytes:
    return _fields(content)[_CONTEXT, number]


def _integer(content: bytes) -> int:
    if not 0 < len(content) <= 4:
        raise ValueError
    return int.from_bytes(content)


def _first_inside(start: bytes, tag: int) -> bytes:
    """Return what follows a value's tag and length, if it has that tag."""
    if len(start) < 2 or start[0] != tag:
        return b""
    return start[2 + (start[1] & 0x7F if start[1] > 0x80 else 0) :]
