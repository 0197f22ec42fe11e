"""Enrolling many people, each in a transaction of their own, so that an interrupted run keeps what it did."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from iriskit.api.bursts import is_burst
from iriskit.api.images import read_eye_image
from iriskit.api.pipeline import stored_template
from iriskit.gallery.enrollment import Desk, Person, admit
from iriskit.gallery.names import EYES, check_name, name_key, quoted
from iriskit.gallery.preparation import GivenEye, Prepared, source_of
from iriskit.gallery.probes import Probes
from iriskit.gallery.results import Enrollment
from iriskit.gallery.sides import side_of
from iriskit.gallery.store import Store
from iriskit.support.errors import ClusterError, EnrollmentError, GalleryError, IrisError, WrongEyeError, with_prefix
from iriskit.support.files import source_name
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.support.pools import stream

# A subject, a capture, and optionally its eye.
Labelled: TypeAlias = tuple[str, Probes] | tuple[str, Probes, str | None]
Preparing: TypeAlias = Callable[[tuple[Probes, GivenEye]], list[Prepared]]
Outcome: TypeAlias = Enrollment | IrisError


def admit_all(
    desk: Desk, listed: Sequence[Any], preparing: Preparing, attributes: dict[str, dict[str, str]]
) -> list[Outcome]:
    """Return an outcome for each (subject, capture, eye). `attributes` are by `name_key`."""
    outcomes: dict[int, Outcome] = _already_enrolled(desk, listed)
    by_subject = defaultdict(list)
    for place, (subject, _, _) in enumerate(listed):
        if fault := keeping_errors(check_name)(subject):
            outcomes[place] = fault
        elif place not in outcomes or attributes.get(name_key(subject)):
            by_subject[name_key(subject)].append(place)
    to_do = [(listed[place][1], GivenEye(listed[place][2])) for places in by_subject.values() for place in places]
    prepared = stream(desk.index.pool, preparing, to_do, "Enrolling")
    for key, places in by_subject.items():
        person = Person(listed[places[0]][0], attributes.get(key, {}))
        own = _admit_person(desk, person, [(listed[place], next(prepared)) for place in places])
        outcomes.update(zip(places, own, strict=True))
    next(prepared, None)  # ends the progress bar
    return [outcomes[place] for place in range(len(listed))]


def _admit_person(desk: Desk, person: Person, rows: Sequence[tuple[Any, list[Prepared] | IrisError]]) -> list[Outcome]:
    ready, note = [eyes for _, eyes in rows if not isinstance(eyes, IrisError)], replace(desk.note)
    results: Sequence[Outcome] = []
    try:
        with desk.trail.refusals(note):
            if ready:
                _require_each_side(desk, person.name, rows)
                results = admit(desk, person, ready, note)
    except (GalleryError, ClusterError):  # a full disk, say: the rest would fail too
        raise
    except IrisError as error:
        results = [error] * len(ready)
    outcomes: list[Outcome] = []
    answers = iter(results)
    for (_, capture, _), eyes in rows:
        if isinstance(eyes, IrisError):
            desk.trail.soon(replace(desk.note, subject=note.subject).refused(eyes))
            outcomes.append(eyes)
        elif isinstance(answer := next(answers), IrisError):
            outcomes.append(with_prefix(source_name(capture, "capture"), answer))
        else:
            outcomes.append(answer)
    return outcomes


def _require_each_side(desk: Desk, name: str, rows: Sequence[tuple[Any, list[Prepared] | IrisError]]) -> None:
    """An eye with no usable capture goes unchecked, and could be the one that is held under another name."""
    failed = {
        eye
        for (_, _, eye), eyes in rows
        if isinstance(eyes, IrisError) and not isinstance(eyes, WrongEyeError) and eye and eye in EYES
    }
    missing = failed - {new.eye for _, eyes in rows if not isinstance(eyes, IrisError) for new in eyes}
    if missing:
        with Store.open(desk.index.database) as store:
            missing -= {capture.eye for capture in store.captures(store.subject_ids([name]).values())}
    if missing:
        raise EnrollmentError(
            f"nothing of {quoted(name)} is enrolled, as their {min(missing)} eye has no usable capture; "
            "take that again, or leave it out"
        )


def _already_enrolled(desk: Desk, listed: Sequence[Any]) -> dict[int, Outcome]:
    """Reading an image takes a twentieth of the time of preparing it, so a resumed run soon catches up."""
    with Store.open(desk.index.database) as store:
        ids = store.subject_ids(subject for subject, _, _ in listed if isinstance(subject, str))
        held = {(c.subject, c.eye, c.source): c.id for c in store.captures(ids.values())}

    def known(labelled: Any) -> Enrollment | None:
        subject, capture, given_eye = labelled
        if not isinstance(subject, str) or not (owner := ids.get(name_key(subject))):
            return None
        if isinstance(capture, tuple | dict) or is_burst(capture) or stored_template(capture):
            return None
        image = read_eye_image(capture)
        eye = side_of(given_eye, image.eye, desk.checks.own_eye)
        number = held.get((owner, eye, source_of(image)))
        return Enrollment(subject, eye, False, None, captures=(number,)) if number else None

    answers = map_batch(keeping_errors(known), listed) if held else []
    return {place: answer for place, answer in enumerate(answers) if isinstance(answer, Enrollment)}
