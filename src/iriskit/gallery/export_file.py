"""The export file (docs/gallery-formats.md): JSON lines, each sealed by itself if there is a key."""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.formats import open_iris
from iriskit.formats.layouts import eye_named
from iriskit.gallery.cipher import CLEAR, BrokenSealError, Cipher, cipher_for, new_cipher
from iriskit.gallery.names import check_actor, check_name, checked_attributes
from iriskit.gallery.preparation import source_of
from iriskit.gallery.store import Entry, Store
from iriskit.matching.codes import BLOCK
from iriskit.support.errors import GalleryError, prefix_errors
from iriskit.support.parallel import batches

SUFFIX, VERSION = ".jsonl", 2
_MAX_LINE = 2**28  # the first holds an encoder
_LATEST_TIME = 250_000_000_000  # seconds, about where `datetime` ends


@dataclass(frozen=True)
class Origin:
    """What an export says of the gallery that it came from. Other sources say nothing."""

    encoder: Encoder | None = None
    keep_images: bool = True
    distinct: list[tuple[str, str]] = field(default_factory=list)


def export_lines(store: Store, encoder: Encoder) -> Iterator[bytes]:
    if (cipher := new_cipher(store.database.key)).header is None:
        yield from map(_line, _objects_of(store, encoder))
        return
    yield _line({"iriskit_gallery": VERSION, "cipher": _text(cipher.header)})
    for number, fields in enumerate(_objects_of(store, encoder)):
        yield _line({"sealed": _text(cipher.seal(_line(fields), f"export.{number}"))})


def read_export(path: Path, key: bytes | None) -> tuple[Origin, Iterator[Entry]]:
    """Return where a file's entries came from, and a stream of them. A file of one's own may have no header."""
    with prefix_errors(path):
        number, header = next(_objects_in(path, key), (0, {}))
        if not number:
            raise GalleryError("the file is empty, or cut short")
        if "iriskit_gallery" not in header:
            return Origin(), _entries(path, key, None)
        encoder = Encoder.from_bytes(_line(header.get("encoder", {})))
        try:
            distinct = [(first, second) for first, second in header.get("distinct", [])]
        except (ValueError, TypeError):
            raise GalleryError("its list of distinct people is damaged") from None
        for pair in distinct:
            for name in pair:
                check_name(name)
        origin = Origin(encoder, bool(header.get("keep_images", True)), distinct)
        return origin, _entries(path, key, header.get("captures", -1))


def _objects_of(store: Store, encoder: Encoder) -> Iterator[dict[str, Any]]:
    listed, names, attributes = store.captures(), store.names(), store.attributes()
    if not {capture.subject for capture in listed} <= names.keys():
        raise store.database.damaged()
    yield {
        "iriskit_gallery": VERSION,
        "captures": len(listed),
        "keep_images": store.settings.keep_images,
        "encoder": json.loads(encoder.to_bytes(trainable=False)),
        "distinct": [[names[a], names[b] if isinstance(b, int) else b] for a, b in store.distinct_pairs().values()],
    }
    for part in batches(listed, BLOCK):
        records = store.records(part)
        for capture, template in zip(part, store.templates(part, encoder.scheme), strict=True):
            known = {
                "attributes": attributes.get(capture.subject),
                "time": capture.time,
                "quality": capture.quality,
                "actor": capture.actor,
                "template": _text(template.to_bytes()),
                "record": _text(records[capture.id]) if capture.id in records else None,
            }
            always = {"subject": names[capture.subject], "eye": capture.eye, "source": f"{capture.source:x}"}
            yield always | {name: value for name, value in known.items() if value is not None}


def _entries(path: Path, key: bytes | None, expected: int | None) -> Iterator[Entry]:
    with prefix_errors(path):
        objects, count = _objects_in(path, key), 0
        if expected is not None:
            next(objects)
        for count, (number, fields) in enumerate(objects, 1):  # noqa: B007
            try:
                with prefix_errors(f"line {number}"):
                    yield _entry_in(fields)
            except (ValueError, KeyError, TypeError, AttributeError, OverflowError):
                raise GalleryError(f"line {number} is not a subject with a template") from None
        if expected not in (None, count):
            raise GalleryError(f"the export is cut short or edited: it holds {count:,} captures, not {expected}")


def _entry_in(fields: Mapping[str, Any]) -> Entry:
    subject, eye = fields["subject"], eye_named(fields["eye"].strip()) if fields.get("eye") else None
    check_name(subject)
    if "template" in fields:
        template = Template.from_bytes(base64.b64decode(fields["template"]))
    else:
        template = open_iris.read_template(fields)
    source = int(fields["source"], 16) % 2**63 if "source" in fields else source_of(template)
    if (actor := fields.get("actor")) is not None:
        check_actor(actor)
    record, attributes = (
        base64.b64decode(fields.get("record", "")) or None,
        checked_attributes(fields.get("attributes", {})),
    )
    quality, time = _number(fields.get("quality"), 100), _number(fields.get("time"), _LATEST_TIME)
    return Entry(subject, eye, template, source, record, quality, attributes, time, actor)


def _number(value: Any, most: float) -> float | None:
    if value is not None and not (math.isfinite(value) and 0 <= value <= most):
        raise ValueError
    return None if value is None else float(value)


def _objects_in(path: Path, key: bytes | None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and its object, opened if it is sealed."""
    number, sealed_lines = 0, 0
    cipher: Cipher = CLEAR
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
                if line.isspace():
                    continue
                fields = dict(json.loads(line))
                if cipher.header:
                    fields = json.loads(cipher.open(base64.b64decode(fields["sealed"]), f"export.{sealed_lines}"))
                    sealed_lines += 1
                elif (version := fields.get("iriskit_gallery", 1)) not in (1, VERSION):
                    raise GalleryError(f"the export has version {version}, past {VERSION}; upgrade iriskit")
                elif "iriskit_gallery" in fields and "cipher" in fields:
                    cipher = cipher_for(base64.b64decode(fields["cipher"]), key, "the export")
                    continue
                yield number, fields
    except OSError as cause:
        raise GalleryError(f"cannot be read: {cause.strerror}") from cause
    except (BrokenSealError, KeyError):
        raise GalleryError(f"line {number} was altered or moved") from None
    except (ValueError, TypeError, RecursionError):
        raise GalleryError(f"line {number} is not a whole JSON object") from None


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
