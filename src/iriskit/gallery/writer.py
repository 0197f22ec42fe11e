"""Changing a gallery's tables inside the write transaction. `schema` says which changes leave no trace."""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby

import numpy as np
from sqlalchemy import Table, delete, func, insert, select, update

from iriskit.core.template import Scheme, Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery import schema
from iriskit.gallery.schema import block_states, blocks, bucket_of, captures, name_key, subjects
from iriskit.gallery.store import Entry, Store, StoredCapture
from iriskit.matching.scores import BLOCK
from iriskit.support.arrays import Array
from iriskit.support.parallel import batches

_ENTRIES_AT_ONCE = 8 * BLOCK


class Writer(Store):
    writes = True

    def create(self, encoder: Encoder, keep_images: bool) -> None:
        schema.metadata.create_all(self.connection)
        stamps = {name: _stamp() for name in ("identity", "stamp", "encoder_stamp")}
        self.connection.execute(
            insert(schema.settings).values(version=schema.VERSION, keep_images=keep_images, **stamps)
        )
        self.connection.execute(insert(schema.encoder).values(file=encoder.to_bytes(trainable=False)))

    def add(self, entries: Iterable[Entry], scheme: Scheme) -> int:
        """Store entries, but for those that their subject already has. Return how many were stored."""
        if not self.settings.keep_images:
            entries = (replace(entry, record=None) if entry.record else entry for entry in entries)
        new_subjects, new_captures = self._unused_ids(subjects), self._unused_ids(captures)
        ids: dict[str, int] = {}
        held: set[tuple[int, str | None, int]] = set()
        everyone_known, added = False, 0
        for batch in batches(entries, _ENTRIES_AT_ONCE):
            if len(batch) == _ENTRIES_AT_ONCE and not everyone_known:  # cheaper than looking so many up
                ids, everyone_known = {name_key(name): number for number, name in self.names().items()}, True
                held = {(c.subject, c.eye, c.source) for c in self.captures()}
            elif not everyone_known:
                ids = self.subject_ids(entry.subject for entry in batch)
                held = {(c.subject, c.eye, c.source) for c in self.captures(ids.values())}
            names, fresh = [], []
            for entry in batch:
                if (owner := ids.get(key := name_key(entry.subject))) is None:
                    owner = ids[key] = next(new_subjects)
                    names.append({"id": owner, "bucket": bucket_of(key), "name": entry.subject.encode()})
                if (mark := (owner, entry.eye, entry.source)) not in held:
                    held.add(mark)
                    fresh.append((owner, entry))
            slots = self._place([(owner, entry.template) for owner, entry in fresh], scheme)
            rows = [
                {"id": number, "subject": owner, "eye": e.eye, "slot": slot, "source": e.source, "record": e.record}
                for (owner, e), slot, number in zip(fresh, slots, new_captures, strict=False)
            ]
            for table, values in ((subjects, names), (captures, rows)):
                if values:
                    self.connection.execute(insert(table), values)
            added += len(rows)
        self._restamp("stamp")
        return added

    def erase(self, listed: Sequence[StoredCapture], scheme: Scheme) -> None:
        """Blank captures, given by slot, and the names of the subjects who have no others."""
        for number, inside in groupby(listed, lambda capture: capture.slot // BLOCK):
            block = self.block(number, scheme).copy()
            block[[capture.slot % BLOCK for capture in inside]] = 0
            self._put_block(number, block, new=False)
        owners = {capture.subject for capture in listed}
        self._blank(captures, (capture.id for capture in listed))
        self._blank(subjects, owners - {capture.subject for capture in self.captures(owners)})
        self._restamp("stamp")

    def replace_encoder(self, encoder: Encoder) -> None:
        self.connection.execute(update(schema.encoder).values(file=encoder.to_bytes(trainable=False)))
        self._restamp("stamp", "encoder_stamp")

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
        state = {"stamp": _stamp(), "used": int(np.count_nonzero(block["subject"])), "checksum": zlib.crc32(data)}
        for table, values in ((blocks, {"entries": data}), (block_states, state)):
            if new:
                self.connection.execute(insert(table), {"number": number, **values})
            else:
                self.connection.execute(update(table).where(table.c.number == number), values)

    def _blank(self, table: Table, ids: Iterable[int]) -> None:
        nothing = {column.name: None for column in table.c if not column.primary_key}
        for part in batches(ids, BLOCK):
            self.connection.execute(update(table).where(table.c.id.in_(part)).values(nothing))

    def _unused_ids(self, table: Table) -> Iterator[int]:
        return count((self.connection.scalar(select(func.max(table.c.id))) or 0) + 1)

    def _restamp(self, *names: str) -> None:
        self.connection.execute(update(schema.settings), {name: _stamp() for name in names})


def _fill(block: Array, places: list[int], codes: Sequence[tuple[int, Template]]) -> None:
    block["subject"][places] = [subject for subject, _ in codes]
    block["redundancy"][places] = [template.redundancy for _, template in codes]
    words = np.frombuffer(b"".join([template.packed for _, template in codes]), "<u8")
    block["code"][places] = words.reshape(-1, block["code"].shape[1])


def _stamp() -> int:
    return secrets.randbits(63)
