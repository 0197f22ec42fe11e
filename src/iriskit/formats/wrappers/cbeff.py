"""CBEFF in XML, as MOSIP uses it: a list of blocks, of which the irises hold ISO/IEC 19794-6 records."""

import base64
import io
import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from iriskit.formats.records.reader import Record, parse_record
from iriskit.formats.wrappers import armour, der
from iriskit.formats.wrappers.common import MAX_PARTS, joined, labelled, require_small
from iriskit.support.errors import ImageError, RecordError, prefix_errors

NAMESPACE = "http://docs.oasis-open.org/bias/ns/biaspatronformat-1.0/"
_ISO_OWNER, _IRIS_IMAGE = 257, 9
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<[?!\w]|\xff\xfe<\0|\xfe\xff\0<")
_DEEPEST, _MOST_ELEMENTS = 16, 50 * MAX_PARTS


def recognises(start: bytes) -> bool:
    return bool(_XML.match(start))


def read(data: bytes) -> Record:
    require_small(data)
    records = []
    for block in _iris_blocks(data):
        sides = {"left", "right"} & set(block.findtext("{*}BDBInfo/{*}Subtype", "").lower().split())
        side = sides.pop() if len(sides) == 1 else None
        # MOSIP lists an eye that could not be captured with no data.
        if text := "".join(block.findtext("{*}BDB", "").split()):
            with prefix_errors(f"its {side or 'unlabelled'} iris"):
                records.append(labelled(_record(text), side))
    return joined(records, "CBEFF file")


def write(records: Sequence[bytes]) -> bytes:
    """Wrap ISO records of one eye each."""
    root = ElementTree.Element("BIR", xmlns=NAMESPACE)
    _begin(root)
    for data in records:
        (image,) = parse_record(data).images
        _begin(block := ElementTree.SubElement(root, "BIR"))
        known = {
            "FormatOwner": _ISO_OWNER,
            "FormatType": _IRIS_IMAGE,
            "CreationDate": image.captured_at and image.captured_at.isoformat().replace("+00:00", "Z"),
            "Type": "Iris",
            "Subtype": image.eye and image.eye.title(),
            "Level": "Raw",
            "Purpose": "Enroll",
            "Quality": image.quality,
        }
        _add(block, "BDBInfo", **{name: value for name, value in known.items() if value is not None})
        ElementTree.SubElement(block, "BDB").text = base64.b64encode(data).decode()
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "UTF-8", xml_declaration=True))


def _begin(block: ElementTree.Element) -> None:
    for name in ("Version", "CBEFFVersion"):
        _add(block, name, Major=1, Minor=1)
    _add(block, "BIRInfo", Integrity="false")


def _add(parent: ElementTree.Element, name: str, **children: object) -> None:
    element = ElementTree.SubElement(parent, name)
    for child, value in children.items():
        ElementTree.SubElement(element, child).text = str(value)


def _record(text: str) -> Record:
    try:
        data = armour.decoded(text.encode())
        return der.read_iris_block(data) if der.is_iris_block(data) else parse_record(data)
    except ImageError as error:
        raise RecordError(f"the record is damaged, or of another format: {error}") from None


def _iris_blocks(data: bytes) -> Iterator[ElementTree.Element]:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    depth = 0
    try:
        for count, (event, element) in enumerate(iterparse(io.BytesIO(data), ("start", "end"), forbid_dtd=True)):
            name, depth = element.tag.rpartition("}")[2], depth + (1 if event == "start" else -1)
            if count == 0 and name != "BIR":
                raise RecordError("the file is XML, but not CBEFF; ANSI/NIST and ISO/IEC 39794 are read only in binary")
            if depth > _DEEPEST or count > 2 * _MOST_ELEMENTS:
                raise RecordError("the CBEFF file is damaged: it is nested too deeply, or holds too many parts")
            if (
                event == "end"
                and name == "BIR"
                and "iris" in element.findtext("{*}BDBInfo/{*}Type", "").lower().split()
            ):
                yield element
    except DefusedXmlException:
        raise RecordError("the XML has a DTD or entities, which are never read") from None
    except (ElementTree.ParseError, LookupError, ValueError) as cause:
        raise RecordError(f"the CBEFF file is damaged or truncated ({cause})") from None
