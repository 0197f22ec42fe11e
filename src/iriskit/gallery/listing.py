"""Listing people, and finding them by the words in their names and attributes."""

from collections.abc import Iterator, Sequence
from itertools import islice

from sqlalchemy import exists, func, select

from iriskit.gallery.names import EYES, words_in
from iriskit.gallery.results import Capture, Subject, utc
from iriskit.gallery.schema import captures, images, people, words
from iriskit.gallery.store import Store
from iriskit.support.errors import IrisError
from iriskit.support.parallel import batches

_AT_ONCE = 250
_COMMON = 2000  # subjects; counting a word's any further would not change the plan
_MOST_WORDS = 20


def list_subjects(store: Store, text: str | None, offset: int, limit: int | None) -> list[Subject]:
    if text is None and limit is None:
        return subjects_of(store, None)[offset:]
    if text is None:
        page = select(people.c.id).where(people.c.id.is_not(None)).order_by(people.c.id).offset(offset).limit(limit)
        return [each for ids in batches(store.connection.scalars(page), _AT_ONCE) for each in subjects_of(store, ids)]
    return list(islice(_found(store, words_in(text)), offset, None if limit is None else offset + limit))


def subjects_of(store: Store, ids: Sequence[int] | None) -> list[Subject]:
    """Return a few subjects, or all."""
    by_eye = (func.count().filter(captures.c.eye.is_not_distinct_from(eye)) for eye in EYES)
    wanted = captures.c.subject.is_not(None) if ids is None else captures.c.subject.in_(ids)
    query = select(captures.c.subject, *by_eye).where(wanted).group_by(captures.c.subject)
    counts = {owner: own for owner, *own in store.connection.execute(query).all()}
    names, attributes = store.names(ids), store.attributes(ids)
    ids = sorted(names) if ids is None else ids
    if not counts.keys() == names.keys() == set(ids):
        raise store.database.damaged()
    return [Subject(names[n], counts[n][0], counts[n][1], counts[n][2], attributes.get(n, {})) for n in ids]


def captures_of(store: Store, owner: int) -> list[Capture]:
    listed = sorted(store.captures([owner]))
    kept = select(images.c.id).where(images.c.id.in_([c.id for c in listed]), images.c.record.is_not(None))
    with_image = set(store.connection.scalars(kept))
    return [
        Capture(c.id, c.eye, utc(c.time) if c.time else None, c.quality, c.actor, c.id in with_image) for c in listed
    ]


def _found(store: Store, wanted: set[str]) -> Iterator[Subject]:
    """Walk the rarest word's subjects. Many words share a bucket, so each subject is read to make sure."""
    if not 0 < len(wanted) <= _MOST_WORDS:
        raise IrisError(f"search for 1 to {_MOST_WORDS} words")

    def frequency(bucket: int) -> int:
        some = select(words.c.subject).where(words.c.bucket == bucket).limit(_COMMON).subquery()
        return store.connection.scalar(select(func.count()).select_from(some)) or 0

    rarest, *others = sorted(set(map(store.cipher.bucket, wanted)), key=frequency)
    also = words.alias()
    has_others = [exists().where(also.c.bucket == bucket, also.c.subject == words.c.subject) for bucket in others]
    query = select(words.c.subject).where(words.c.bucket == rarest, *has_others).order_by(words.c.subject)
    last = 0
    while ids := store.connection.scalars(query.where(words.c.subject > last).limit(_AT_ONCE)).all():
        yield from (s for s in subjects_of(store, ids) if wanted <= words_in(s.name, *s.attributes.values()))
        last = ids[-1]
