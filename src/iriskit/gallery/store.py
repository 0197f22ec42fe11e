"""Reading a gallery's tables inside one transaction."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, func, inspect, select

from iriskit.core.template import Scheme, Template
from iriskit.encoding.encoder import Encoder, encoder_in
from iriskit.gallery import schema
from iriskit.gallery.cipher import BrokenSealError, Cipher, cipher_for
from iriskit.gallery.database import Database
from iriskit.gallery.names import check_name, name_key, quoted, words_in
from iriskit.gallery.schema import block_states, blocks, captures, distinct, images, people
from iriskit.matching.codes import BLOCK
from iriskit.support.arrays import Array
from iriskit.support.errors import GalleryError, ModelError, UnknownSubjectError
from iriskit.support.parallel import batches

_IN_ONE_QUERY = 500
_MOST_IDS = 2**31
Details = tuple[str, Mapping[str, str]]  # a subject's name and attributes
_BLOCK = select(blocks.c.entries, block_states.c.checksum).where(
    blocks.c.number == bindparam("number"), block_states.c.number == blocks.c.number
)
_SETTINGS = select(schema.settings)
_NAMES = select(people.c.id, people.c.bucket, people.c.name).where(people.c.id.is_not(None))


@dataclass(frozen=True)
class Entry:
    """One capture as it enters or leaves a gallery. `record` is its image, and `source` a hash of what was given.

    `attributes` are its subject's. Without a `time`, it is enrolled now, by whoever is writing.
    """

    subject: str
    eye: str | None
    template: Template
    source: int
    record: bytes | None = field(default=None, repr=False)
    quality: float | None = None
    attributes: Mapping[str, str] | None = None
    time: float | None = None
    actor: str | None = None


class StoredCapture(NamedTuple):
    id: int
    subject: int
    eye: str | None
    slot: int
    source: int
    time: float | None
    quality: float | None
    actor: str | None


_CAPTURES = select(*(captures.c[name] for name in StoredCapture._fields)).where(captures.c.slot.is_not(None))


class Store:
    writes = False

    def __init__(self, database: Database, connection: Connection) -> None:
        self.database, self.connection = database, connection

    @classmethod
    @contextmanager
    def open(cls, database: Database) -> Iterator[Self]:
        with database.transaction(cls.writes) as connection:
            yield cls(database, connection)

    def version(self) -> int | None:
        """Return the version of the gallery that is there, if any. A file that holds something else is an error."""
        tables = set(inspect(self.connection).get_table_names())
        if schema.settings.name not in tables:
            if tables and self.connection.dialect.name == "sqlite":
                raise GalleryError(f"{self.database.name}: the file is a database, but not a gallery")
            return None
        version: int | None = self.connection.scalar(select(schema.settings.c.version))
        if version not in (None, 1, schema.VERSION):
            raise GalleryError(
                f"{self.database.name}: the gallery has version {version}, past {schema.VERSION}; upgrade iriskit"
            )
        if version is None or (version == schema.VERSION and not tables >= set(schema.metadata.tables)):
            raise self.database.damaged()
        return version

    @cached_property
    def settings(self) -> Any:
        """Whatever reads these has the right key, even if another process has just changed it."""
        row = self._one(self.connection.execute(_SETTINGS).first())
        if row.cipher is None and self.database.key is not None:
            raise self.database.not_encrypted()
        cipher_for(row.cipher, self.database.key, f"{self.database.name}: the gallery")
        return row

    @cached_property
    def cipher(self) -> Cipher:
        return cipher_for(self.settings.cipher, self.database.key, self.database.name)

    def opened(self, table: Table, column: str, number: int, stored: object) -> bytes:
        """Return the content of one of the `schema.SEALED` cells."""
        try:
            if isinstance(stored, bytes):
                return self.cipher.open(stored, schema.place(table, column, number))
        except BrokenSealError:
            pass
        raise self.database.damaged()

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
        stored, checksum = self._one(self.connection.execute(_BLOCK, {"number": number}).first())
        data, kind = self.opened(blocks, "entries", number, stored), schema.entry_type(scheme)
        if len(data) != BLOCK * kind.itemsize or self.checksum(data) != checksum:
            raise self.database.damaged()
        return np.frombuffer(data, kind)

    def checksum(self, data: bytes) -> int:
        """A seal shows damage by itself, and a checksum beside it would say something of the content."""
        return 0 if self.cipher.header else zlib.crc32(data)

    def subject_count(self) -> int:
        return self.connection.scalar(select(func.count(people.c.bucket))) or 0

    def subject_ids(self, names: Iterable[str]) -> dict[str, int]:
        """Return the ids of those of the names that are enrolled, by `name_key`."""
        keys = set(map(name_key, names))
        found = self._checked(self._rows(_NAMES, people.c.bucket, set(map(self.cipher.bucket, keys))))
        return {key: number for number, name in found.items() if (key := name_key(name)) in keys}

    def subject_id(self, name: str) -> int | None:
        return self.subject_ids([name]).get(name_key(name))

    def enrolled_id(self, name: str) -> int:
        check_name(name)
        if (owner := self.subject_id(name)) is None:
            raise UnknownSubjectError(f"{quoted(name)} is not in the gallery")
        return owner

    def names(self, ids: Iterable[int] | None = None) -> dict[int, str]:
        """Return the names of those subjects that have not been removed, or of all."""
        return self._checked(self._rows(_NAMES, people.c.id, ids))

    def attributes(self, ids: Iterable[int] | None = None) -> dict[int, dict[str, str]]:
        """Return the attributes of those subjects that have any."""
        rows = self._rows(
            select(people.c.id, people.c.attributes).where(people.c.attributes.is_not(None)), people.c.id, ids
        )
        try:
            return {owner: dict(json.loads(self.opened(people, "attributes", owner, stored))) for owner, stored in rows}
        except (ValueError, TypeError):
            raise self.database.damaged() from None

    def word_rows(self, details: Mapping[int, Details]) -> list[dict[str, int]]:
        return [
            {"bucket": bucket, "subject": owner}
            for owner, (name, attributes) in details.items()
            for bucket in set(map(self.cipher.bucket, words_in(name, *attributes.values())))
        ]

    def details(self, ids: Iterable[int]) -> dict[int, Details]:
        names = self.names(ids)
        attributes = self.attributes(names)
        return {owner: (name, attributes.get(owner, {})) for owner, name in names.items()}

    def captures(self, subject_ids: Iterable[int] | None = None) -> list[StoredCapture]:
        """Return the captures of some subjects, or of all, by slot."""
        rows = (StoredCapture(*row) for row in self._rows(_CAPTURES, captures.c.subject, subject_ids))
        return sorted(rows, key=lambda capture: capture.slot)

    def owners_of(self, ids: range, before: int | None) -> list[int]:
        """Return the subjects of a run of captures, if their own id is under `before`."""
        query = select(captures.c.subject).where(captures.c.id >= ids.start, captures.c.id < ids.stop).distinct()
        return list(self.connection.scalars(query.where(captures.c.subject < (before or _MOST_IDS - 1))))

    def captures_in(self, slots: Iterable[int]) -> dict[int, StoredCapture]:
        return {row.slot: StoredCapture(*row) for row in self._rows(_CAPTURES, captures.c.slot, set(slots))}

    def capture(self, number: object) -> StoredCapture:
        is_id = isinstance(number, int | np.integer) and not isinstance(number, bool) and 0 < number < _MOST_IDS
        for row in self._rows(_CAPTURES, captures.c.id, [int(str(number))] if is_id else []):
            return StoredCapture(*row)
        raise UnknownSubjectError(f"the gallery holds no capture {number!r}")

    def templates(self, listed: Iterable[StoredCapture], scheme: Scheme) -> Iterator[Template]:
        number, block = None, np.empty(0)
        for capture in listed:
            if capture.slot // BLOCK != number:
                block = self.block(number := capture.slot // BLOCK, scheme)
            entry = block[capture.slot % BLOCK]
            if entry["subject"] != capture.subject:
                raise self.database.damaged()
            yield template_in(entry, scheme)

    def records(self, listed: Iterable[StoredCapture]) -> dict[int, bytes]:
        """Return the images of those of a few captures that have one, by id."""
        rows = self._rows(select(images).where(images.c.record.is_not(None)), images.c.id, [c.id for c in listed])
        return {number: self.opened(images, "record", number, stored) for number, stored in rows}

    def distinct_pairs(self) -> dict[int, tuple[int, int | str]]:
        """Return who was found not to be whom, by row. The second is a `name_key` until they are enrolled."""
        rows = self.connection.execute(select(distinct).where(distinct.c.first.is_not(None)))
        return {r.id: (r.first, r.second or self.opened(distinct, "name", r.id, r.name).decode()) for r in rows}

    def cleared_for(self, name: str, own_id: int | None) -> set[int]:
        """Return the subjects whom someone was found not to be."""
        own = {own_id, name_key(name)}
        pairs = self.distinct_pairs().values()
        return {a for a, b in pairs if b in own} | {b for a, b in pairs if a in own and isinstance(b, int)}

    def _rows(self, query: Select[Any], column: ColumnElement[int], values: Iterable[int] | None) -> Iterator[Any]:
        """Yield the rows that have one of the values in a column, or all."""
        if values is None:
            yield from self.connection.execute(query).all()
        else:
            for part in batches(values, _IN_ONE_QUERY):
                yield from self.connection.execute(query.where(column.in_(part)))

    def _checked(self, rows: Iterable[Any]) -> dict[int, str]:
        names = {}
        for number, bucket, stored in rows:
            names[number] = name = self.opened(people, "name", number, stored).decode(errors="replace")
            if not self.cipher.header and self.cipher.bucket(name_key(name)) != bucket:
                raise self.database.damaged()
        return names

    def _one(self, row: Any) -> Any:
        if row is None:
            raise self.database.damaged()
        return row


def template_in(entry: Array, scheme: Scheme) -> Template:
    return Template(scheme, entry["code"].tobytes(), float(entry["redundancy"]))
