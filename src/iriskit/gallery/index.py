"""The gallery's codes in memory, kept in step with the store."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any

from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.database import Database
from iriskit.gallery.forks import watch_forks
from iriskit.gallery.shards import Hit, Query, Shard
from iriskit.gallery.store import Store
from iriskit.matching import sketch
from iriskit.matching.codes import PackedCodes
from iriskit.support.pools import Pool

# A gallery of no more blocks is searched exactly in about the time that the coarse pass takes to start.
_LEAST_FOR_FAST = 8
_WITHOUT_KERNEL = 64  # blocks times probes that NumPy counts in less time than the kernel takes to load

# The views of one eye, and the false match rate for one comparison.
Sought = tuple[Sequence[Template], float]


@dataclass(frozen=True)
class Snapshot:
    """The gallery as it stood at one moment. `shards` are the pool's handles, and `stamps` are its blocks'."""

    database: Database
    pool: Pool
    identity: int
    encoder: Encoder
    encoder_stamp: int
    stamp: int
    size: int  # templates
    stamps: list[int]
    shards: list[Any]

    def search(self, eyes: Sequence[Sought], fast: bool = False, any_roll: bool = False) -> list[dict[int, Hit]]:
        """For each eye, return each matching subject's closest capture. All eyes share one pass over the gallery."""
        places = [(number, view, fmr) for number, (views, fmr) in enumerate(eyes) for view in views]
        query = self.query([view for _, view, _ in places], [fmr for *_, fmr in places], fast, any_roll)
        found: list[dict[int, Hit]] = [{} for _ in eyes]
        for place, hit in sorted(self.ask([query])[0], key=lambda each: each[1], reverse=True):
            found[places[place][0]][hit.subject] = hit
        return found

    def query(self, templates: Sequence[Template], rates: Sequence[float], fast: bool, any_roll: bool) -> Query:
        scheme = self.encoder.scheme
        fast = fast and len(self.stamps) > _LEAST_FOR_FAST and self.pool.holds and sketch.suits(scheme)
        return Query(scheme, templates, rates, fast, any_roll)

    def ask(self, queries: Sequence[Query]) -> list[list[tuple[int, Hit]]]:
        """Return each query's hits in the whole gallery."""
        work = len(self.stamps) * sum(len(query.templates) for query in queries)
        if not work:
            return [[] for _ in queries]
        if not self.pool.holds and work <= _WITHOUT_KERNEL:
            whole = Shard(self.database, range(len(self.stamps)), self.encoder.scheme, self.encoder_stamp, PackedCodes)
            return [query(whole) for query in queries]
        return [list(chain(*by_shard)) for by_shard in self.pool.visit(queries, self.shards)]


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
            self._snapshot = Snapshot(
                self.database,
                self.pool,
                settings.identity,
                encoder,
                settings.encoder_stamp,
                settings.stamp,
                size=sum(state.used for state in states),
                stamps=[state.stamp for state in states],
                shards=self.pool.hold(f"iriskit-{settings.identity:x}", loaders),
            )
            return self._snapshot

    def clear(self) -> None:
        self._snapshot = None


def _key(*stamps: int) -> str:
    return "iriskit-shard-" + hashlib.sha256(repr(stamps).encode()).hexdigest()[:32]
