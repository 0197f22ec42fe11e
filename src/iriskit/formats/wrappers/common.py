"""The limits and checks that all wrappers share."""

from collections.abc import Sequence
from dataclasses import replace

from iriskit.formats.records.reader import Record
from iriskit.support.errors import RecordError

MAX_WRAPPER_BYTES = 64_000_000
MAX_PARTS = 1000  # records, elements or fields at one level


def require_small(data: bytes) -> None:
    if len(data) > MAX_WRAPPER_BYTES:
        raise RecordError(f"the file is over the limit of {MAX_WRAPPER_BYTES:,} bytes for its format")


def labelled(record: Record, side: str | None) -> Record:
    """Give a record's images the side that their wrapper states."""
    if side and (other := {image.eye for image in record.images} - {None, side}):
        raise RecordError(f"the file is damaged: it calls an eye {side}, and the record inside says {other.pop()}")
    return replace(record, images=tuple(replace(image, eye=image.eye or side) for image in record.images))


def joined(records: Sequence[Record], what: str) -> Record:
    if not records:
        raise RecordError(f"the {what} holds no iris image")
    return Record(records[0].edition, tuple(image for record in records for image in record.images))
