"""The audit trail: who did what, and when. It refers to people by id, so it never holds a name."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import or_, select

from iriskit.gallery.database import Database
from iriskit.gallery.forks import no_fork_meanwhile, watch_forks
from iriskit.gallery.names import check_actor
from iriskit.gallery.results import Event, utc
from iriskit.gallery.schema import events
from iriskit.gallery.store import Store
from iriskit.gallery.writer import Writer
from iriskit.support.errors import ClusterError, GalleryError, IrisError, warn

DONE, MATCH, NO_MATCH, REFUSED = OUTCOMES = "done", "match", "no match", "refused"
ACTIONS = (
    "create", "migrate", "enroll", "verify", "identify", "search", "image", "attributes", "rename", "merge",
    "remove", "remove capture", "duplicates", "distinct", "export", "import", "check import", "upgrade",
    "backup", "restore", "check", "change key", "add token", "revoke token", "request",
)  # fmt: skip
_DELAY_SECONDS = 0.25


@dataclass
class Note:
    """An event that is still to be written. No text that a user gave about a subject goes into `detail`."""

    actor: str
    action: str
    outcome: str = DONE
    subject: int | None = None
    other: int | None = None
    capture: int | None = None
    detail: str = ""
    time: float | None = None  # by default, when it is handed over

    def refused(self, error: IrisError) -> "Note":
        self.outcome, self.detail = REFUSED, " ".join([type(error).__name__, *self.detail.split()])
        return self


def write_notes(writer: Writer, *notes: Note) -> None:
    if notes:
        numbered, now = enumerate(notes, writer.next_id(events)), time.time()
        writer.insert(events, [{**vars(note), "id": number, "time": note.time or now} for number, note in numbered])


class Trail:
    """Writes the events that change nothing. Those of a moment share a transaction, so no search waits for the disk.

    If they cannot be written they are kept, and the next one raises the error: nothing goes on unrecorded.
    """

    def __init__(self, database: Database, enabled: bool) -> None:
        self._database, self._enabled = database, enabled
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        self._waiting: list[Note] = []
        self._lock, self._writing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None
        self._failed = False

    def soon(self, *notes: Note) -> None:
        if not self._enabled:
            return
        with self._lock:
            self._waiting += [replace(note, time=time.time()) for note in notes]
            if self._timer is None:  # a process that ends waits for it
                self._timer = threading.Timer(_DELAY_SECONDS, self._flush_quietly)
                self._timer.daemon = False
                self._timer.start()
        if self._failed:
            self.flush()

    def now(self, note: Note) -> None:
        """Record an event before its result is handed out."""
        if self._enabled:
            with self.writing() as writer:
                write_notes(writer, note)

    def flush(self) -> None:
        with self._writing:  # which also waits for a write that is under way
            if self._waiting:
                with self.writing():
                    pass

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """Open a write transaction that begins with the waiting events, so that the trail stays in order."""
        notes: list[Note] = []
        try:
            with Writer.open(self._database) as writer:
                _ = writer.settings  # a wrong key writes nothing
                with self._lock:
                    notes, self._waiting = self._waiting, []
                write_notes(writer, *notes)
                yield writer
            self._failed = False
        except BaseException:
            with self._lock:
                self._waiting[:0] = notes
            raise

    @contextmanager
    def refusals(self, note: Note) -> Iterator[None]:
        """Record it if what is inside is refused."""
        try:
            yield
        except IrisError as error:
            if not isinstance(error, GalleryError | ClusterError):
                self.soon(note.refused(error))
            raise

    def close(self) -> None:
        with self._lock:
            if timer := self._timer:
                timer.cancel()
            self._timer = None
        try:
            self.flush()
        except GalleryError as error:
            warn(f"{len(self._waiting):,} events could not be added to the audit trail: {error}")

    def _flush_quietly(self) -> None:
        with self._lock:
            self._timer = None
        try:
            with no_fork_meanwhile():
                self.flush()
        except IrisError:
            self._failed = True


def read_events(
    store: Store,
    subject: str | None,
    equal: dict[str, str | None],
    since: datetime | None,
    until: datetime | None,
    before: int | None,
    limit: int | None,
) -> list[Event]:
    """Return the latest events that pass the filters. `equal` gives the value that some columns must have."""
    for column, known in (("action", ACTIONS), ("outcome", OUTCOMES)):
        if equal[column] not in (None, *known):
            raise IrisError(f"unknown {column} {equal[column]!r}; choose from {', '.join(known)}")
    if equal["actor"] is not None:
        check_actor(equal["actor"])
    conditions = [events.c[column] == value for column, value in equal.items() if value is not None]
    try:
        conditions += [events.c.time >= since.timestamp()] if since else []
        conditions += [events.c.time < until.timestamp()] if until else []
    except (ValueError, OverflowError, OSError):
        raise IrisError("a time is out of range") from None
    conditions += [events.c.id < before] if before is not None else []
    if subject is not None:
        ids = _with_merged(store, [store.enrolled_id(subject)])
        conditions.append(or_(events.c.subject.in_(ids), events.c.other.in_(ids)))
    rows = store.connection.execute(select(events).where(*conditions).order_by(events.c.id.desc()).limit(limit)).all()
    names = store.names({number for row in rows for number in (row.subject, row.other) if number})
    return [
        Event(
            r.id,
            utc(r.time),
            r.actor,
            r.action,
            r.outcome,
            names.get(r.subject),
            r.subject,
            names.get(r.other),
            r.capture,
            r.detail,
        )
        for r in rows
    ]


def _with_merged(store: Store, ids: Sequence[int]) -> list[int]:
    """A subject's history includes that of everyone who was merged into them."""
    merged = select(events.c.other).where(
        events.c.subject.in_(ids), events.c.action == "merge", events.c.outcome == DONE
    )
    earlier = store.connection.scalars(merged).all()
    return [*ids, *(_with_merged(store, earlier) if earlier else ())]
