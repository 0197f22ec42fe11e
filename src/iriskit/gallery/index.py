"""The gallery's codes in memory, kept in step with the store."""

import hashlib
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.database import Database
from iriskit.gallery.forks import watch_forks
from iriskit.gallery.shards import LEAST_FOR_FAST, BlockQuery, Hit, PairHit, Query, Shard, ask_each, read_blocks
from iriskit.gallery.store import Store, template_in
from iriskit.support.parallel import batches, tracked
from iriskit.support.pools import Pool, UncachedCores

_BLOCKS_A_ROUND = 8


@dataclass(frozen=True)
class Snapshot:
    """The gallery as it stood at one moment. `shards` are the pool's handles, by the blocks that they hold."""

    database: Database
    pool: Pool
    encoder: Encoder
    encoder_stamp: int
    stamp: int
    size: int  # templates
    shards: dict[range, Any]

    def search(
        self, views: Sequence[Template], fmr: float, fast: bool = False, any_roll: bool = False
    ) -> dict[int, Hit]:
        """Return each subject's closest capture to any view of an eye, if it matches at `fmr` for one comparison."""
        fast = fast and self._blocks > LEAST_FOR_FAST and not isinstance(self.pool, UncachedCores)
        queries = tuple(Query(view, self.encoder.scheme.impostors.threshold(fmr), fast, any_roll) for view in views)
        found = self.pool.visit([(partial(ask_each, queries), shard) for shard in self.shards.values()])
        return {hit.subject: hit for hit in sorted(chain(*found), reverse=True)}

    def close_pairs(self, fmr: float, any_roll: bool = False) -> list[PairHit]:
        """Return the closest captures of every two subjects who match at the rate `fmr` for one comparison."""
        threshold, found = self.encoder.scheme.impostors.threshold(fmr), []
        for numbers in tracked(list(batches(range(self._blocks), _BLOCKS_A_ROUND)), "Comparing"):
            blocks = self._read(range(numbers[0], numbers[-1] + 1))
            visits = [
                (BlockQuery(number, block, threshold, any_roll), shard)
                for span, shard in self.shards.items()
                for number, block in zip(numbers, blocks, strict=True)
                if number < span.stop
            ]
            found += [pair for pairs in self.pool.visit(visits) for pair in pairs]
        return closest_pairs(found)

    def close_pairs_seconds(self) -> float:
        """Estimate the time of `close_pairs` from a few searches."""
        probes: list[Template] = []
        for number in range(self._blocks):
            (block,) = self._read(range(number, number + 1))
            if probes := [template_in(entry, self.encoder.scheme) for entry in block[block["subject"] > 0][:8]]:
                break
        if not probes:
            return 0.0
        self.search(probes[:1], 1e-12)  # loads the kernel
        started = time.perf_counter()
        self.pool.visit([(Query(probe, 0), shard) for shard in self.shards.values() for probe in probes])
        return (time.perf_counter() - started) / len(probes) * self.size / 2

    @property
    def _blocks(self) -> int:
        return sum(map(len, self.shards))

    def _read(self, numbers: range) -> Sequence[Any]:
        return list(read_blocks(self.database, numbers, self.encoder.scheme, self.encoder_stamp))


class Index:
    """Holds the latest snapshot. A new one shares every shard whose blocks have not changed."""

    def __init__(self, database: Database, pool: Pool) -> None:
        self.database, self.pool, self._lock = database, pool, threading.Lock()
        self._snapshot: Snapshot | None = None
        self._encoder: tuple[int, Encoder] | None = None
        self.given_encoder: Encoder | None = None  # the user's, which may have a function that the stored one lacks
        watch_forks(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    @property
    def in_use(self) -> bool:
        return self._snapshot is not None

    def encoder(self, store: Store) -> Encoder:
        """Return the encoder as a transaction sees it, without reading it again if it is the same."""
        known = self._encoder
        if known is None or known[0] != store.settings.encoder_stamp:
            known = self._encoder = store.settings.encoder_stamp, store.encoder()
        stored, given = known[1], self.given_encoder
        if stored.lacks_function and given and given.scheme.identity == stored.scheme.identity:
            return given.with_impostors(stored.scheme.impostors)
        return stored

    def snapshot(self) -> Snapshot:
        """Return a snapshot that holds everything committed before this call, by any process."""
        with self._lock:
            with Store.open(self.database) as store:
                if self._snapshot and store.settings.stamp == self._snapshot.stamp:
                    return self._snapshot
                settings, encoder, states = store.settings, self.encoder(store), store.block_states()
            # The last block, which every enrolment changes, is a shard by itself.
            last = max(len(states) - 1, 0)
            spans = [range(*ends) for ends in pairwise([*range(0, last, self.pool.shard_blocks), last, len(states)])]
            loaders = {
                _key(settings.encoder_stamp, *(states[number].stamp for number in span)): partial(
                    Shard, self.database, span, encoder.scheme, settings.encoder_stamp
                )
                for span in spans
                if span
            }
            self._snapshot = None  # frees outdated shards before their successors are loaded
            shards = dict(zip(spans, self.pool.hold(f"iriskit-{settings.identity:x}", loaders), strict=False))
            size = sum(state.used for state in states)
            self._snapshot = Snapshot(
                self.database, self.pool, encoder, settings.encoder_stamp, settings.stamp, size, shards
            )
            return self._snapshot

    def clear(self) -> None:
        self._snapshot = None


def _key(*stamps: int) -> str:
    return "iriskit-shard-" + hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]


def closest_pairs(pairs: Iterable[PairHit]) -> list[PairHit]:
    """Keep the closest pair of captures for each two subjects, with the earlier subject's first."""
    ordered = ((a, b) if a.subject < b.subject else (b, a) for a, b in pairs if a.subject != b.subject)
    return list({(a.subject, b.subject): (a, b) for a, b in sorted(ordered, reverse=True)}.values())
