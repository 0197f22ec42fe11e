"""Changing a gallery's tables inside the write transaction. `schema` says which changes leave no trace."""

import json
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, groupby
from operator import itemgetter
from typing import Any

import numpy as np
from sqlalchemy import Table, bindparam, delete, func, insert, select, update

from iriskit.core.template import Scheme, Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery import schema
from iriskit.gallery.cipher import new_cipher
from iriskit.gallery.names import name_key
from iriskit.gallery.schema import block_states, blocks, captures, distinct, images, people, words
from iriskit.gallery.store import Details, Entry, Store, StoredCapture
from iriskit.matching.codes import BLOCK
from iriskit.support.arrays import Array
from iriskit.support.parallel import batches

_ENTRIES_AT_ONCE = 8 * BLOCK


class Writer(Store):
    writes = True

    def create(self, encoder: Encoder, keep_images: bool) -> None:
        schema.metadata.create_all(self.connection)
        stamps = {name: _stamp() for name in ("identity", "stamp", "encoder_stamp")}
        header = new_cipher(self.database.key).header
        self.insert(
            schema.settings, [{"version": schema.VERSION, "keep_images": keep_images, "cipher": header, **stamps}]
        )
        self.insert(schema.encoder, [{"file": encoder.to_bytes(trainable=False)}])

    def add(self, entries: Iterable[Entry], scheme: Scheme, actor: str) -> range:
        """Store entries, but for those that their subject already has. Return the new captures' ids.

        Only a new subject takes an entry's attributes.
        """
        new_subjects, first = count(self.next_id(people)), self.next_id(captures)
        ids: dict[str, int] = {}
        held: set[tuple[int, str | None, int]] = set()
        everyone_known, end = False, first
        for batch in batches(entries, _ENTRIES_AT_ONCE):
            if len(batch) == _ENTRIES_AT_ONCE and not everyone_known:  # cheaper than looking so many up
                ids, everyone_known = {name_key(name): number for number, name in self.names().items()}, True
                held = {(c.subject, c.eye, c.source) for c in self.captures()}
            elif not everyone_known:
                ids = self.subject_ids(entry.subject for entry in batch)
                held = {(c.subject, c.eye, c.source) for c in self.captures(ids.values())}
            newcomers, fresh = {}, []
            for entry in batch:
                if (owner := ids.get(key := name_key(entry.subject))) is None:
                    owner = ids[key] = next(new_subjects)
                    newcomers[owner] = entry.subject, entry.attributes or {}
                if (mark := (owner, entry.eye, entry.source)) not in held:
                    held.add(mark)
                    fresh.append((owner, entry))
            self._append_people(newcomers)
            self._append_captures(fresh, end, scheme, actor)
            end += len(fresh)
        self._settle_awaited_names()
        self.restamp("stamp")
        return range(first, end)

    def erase(self, listed: Sequence[StoredCapture], scheme: Scheme) -> None:
        """Blank captures, given by slot, and all about the subjects who have no others."""
        self._set_slots(listed, scheme, None)
        for table in (captures, images):
            self._blank(table, (capture.id for capture in listed))
        owners = {capture.subject for capture in listed}
        gone = owners - {capture.subject for capture in self.captures(owners)}
        self._forget(gone)
        self.blank_distinct(row for row, pair in self.distinct_pairs().items() if gone.intersection(pair))

    def replace_details(self, owner: int, details: Details) -> None:
        self._forget([owner])
        self._append_people({owner: details})
        self._settle_awaited_names()

    def move_captures(self, owner: int, into: int, scheme: Scheme) -> None:
        """Give one subject's captures, and what was found of them, to another. The first is then gone."""
        self._set_slots(self.captures([owner]), scheme, into)
        self.connection.execute(update(captures).where(captures.c.subject == owner).values(subject=into))
        self._forget([owner])
        theirs = {row: pair for row, pair in self.distinct_pairs().items() if owner in pair}
        self.blank_distinct(theirs)
        for first, second in theirs.values():
            if (other := second if first == owner else first) != into:
                self.add_distinct(into, other)

    def add_distinct(self, first: int, second: int | str) -> None:
        number = self.next_id(distinct)
        if isinstance(second, str):
            other: dict[str, Any] = {"name": self.sealed(distinct, "name", number, name_key(second).encode())}
        else:
            other = {"second": second}
        self.insert(distinct, [{"id": number, "first": first, **other}])

    def blank_distinct(self, rows: Iterable[int]) -> None:
        self._blank(distinct, rows)

    def replace_encoder(self, encoder: Encoder) -> None:
        self.connection.execute(update(schema.encoder).values(file=encoder.to_bytes(trainable=False)))
        self.restamp("stamp", "encoder_stamp")

    def stop_keeping_images(self) -> None:
        self.connection.execute(update(schema.settings).values(keep_images=False))
        vars(self).pop("settings", None)  # which is cached

    def replace_codes(self, templates: Mapping[int, Template], scheme: Scheme) -> None:
        """Put each capture's new template, given by id, into its slot."""
        by_block = {n: list(inside) for n, inside in groupby(self.captures(), lambda capture: capture.slot // BLOCK)}
        for table in (blocks, block_states):
            self.connection.execute(delete(table))
        for number in range(max(by_block, default=-1) + 1):
            block, inside = np.zeros(BLOCK, schema.entry_type(scheme)), by_block.get(number, [])
            _fill(block, [c.slot % BLOCK for c in inside], [(c.subject, templates[c.id]) for c in inside])
            self._put_block(number, block, new=True)

    def insert(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
        if len(rows) >= BLOCK:  # SQLAlchemy's work on each row would take longer than the database's
            statement = insert(table).compile(self.connection, column_keys=list(rows[0]))
            order = statement.positiontup
            self.connection.exec_driver_sql(str(statement), list(map(itemgetter(*order), rows) if order else rows))
        elif rows:
            self.connection.execute(insert(table), rows)

    def sealed(self, table: Table, column: str, number: int, data: bytes) -> bytes:
        return self.cipher.seal(data, schema.place(table, column, number))

    def next_id(self, table: Table) -> int:
        """Rows are emptied and never deleted, so no number is used twice."""
        return int(self.connection.scalar(select(func.max(*table.primary_key))) or 0) + 1

    def restamp(self, *names: str) -> None:
        self.connection.execute(update(schema.settings), {name: _stamp() for name in names})

    def _append_people(self, details: Mapping[int, Details]) -> None:
        rows = [
            {
                "row": row,
                "id": owner,
                "bucket": self.cipher.bucket(name_key(name)),
                "name": self.sealed(people, "name", owner, name.encode()),
                "attributes": self.sealed(people, "attributes", owner, _json(attributes)) if attributes else None,
            }
            for row, (owner, (name, attributes)) in enumerate(details.items(), self.next_id(people))
        ]
        self.insert(people, rows)
        self.insert(words, self.word_rows(details))

    def _forget(self, owners: Iterable[int]) -> None:
        details = self.details(owners)
        if rows := self.word_rows(details):
            same = (column == bindparam(column.name) for column in words.c)
            self.connection.execute(delete(words).where(*same), rows)
        self._blank(people, details)

    def _append_captures(self, fresh: Sequence[tuple[int, Entry]], first: int, scheme: Scheme, actor: str) -> None:
        slots, now = self._place([(owner, entry.template) for owner, entry in fresh], scheme), time.time()
        rows, kept = [], []
        for number, ((owner, entry), slot) in enumerate(zip(fresh, slots, strict=True), first):
            origin = {"time": entry.time, "actor": entry.actor} if entry.time else {"time": now, "actor": actor}
            own = {"eye": entry.eye, "source": entry.source, "quality": entry.quality}
            rows.append({"id": number, "subject": owner, "slot": slot, **own, **origin})
            if entry.record and self.settings.keep_images:
                kept.append({"id": number, "record": self.sealed(images, "record", number, entry.record)})
        self.insert(captures, rows)
        self.insert(images, kept)

    def _settle_awaited_names(self) -> None:
        """Once someone who was found to be distinct is enrolled, the finding goes by their id."""
        awaited = {row: (a, b) for row, (a, b) in self.distinct_pairs().items() if isinstance(b, str)}
        ids = self.subject_ids(name for _, name in awaited.values())
        for row, (first, name) in awaited.items():
            if name in ids:
                self.blank_distinct([row])
                self.add_distinct(first, ids[name])

    def _set_slots(self, listed: Sequence[StoredCapture], scheme: Scheme, owner: int | None) -> None:
        """Give captures' slots to another subject, or free them."""
        for number, inside in groupby(listed, lambda capture: capture.slot // BLOCK):
            block = self.block(number, scheme).copy()
            (block["subject"] if owner else block)[[capture.slot % BLOCK for capture in inside]] = owner or 0
            self._put_block(number, block, new=False)
        self.restamp("stamp")

    def _place(self, codes: Sequence[tuple[int, Template]], scheme: Scheme) -> list[int]:
        """Put (subject, template) pairs into the first free slots. A code never moves, so no search can miss it."""
        slots: list[int] = []
        end = self.connection.scalar(select(func.count()).select_from(block_states)) or 0
        with_room = select(block_states.c.number).where(block_states.c.used < BLOCK).order_by(block_states.c.number)
        old, new = iter(self.connection.scalars(with_room.limit(len(codes))).all()), count(end)
        while len(slots) < len(codes):
            if (number := next(old, None)) is None:
                number, block = next(new), np.zeros(BLOCK, schema.entry_type(scheme))
            else:
                block = self.block(number, scheme).copy()
            free = np.flatnonzero(block["subject"] == 0)[: len(codes) - len(slots)].tolist()
            _fill(block, free, codes[len(slots) : len(slots) + len(free)])
            self._put_block(number, block, new=number >= end)
            slots += [number * BLOCK + place for place in free]
        return slots

    def _put_block(self, number: int, block: Array, new: bool) -> None:
        data = block.tobytes()
        state = {"stamp": _stamp(), "used": int(np.count_nonzero(block["subject"])), "checksum": self.checksum(data)}
        for table, values in (
            (blocks, {"entries": self.sealed(blocks, "entries", number, data)}),
            (block_states, state),
        ):
            if new:
                self.connection.execute(insert(table), {"number": number, **values})
            else:
                self.connection.execute(update(table).where(table.c.number == number), values)

    def _blank(self, table: Table, numbers: Iterable[int]) -> None:
        nothing = {column.name: None for column in table.c if not column.primary_key}
        for part in batches(numbers, BLOCK):
            self.connection.execute(update(table).where(table.c.id.in_(part)).values(nothing))


def _fill(block: Array, places: list[int], codes: Sequence[tuple[int, Template]]) -> None:
    block["subject"][places] = [subject for subject, _ in codes]
    block["redundancy"][places] = [template.redundancy for _, template in codes]
    code_words = np.frombuffer(b"".join([template.packed for _, template in codes]), "<u8")
    block["code"][places] = code_words.reshape(-1, block["code"].shape[1])


def _json(attributes: Mapping[str, str]) -> bytes:
    return json.dumps(dict(attributes), ensure_ascii=False).encode()


def _stamp() -> int:
    return secrets.randbits(63)
