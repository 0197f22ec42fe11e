"""Adding ready templates in bulk: from an export, a manifest or folder of files, or tuples."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from iriskit.api.encoders import encoder_of, has_custom_calibration
from iriskit.api.listing import list_files
from iriskit.api.pipeline import TEMPLATE_SUFFIXES, stored_template
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR, ImpostorModel, per_try, strictest
from iriskit.core.template import Scheme
from iriskit.gallery import schema
from iriskit.gallery.duplicates import held_by_others, look_for
from iriskit.gallery.export_file import SUFFIX, Origin, read_export
from iriskit.gallery.index import Index
from iriskit.gallery.names import check_eye, check_name, differing_attributes, name_key, quoted
from iriskit.gallery.preparation import source_of
from iriskit.gallery.results import Duplicate, ImportReport
from iriskit.gallery.sides import contradiction, shares_an_eye
from iriskit.gallery.store import Entry
from iriskit.gallery.writer import Writer
from iriskit.matching.codes import BLOCK, Probe
from iriskit.matching.scores import TemplateIndex, search_shifts
from iriskit.support.errors import TemplateError, warn
from iriskit.support.parallel import batches, map_batch, tracked

Source: TypeAlias = str | os.PathLike[str] | Iterable[Sequence[Any]]
Attributes: TypeAlias = dict[str, dict[str, str]]  # by `name_key`


@dataclass(frozen=True)
class Terms:
    """An empty gallery takes on the source's encoder and its keeping no images, unless its user named their own."""

    actor: str
    encoder_named: bool
    images_named: bool
    check_duplicates: bool


def read_source(source: Source, key: bytes | None) -> tuple[Origin, Iterator[Entry]]:
    if not isinstance(source, str | os.PathLike):
        return Origin(), (_entry_of(*labelled) for labelled in source)
    if Path(source).suffix.lower() == SUFFIX:
        return read_export(Path(source), key)
    listed = list_files(source, suffixes=TEMPLATE_SUFFIXES, need_eyes=False)
    return Origin(), (_entry_of(capture.subject, capture.path, capture.eye or None) for capture in listed)


def import_into(index: Index, writer: Writer, origin: Origin, entries: Iterator[Entry], terms: Terms) -> ImportReport:
    """Add everything, and report on it. The caller decides whether the transaction stands."""
    first = list(islice(entries, 1))
    if not (first or origin.encoder):
        return ImportReport(0, {}, [], [])
    theirs = origin.encoder.scheme if origin.encoder else first[0].template.scheme
    own, empty = index.encoder(writer), not writer.subject_count()
    adopting = empty and not terms.encoder_named
    encoder = origin.encoder or encoder_of(theirs) if adopting and theirs.identity != own.scheme.identity else own
    calibrations, attributes = {theirs.impostors}, Attributes()
    incoming: Iterable[Entry] = _noted(chain(first, entries), encoder.scheme, calibrations, attributes)
    duplicates = []
    if terms.check_duplicates:  # before any write, which on SQLite could lock out the search's own connection
        incoming = list(incoming)
        duplicates = _duplicates(index, writer, incoming, encoder.scheme, origin)
    if empty and not terms.images_named and not origin.keep_images:
        writer.stop_keeping_images()
    if encoder is not own:
        writer.replace_codes({}, encoder.scheme)
    first_newcomer = 0 if terms.check_duplicates else writer.next_id(schema.people)
    added = writer.add(tracked(incoming, "Importing"), encoder.scheme, terms.actor)
    contradictions, new_eyes = _against_those_held(writer, added, first_newcomer or None, encoder.scheme)
    contradictions |= _join_attributes(writer, attributes) if not empty else {}
    _add_distinct(writer, origin.distinct)
    if adopting:
        if encoder is own and has_custom_calibration(own.scheme):
            calibrations.add(own.scheme.impostors)
        encoder = encoder.with_impostors(strictest(calibrations))
    if encoder.scheme != own.scheme:
        writer.replace_encoder(encoder)
    stricter = strictest(calibrations).threshold(DEFAULT_FMR) < encoder.scheme.impostors.threshold(DEFAULT_FMR)
    if added and not terms.encoder_named and stricter:
        warn("the templates have a stricter calibration than the gallery's, which applies; 'upgrade' changes it")
    return ImportReport(len(added), contradictions, new_eyes, duplicates)


def _entry_of(subject: str, template: Any, eye: str | None = None) -> Entry:
    check_name(subject)
    check_eye(eye)
    if (ready := stored_template(template)) is None:
        raise TemplateError(
            f"{quoted(subject)} comes with something other than a template; images go in through 'enroll'"
        )
    return Entry(subject, eye, ready, source_of(ready))


def _noted(
    entries: Iterable[Entry], scheme: Scheme, calibrations: set[ImpostorModel], attributes: Attributes
) -> Iterator[Entry]:
    """Check that the entries are of a gallery's encoder, and collect their calibrations and attributes."""
    for entry in entries:
        if entry.template.scheme is not scheme:
            scheme.require_same(entry.template.scheme)
            scheme = entry.template.scheme  # most likely the next entry's too
        calibrations.add(scheme.impostors)
        if entry.attributes:
            attributes.setdefault(name_key(entry.subject), {}).update(entry.attributes)
        yield entry


def _against_those_held(
    writer: Writer, added: range, first_newcomer: int | None, scheme: Scheme
) -> tuple[dict[str, str], list[str]]:
    """Return the subjects whose new captures contradict their others, and those who gain an eye on trust.

    Subjects from `first_newcomer` on are the source's own affair, so that any export comes back whole.
    """
    contradictions, new_eyes = {}, []
    for owners in batches(writer.owners_of(added, first_newcomer), BLOCK):
        listed, names = writer.captures(owners), writer.names(owners)
        by_owner = defaultdict(list)
        for capture, template in sorted(
            zip(listed, writer.templates(listed, scheme), strict=True), key=lambda p: p[0].id
        ):
            by_owner[capture.subject].append((capture.id in added, (capture.eye, template)))
        for owner, own in by_owner.items():
            held, new = ([eye for is_new, eye in own if is_new == wanted] for wanted in (False, True))
            linked = not held or shares_an_eye(new, held)
            if reason := contradiction(names[owner], held or new[:1], new if held else new[1:], linked):
                contradictions[names[owner]] = reason
            elif not linked:
                new_eyes.append(names[owner])
    return contradictions, new_eyes


def _join_attributes(writer: Writer, attributes: Attributes) -> dict[str, str]:
    """Fill the gaps in what is held. Return the subjects for whom the source says otherwise; what is held stays."""
    contradictions = {}
    for keys in batches(attributes, BLOCK):
        for owner, (name, held) in writer.details(writer.subject_ids(keys).values()).items():
            given = attributes[name_key(name)]
            if differing := differing_attributes(held, given):
                contradictions[name] = f"{quoted(name)} is held with another {quoted(differing[0])}"
            if not given.keys() <= held.keys():
                writer.replace_details(owner, (name, given | dict(held)))
    return contradictions


def _add_distinct(writer: Writer, pairs: Sequence[tuple[str, str]]) -> None:
    ids, known = writer.subject_ids(chain(*pairs)), set(map(frozenset, writer.distinct_pairs().values()))
    for first, second in ((name_key(a), name_key(b)) for a, b in pairs):
        if first in ids and frozenset((ids[first], other := ids.get(second, second))) not in known:
            writer.add_distinct(ids[first], other)


def _duplicates(
    index: Index, writer: Writer, entries: Sequence[Entry], scheme: Scheme, origin: Origin
) -> list[Duplicate]:
    """Check each new entry as enrolment would: against the gallery, and against the entries before it."""
    ids, snapshot = writer.subject_ids(entry.subject for entry in entries), index.snapshot()
    held = {(c.subject, c.eye, c.source) for c in writer.captures(ids.values())}
    entries = [e for e in entries if (ids.get(name_key(e.subject)), e.eye, e.source) not in held]
    if not entries:
        return []
    among = TemplateIndex(entry.template for entry in entries)
    threshold = scheme.impostors.threshold(per_try(DEFAULT_FPIR, snapshot.size + len(entries)))
    found: list[Duplicate] = []

    def matches_before(place: int) -> list[Duplicate]:
        entry, probe = entries[place], Probe(entries[place].template, search_shifts(scheme))
        distances = among.block_scores(probe, np.arange(place // BLOCK + 1)).distance[:place]
        return [
            Duplicate(entries[other].subject, entry.subject, float(distances[other]), entries[other].eye, entry.eye)
            for other in np.flatnonzero(distances <= threshold).tolist()
        ]

    for places in tracked(list(batches(range(len(entries)), BLOCK)), "Checking"):
        part = [entries[place] for place in places]
        for entry, hits in zip(part, look_for(snapshot, [[entry.template] for entry in part]), strict=True):
            found += held_by_others(writer, entry.subject, ids.get(name_key(entry.subject)), entry.eye, hits).values()
        found += chain(*map_batch(matches_before, places))
    settled = {frozenset(map(name_key, pair)) for pair in origin.distinct}
    closest: dict[frozenset[str], Duplicate] = {}
    for pair in sorted(found, key=lambda pair: pair.distance):
        if len(names := frozenset(map(name_key, (pair.first, pair.second)))) == 2 and names not in settled:
            closest.setdefault(names, pair)
    return list(closest.values())
