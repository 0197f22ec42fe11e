"""Templates in bulk: the export file, version 1 (docs/gallery.md), and manifests or folders of template files."""

import base64
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from iriskit.api.encoders import encoder_of, has_custom_calibration
from iriskit.api.listing import list_files
from iriskit.api.pipeline import TEMPLATE_SUFFIXES, CaptureLike, stored_template
from iriskit.core.impostors import DEFAULT_FMR, ImpostorModel, strictest
from iriskit.core.template import Scheme, Template
from iriskit.encoding.encoder import Encoder
from iriskit.formats import open_iris
from iriskit.formats.layouts import eye_named
from iriskit.gallery.enrollment import Labelled, source_of
from iriskit.gallery.index import Index
from iriskit.gallery.schema import check_eye, check_name
from iriskit.gallery.store import Entry, Store
from iriskit.gallery.writer import Writer
from iriskit.matching.scores import BLOCK
from iriskit.support.errors import GalleryError, IrisWarning, TemplateError, prefix_errors
from iriskit.support.files import write_file
from iriskit.support.parallel import batches, tracked

SUFFIX, VERSION = ".jsonl", 1
_MAX_LINE = 2**28  # the first holds an encoder


@dataclass(frozen=True)
class _Origin:
    """What an export says of the gallery that it came from. Other sources say nothing."""

    encoder: Encoder | None = None
    keep_images: bool = True


def export(index: Index, path: Path, overwrite: bool) -> None:
    if path.suffix.lower() != SUFFIX or str(path.resolve()) == index.database.name:
        raise GalleryError(f"{path}: name the export NAME{SUFFIX}, other than the gallery itself")
    with Store.open(index.database) as store:
        lines = tracked(_export_lines(store, index.encoder(store)), "Exporting")
        write_file(path, lines, private=True, durable=True, overwrite=overwrite)


def import_into(
    index: Index, source: str | os.PathLike[str] | Iterable[Labelled], *, encoder_named: bool, images_named: bool
) -> int:
    """An empty gallery takes on the source's encoder and its keeping no images, unless its user named their own."""
    if isinstance(source, str | os.PathLike):
        origin, entries = _read_source(Path(source))
    else:
        origin, entries = _Origin(), (_entry_of(*labelled) for labelled in source)
    first = list(islice(entries, 1))
    if not (first or origin.encoder):
        return 0
    theirs = origin.encoder.scheme if origin.encoder else first[0].template.scheme
    with Writer.open(index.database) as writer:
        own, empty = index.encoder(writer), not writer.subject_count()
        adopting, encoder = empty and not encoder_named, own
        if empty and not images_named and not origin.keep_images:
            writer.stop_keeping_images()
        if adopting and theirs.identity != own.scheme.identity:
            encoder = origin.encoder or encoder_of(theirs)
            writer.replace_codes({}, encoder.scheme)
        calibrations = {theirs.impostors}
        suited = _suited(chain(first, entries), encoder.scheme, calibrations)
        added = writer.add(tracked(suited, "Importing"), encoder.scheme)
        if adopting:
            if encoder is own and has_custom_calibration(own.scheme):
                calibrations.add(own.scheme.impostors)
            encoder = encoder.with_impostors(strictest(calibrations))
        if encoder.scheme != own.scheme:
            writer.replace_encoder(encoder)
    applied, theirs_strictest = encoder.scheme.impostors, strictest(calibrations)
    if added and not encoder_named and theirs_strictest.threshold(DEFAULT_FMR) < applied.threshold(DEFAULT_FMR):
        advice = "the templates have a stricter calibration than the gallery's, which applies; 'upgrade' changes it"
        warnings.warn(advice, IrisWarning, stacklevel=3)
    return added


def _export_lines(store: Store, encoder: Encoder) -> Iterator[bytes]:
    listed, names = store.captures(), store.names()
    yield _line(
        {
            "iriskit_gallery": VERSION,
            "captures": len(listed),
            "keep_images": store.settings.keep_images,
            "encoder": json.loads(encoder.to_bytes(trainable=False)),
        }
    )
    for part in batches(listed, BLOCK):
        records = store.records(part)
        for capture, template in zip(part, store.templates(part, encoder.scheme), strict=True):
            if capture.subject not in names:
                raise store.database.damaged()
            files = {"template": template.to_bytes(), "record": records[capture.id]}
            texts = {name: base64.b64encode(data).decode() for name, data in files.items() if data}
            yield _line(
                {"subject": names[capture.subject], "eye": capture.eye, "source": f"{capture.source:x}", **texts}
            )


def _read_source(source: Path) -> tuple[_Origin, Iterator[Entry]]:
    """Return the entries in a file of lines, a manifest or a folder, and where they came from."""
    if source.suffix.lower() != SUFFIX:
        listed = list_files(source, suffixes=TEMPLATE_SUFFIXES, need_eyes=False)
        return _Origin(), (_entry_of(capture.subject, capture.path, capture.eye or None) for capture in listed)
    with prefix_errors(source):
        number, header = next(_objects(source), (0, {}))
        if not number:
            raise GalleryError("the file is empty")
        if "iriskit_gallery" not in header:
            return _Origin(), _entries(source, None)
        if (version := header["iriskit_gallery"]) != VERSION:
            raise GalleryError(f"the export has version {version}, not {VERSION}; upgrade iriskit")
        encoder = Encoder.from_bytes(_line(header.get("encoder", {})))
        return _Origin(encoder, bool(header.get("keep_images", True))), _entries(source, header.get("captures", -1))


def _entry_of(subject: str, template: CaptureLike, eye: str | None = None) -> Entry:
    check_name(subject)
    check_eye(eye)
    if (ready := stored_template(template)) is None:
        raise TemplateError(f"{subject!r} comes with something other than a template; images go in through 'enroll'")
    return Entry(subject, eye, ready, source_of(ready.packed))


def _suited(entries: Iterable[Entry], scheme: Scheme, calibrations: set[ImpostorModel]) -> Iterator[Entry]:
    """Check that the entries are of a gallery's encoder, and add theirs to `calibrations`."""
    for entry in entries:
        if entry.template.scheme is not scheme:
            scheme.require_same(entry.template.scheme)
            scheme = entry.template.scheme  # most likely the next entry's too
        calibrations.add(scheme.impostors)
        yield entry


def _entries(path: Path, expected: int | None) -> Iterator[Entry]:
    with prefix_errors(path):
        objects, count = _objects(path), 0
        if expected is not None:
            next(objects)
        for count, (number, fields) in enumerate(objects, 1):  # noqa: B007
            try:
                with prefix_errors(f"line {number}"):
                    yield _entry_in(fields)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise GalleryError(f"line {number} is not a subject with a template") from None
        if expected not in (None, count):
            raise GalleryError(f"the export is cut short or edited: it holds {count:,} captures, not {expected}")


def _entry_in(fields: Mapping[str, Any]) -> Entry:
    subject, eye = fields["subject"], eye_named(fields["eye"].strip()) if fields.get("eye") else None
    if "template" not in fields:
        return _entry_of(subject, open_iris.read_template(fields), eye)
    check_name(subject)
    template = Template.from_bytes(base64.b64decode(fields["template"]))
    source = int(fields["source"], 16) % 2**63 if "source" in fields else source_of(template.packed)
    return Entry(subject, eye, template, source, base64.b64decode(fields.get("record", "")) or None)


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    number = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), 1):
                if not line.isspace():
                    yield number, dict(json.loads(line))
    except OSError as cause:
        raise GalleryError(f"cannot be read: {cause.strerror}") from cause
    except (ValueError, TypeError, RecursionError):
        raise GalleryError(f"line {number} is not a whole JSON object") from None


def _line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"
