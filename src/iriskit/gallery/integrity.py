"""Reading everything in a gallery, to find damage before a restore is the only cure."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from sqlalchemy import func, select

from iriskit.api.images import read_image
from iriskit.core.template import Scheme
from iriskit.gallery import schema
from iriskit.gallery.results import Integrity
from iriskit.gallery.sides import contradiction
from iriskit.gallery.store import Store, StoredCapture
from iriskit.matching.codes import BLOCK
from iriskit.support.errors import IrisError
from iriskit.support.parallel import batches, keeping_errors, map_batch, tracked

_MOST_NAMED = 10


def check(store: Store) -> Integrity:
    faults: list[str] = []

    def attempt(what: str, numbers: list[int], read: Callable[[int], object]) -> None:
        """Read each of some things, and note those that cannot be read or are wrong."""
        bad = [
            n
            for n in tracked(numbers, what)
            if (result := keeping_errors(read)(n)) is False or isinstance(result, IrisError)
        ]
        note(what, bad)

    def note(what: str, bad: list[int]) -> None:
        if bad:
            faults.append(f"{len(bad):,} damaged {what}: {', '.join(map(str, sorted(bad)[:_MOST_NAMED]))}")

    if store.connection.dialect.name == "sqlite":
        said = store.connection.exec_driver_sql(f"PRAGMA integrity_check({_MOST_NAMED})").scalars()
        faults += [f"SQLite: {line}" for line in said if line != "ok"]
    scheme, listed = store.encoder().scheme, store.captures()
    owners = np.zeros((len(states := store.block_states()), BLOCK), np.int32)
    note("captures", [c.id for c in listed if not 0 <= c.slot < owners.size])
    in_range = [c for c in listed if 0 <= c.slot < owners.size]
    owners.flat[[c.slot for c in in_range]] = [c.subject for c in in_range]
    attempt(
        "blocks of templates",
        [state.number for state in states],
        lambda n: bool(
            (store.block(n, scheme)["subject"] == owners[n]).all() and states[n].used == np.count_nonzero(owners[n])
        ),
    )
    ids = list(store.connection.scalars(select(schema.people.c.id).where(schema.people.c.id.is_not(None))))
    note("subjects", _damaged_subjects(store, ids) + list(set(ids) ^ {c.subject for c in listed}))
    images, bad_images = _read_images(store, listed)
    note("images, by capture", bad_images)
    attempt("findings of distinct people", [0], lambda _: store.distinct_pairs())
    events, last = store.connection.execute(select(func.count(), func.max(schema.events.c.id))).one()
    if events != (last or 0):
        faults.append(f"{last - events:,} events are missing from the audit trail")
    mixed = [] if faults else _mixed_subjects(store, listed, scheme)
    return Integrity(len(ids), len(listed), images, events, faults, mixed)


def _damaged_subjects(store: Store, ids: list[int]) -> list[int]:
    """Read each one's name and attributes, and see that a search would find them."""
    words, bad = schema.words, []
    indexed = set(map(tuple, store.connection.execute(select(words.c.bucket, words.c.subject))))
    for part in batches(ids, BLOCK):
        for some in [part] if isinstance(keeping_errors(store.details)(part), dict) else [[n] for n in part]:
            if isinstance(details := keeping_errors(store.details)(some), IrisError):
                bad += some
            else:
                bad += {r["subject"] for r in store.word_rows(details) if (r["bucket"], r["subject"]) not in indexed}
    return bad


def _read_images(store: Store, listed: list[StoredCapture]) -> tuple[int, list[int]]:
    count, bad = 0, []
    for part in tracked(list(batches(sorted(listed), BLOCK)), "Reading images"):
        if isinstance(records := keeping_errors(store.records)(part), IrisError):
            bad += [c.id for c in part if isinstance(keeping_errors(store.records)([c]), IrisError)]
            continue
        decoded = map_batch(keeping_errors(lambda record: read_image(record).size), list(records.values()))
        bad += [number for number, result in zip(records, decoded, strict=True) if isinstance(result, IrisError)]
        count += len(records)
    return count, bad


def _mixed_subjects(store: Store, listed: list[StoredCapture], scheme: Scheme) -> list[str]:
    by_subject = defaultdict(list)
    for capture in listed:
        by_subject[capture.subject].append(capture)
    mixed = []
    for part in batches((own for own in by_subject.values() if len(own) > 1), BLOCK):
        in_order = sorted((capture for own in part for capture in own), key=lambda capture: capture.slot)
        templates = dict(zip(in_order, store.templates(in_order, scheme), strict=True))
        for own in part:
            eyes = [(capture.eye, templates[capture]) for capture in sorted(own)]
            if contradiction("", eyes[:1], eyes[1:], unlabelled_may_be_new=True):
                mixed.append(own[0].subject)
    return list(store.names(mixed).values())
