"""Checking one person's captures against a gallery, and storing all of them or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from iriskit.api.pipeline import as_template
from iriskit.gallery.audit import Note, Trail, write_notes
from iriskit.gallery.duplicates import duplicate_error, held_by_others, look_for
from iriskit.gallery.index import Index
from iriskit.gallery.names import check_name, differing_attributes, quoted
from iriskit.gallery.preparation import Checks, Prepared
from iriskit.gallery.results import Enrollment
from iriskit.gallery.sides import Sided, objection, shares_an_eye, sided
from iriskit.gallery.store import Entry, StoredCapture
from iriskit.gallery.writer import Writer
from iriskit.support.errors import EnrollmentError, WrongEyeError


@dataclass(frozen=True)
class Desk:
    """Where an enrolment happens, and on what terms. `note` is the pattern of its audit events."""

    index: Index
    trail: Trail
    checks: Checks
    note: Note


@dataclass
class Person:
    name: str
    attributes: Mapping[str, str] = field(default_factory=dict)


def admit(
    desk: Desk, person: Person, batches: Sequence[Sequence[Prepared]], note: Note
) -> list[Enrollment | WrongEyeError]:
    """Check and store under the write lock, so that racing processes see each other's captures.

    Each of `batches` is the one or two eyes of a capture. One that is not this person's is refused alone. If any eye
    is another's, nothing is stored and the error is raised: the rest would be a second identity.
    """
    check_name(person.name)
    if desk.checks.duplicates:
        desk.index.snapshot()  # loads now, so that other writers do not wait for that
    with desk.trail.writing() as writer:
        encoder, own_id = desk.index.encoder(writer), writer.subject_id(person.name)
        batches = [[replace(new, template=as_template(new.template, encoder)) for new in eyes] for eyes in batches]
        note.subject, held = own_id, writer.captures([own_id]) if own_id else []
        fresh = [[new for new in eyes if not _held_as(new, held)] for eyes in batches]
        if desk.checks.duplicates:
            _require_no_duplicate(
                desk.index, writer, person.name, own_id, [new for eyes in fresh for new in eyes], note
            )
        before = sided(writer, held, encoder.scheme)
        refusals = _refusals(person.name, fresh, before) if desk.checks.own_eye else [None] * len(fresh)
        accepted = [new for eyes, refusal in zip(fresh, refusals, strict=True) if not refusal for new in eyes]
        entries = [
            Entry(person.name, n.eye, n.template, n.source, n.record, n.quality, person.attributes) for n in accepted
        ]
        if own_id and None in refusals:
            _add_attributes(writer, own_id, person, note)
        added = writer.add(entries, encoder.scheme, note.actor) if entries else range(0)
        note.subject = own_id or writer.subject_id(person.name)
        held = writer.captures([note.subject]) if note.subject else []

        results: list[Enrollment | WrongEyeError] = []
        unreported = set(added)
        for eyes, new_ones, refusal in zip(batches, fresh, refusals, strict=True):
            if refusal:
                write_notes(writer, replace(note).refused(refusal))
                results.append(refusal)
                continue
            stored = [capture for new in eyes if (capture := _held_as(new, held))]
            new_ids = [capture.id for capture in stored if capture.id in unreported]
            unreported -= set(new_ids)
            new_eye = bool(before) and any(not shares_an_eye([(n.eye, n.template)], before) for n in new_ones)
            detail = " ".join([*note.detail.split(), *["new_eye"] * new_eye])
            write_notes(writer, *(replace(note, capture=number, detail=detail) for number in new_ids))
            scores = [new.quality for new in eyes if new.quality is not None]
            eye = "both" if len({capture.eye for capture in stored}) == 2 else stored[0].eye
            ids = tuple(capture.id for capture in stored)
            results.append(Enrollment(person.name, eye, bool(new_ids), min(scores, default=None), new_eye, ids))
    return results


def _held_as(new: Prepared, held: Sequence[StoredCapture]) -> StoredCapture | None:
    return next((c for c in held if c.source == new.source and c.eye in (new.eye, new.given_eye)), None)


def _require_no_duplicate(
    index: Index, writer: Writer, name: str, own_id: int | None, fresh: Sequence[Prepared], note: Note
) -> None:
    found = {
        owner: pair
        for new, hits in zip(fresh, look_for(index.snapshot(), [new.disguises for new in fresh]), strict=True)
        for owner, pair in held_by_others(writer, name, own_id, new.eye, hits).items()
    }
    if found:
        note.other = min(found, key=lambda owner: found[owner].distance)
        raise duplicate_error(list(found.values()))


def _refusals(name: str, fresh: Sequence[Sequence[Prepared]], before: Sequence[Sided]) -> list[WrongEyeError | None]:
    """Each capture must fit those that were held, and those accepted before it."""
    held, refusals = list(before), []
    for eyes in fresh:
        trial, reason = list(held), None
        for new in eyes:
            reason = reason or objection(name, (new.eye, new.template), trial)
            trial.append((new.eye, new.template))
        refusals.append(WrongEyeError(reason) if reason else None)
        held = held if reason else trial
    return refusals


def _add_attributes(writer: Writer, own_id: int, person: Person, note: Note) -> None:
    """Enrolment may fill gaps. To change what is held is a correction, and may be the sign of another person."""
    name, held = writer.details([own_id])[own_id]
    if differing := differing_attributes(held, person.attributes):
        raise EnrollmentError(
            f"{quoted(name)} is enrolled with another {quoted(differing[0])}; "
            "if this is the same person, correct that first, and if not, use another name"
        )
    if not person.attributes.keys() <= held.keys():
        writer.replace_details(own_id, (name, {**person.attributes, **held}))
        write_notes(writer, Note(note.actor, "attributes", subject=own_id))
