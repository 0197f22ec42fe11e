"""Every kind of file that gives a `Record`."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from iriskit.formats.records import layout
from iriskit.formats.records.reader import Record, parse_record
from iriskit.formats.wrappers import ansi_nist, armour, cbeff, der
from iriskit.support.errors import RecordError, prefix_errors
from iriskit.support.files import contents_of, source_name

START_BYTES = 256  # enough to tell any format by, even as a data URL


@dataclass(frozen=True)
class RecordFormat:
    """A file with one of `suffixes` counts as a damaged record if it is none. Others are judged by content alone."""

    suffixes: tuple[str, ...]
    recognises: Callable[[bytes], bool]
    read: Callable[[bytes], Record]


RECORD_FORMATS = {
    "19794-6": RecordFormat((".iso", ".iso2011", ".iir"), lambda start: start.startswith(layout.MAGIC), parse_record),
    "39794-6": RecordFormat((), der.is_iris_block, der.read_iris_block),
    "dg4": RecordFormat((), der.is_data_group, der.read_data_group),
    "cbeff": RecordFormat((), cbeff.recognises, cbeff.read),
    "ansi-nist": RecordFormat((".an2",), ansi_nist.recognises, ansi_nist.read),
}


def record_format(start: bytes) -> RecordFormat | None:
    return next((each for each in RECORD_FORMATS.values() if each.recognises(start[:START_BYTES])), None)


def read_record(data: bytes | bytearray | memoryview | str | os.PathLike[str]) -> Record:
    """Parse an iris record: ISO/IEC 19794-6 or 39794-6, a passport's DG4, CBEFF XML or ANSI/NIST, or base64 of one.

    Args:
        data: The record's bytes or path.

    Returns:
        A `Record`. Its images are decoded when their pixels are read.

    Raises:
        RecordError: It is no such record, or is damaged.

    Example:
        >>> record = iriskit.read_record(iriskit.write_record(iriskit.render_eye(1).image, "left"))
        >>> [image.eye for image in record.images]
        ['left']
    """
    with prefix_errors(source_name(data, "record")):
        content = contents_of(data, RecordError)
        if record_format(armour.decoded_start(content[:START_BYTES])):
            content = armour.decoded(content)
        return (record_format(content) or RECORD_FORMATS["19794-6"]).read(content)
