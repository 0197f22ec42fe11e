"""Reading a gallery's tables inside one transaction."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, func, inspect, select

from iriskit.core.template import Scheme, Template
from iriskit.encoding.encoder import Encoder, encoder_in
from iriskit.gallery import schema
from iriskit.gallery.database import Database
from iriskit.gallery.schema import block_states, blocks, bucket_of, captures, check_name, name_key, subjects
from iriskit.matching.scores import BLOCK
from iriskit.support.arrays import Array
from iriskit.support.errors import GalleryError, ModelError, UnknownSubjectError
from iriskit.support.parallel import batches

_IN_ONE_QUERY = 500
_BLOCK = select(blocks.c.entries, block_states.c.checksum).where(
    blocks.c.number == bindparam("number"), block_states.c.number == blocks.c.number
)
_NAMES = select(subjects).where(subjects.c.name.is_not(None))


@dataclass(frozen=True)
class Subject:
    """One person, from `Gallery.subjects`.

    Attributes:
        name: Their name.
        left: The number of captures of the left eye.
        right: The number of the right eye.
        unlabelled: The number with no eye given.

    Example:
        >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
        True
        >>> gallery.subjects()
        [Subject(name='Ann', left=1, right=0, unlabelled=0)]
    """

    name: str
    left: int
    right: int
    unlabelled: int


@dataclass(frozen=True)
class Entry:
    """One capture as it enters or leaves a gallery. `record` is its image, and `source` a hash of what was given."""

    subject: str
    eye: str | None
    template: Template
    source: int
    record: bytes | None = field(default=None, repr=False)


class StoredCapture(NamedTuple):
    id: int
    subject: int
    eye: str | None
    slot: int
    source: int


class Store:
    writes = False

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database, self.connection = database, connection

    @classmethod
    @contextmanager
    def open(cls, database: Database) -> Iterator[Self]:
        with database.transaction(cls.writes) as connection:
            yield cls(database, connection)

    def exists(self) -> bool:
        """Tell whether the database holds a gallery that we can read. A file that holds something else is an error."""
        tables = set(inspect(self.connection).get_table_names())
        if schema.settings.name not in tables:
            if tables and self.connection.dialect.name == "sqlite":
                raise GalleryError(f"{self.database.name}: the file is a database, but not a gallery")
            return False
        version = self.connection.scalar(select(schema.settings.c.version))
        if version not in (None, schema.VERSION):
            raise GalleryError(
                f"{self.database.name}: the gallery has version {version}, not {schema.VERSION}; upgrade iriskit"
            )
        if version is None or not tables >= set(schema.metadata.tables):
            raise self.database.damaged()
        return True

    @cached_property
    def settings(self) -> Any:
        return self._one(self.connection.execute(select(schema.settings)).first())

    def encoder(self) -> Encoder:
        try:
            return encoder_in(self._one(self.connection.execute(select(schema.encoder)).first()).file)
        except ModelError as cause:
            raise GalleryError(f"{self.database.name}: its encoder cannot be used: {cause}") from cause

    def require_encoder(self, stamp: int) -> None:
        if self.settings.encoder_stamp != stamp:
            raise GalleryError(f"{self.database.name}: the gallery's encoder changed meanwhile; try again")

    def block_states(self) -> list[Any]:
        states = list(self.connection.execute(select(block_states).order_by(block_states.c.number)))
        if states and states[-1].number != len(states) - 1:
            raise self.database.damaged()
        return states

    def block(self, number: int, scheme: Scheme) -> Array:
        """Return a block's slots, as `schema.entry_type`."""
        data, checksum = self._one(self.connection.execute(_BLOCK, {"number": number}).first())
        kind = schema.entry_type(scheme)
        if not isinstance(data, bytes) or len(data) != BLOCK * kind.itemsize or zlib.crc32(data) != checksum:
            raise self.database.damaged()
        return np.frombuffer(data, kind)

    def subject_count(self) -> int:
        return self.connection.scalar(select(func.count(subjects.c.bucket))) or 0

    def subject_ids(self, names: Iterable[str]) -> dict[str, int]:
        """Return the ids of those of the names that are enrolled, by `name_key`."""
        keys = set(map(name_key, names))
        found = self._names_where(subjects.c.bucket, set(map(bucket_of, keys)))
        return {key: number for number, name in found.items() if (key := name_key(name)) in keys}

    def subject_id(self, name: str) -> int | None:
        return self.subject_ids([name]).get(name_key(name))

    def captures_of(self, name: str) -> list[StoredCapture]:
        check_name(name)
        if (owner := self.subject_id(name)) is None:
            raise UnknownSubjectError(f"{name!r} is not in the gallery")
        return self.captures([owner])

    def names(self, ids: Iterable[int] | None = None) -> dict[int, str]:
        """Return the names of those subjects that have not been removed, or of all."""
        return self._checked(self.connection.execute(_NAMES)) if ids is None else self._names_where(subjects.c.id, ids)

    def subjects(self, offset: int, limit: int | None) -> list[Subject]:
        names = self._checked(self.connection.execute(_NAMES.order_by(subjects.c.id).offset(offset).limit(limit)))
        by_eye = (func.count().filter(captures.c.eye.is_not_distinct_from(eye)) for eye in schema.EYES)
        among = captures.c.subject.between(min(names, default=0), max(names, default=0))
        query = select(captures.c.subject, *by_eye).where(among).group_by(captures.c.subject)
        counts = {owner: own for owner, *own in self.connection.execute(query)}
        if counts.keys() != names.keys():
            raise self.database.damaged()
        return [Subject(name, *counts[owner]) for owner, name in names.items()]

    def captures(self, subject_ids: Iterable[int] | None = None) -> list[StoredCapture]:
        """Return the captures of some subjects, or of all, by slot."""
        query = select(*(captures.c[name] for name in StoredCapture._fields)).where(captures.c.slot.is_not(None))
        if subject_ids is None:
            queries = [query]
        else:
            queries = [query.where(captures.c.subject.in_(ids)) for ids in batches(subject_ids, _IN_ONE_QUERY)]
        rows = (StoredCapture(*row) for each in queries for row in self.connection.execute(each))
        return sorted(rows, key=lambda capture: capture.slot)

    def templates(self, listed: Iterable[StoredCapture], scheme: Scheme) -> Iterator[Template]:
        number, block = None, np.empty(0)
        for capture in listed:
            if capture.slot // BLOCK != number:
                block = self.block(number := capture.slot // BLOCK, scheme)
            entry = block[capture.slot % BLOCK]
            if entry["subject"] != capture.subject:
                raise self.database.damaged()
            yield template_in(entry, scheme)

    def records(self, listed: Iterable[StoredCapture]) -> dict[int, bytes | None]:
        """Return the stored images of a few captures, by id."""
        query = select(captures.c.id, captures.c.record).where(captures.c.id.in_([capture.id for capture in listed]))
        return {row.id: row.record for row in self.connection.execute(query)}

    def _names_where(self, column: ColumnElement[int], values: Iterable[int]) -> dict[int, str]:
        queries = (_NAMES.where(column.in_(part)) for part in batches(values, _IN_ONE_QUERY))
        return self._checked(row for query in queries for row in self.connection.execute(query))

    def _checked(self, rows: Iterable[Any]) -> dict[int, str]:
        names = {}
        for number, bucket, stored in rows:
            names[number] = name = stored.decode(errors="replace")
            if bucket_of(name) != bucket:
                raise self.database.damaged()
        return names

    def _one(self, row: Any) -> Any:
        if row is None:
            raise self.database.damaged()
        return row


def template_in(entry: Array, scheme: Scheme) -> Template:
    return Template(scheme, entry["code"].tobytes(), float(entry["redundancy"]))
