"""A run of the gallery's blocks in memory, and the searches on it. These run on our cores or a cluster's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iriskit.core.template import Scheme, Template
from iriskit.gallery.database import Database
from iriskit.gallery.store import Store
from iriskit.matching import sketch
from iriskit.matching.codes import BLOCK, Codes, Probe, SlicedCodes
from iriskit.matching.scores import search_shifts
from iriskit.matching.turning import all_shifts
from iriskit.support.arrays import Array

_PROBES_KEPT = 16  # from one shard to the next. Each takes a hundred times its template's memory.


class Hit(NamedTuple):
    """A stored capture that is close to something. The least hit is the closest."""

    distance: float
    subject: int
    slot: int


PairHit = tuple[Hit, Hit]


class Shard:
    def __init__(
        self, database: Database, numbers: range, scheme: Scheme, encoder_stamp: int, layout: type[Codes] = SlicedCodes
    ) -> None:
        self.numbers, self.codes = numbers, layout(scheme, len(numbers) * BLOCK)
        self.subjects = np.empty((len(numbers), BLOCK), np.int32)
        self._sketches: sketch.Sketches | None = None
        for place, block in enumerate(read_blocks(database, numbers, scheme, encoder_stamp)):
            self.subjects[place] = block["subject"]
            self.codes.fill(place, block["code"], block["redundancy"].clip(1))

    def __sizeof__(self) -> int:  # how Dask judges a worker's memory
        return len(self.codes) * self.codes.scheme.shape[0] * self.codes.scheme.columns // 4

    @property
    def sketches(self) -> sketch.Sketches:
        if self._sketches is None:
            assert isinstance(self.codes, SlicedCodes)
            self._sketches = sketch.Sketches(self.codes)
        return self._sketches

    def hits(self, probe: Probe, chosen: Array, threshold: float) -> list[Hit]:
        distances = self.codes.block_scores(probe, chosen).distance
        # As float32, a threshold could round up and admit a distance just past it.
        close = np.flatnonzero(distances <= np.float64(threshold))
        places = chosen[close // BLOCK] * BLOCK + close % BLOCK
        found = (
            distances[close].tolist(),
            self.subjects.ravel()[places].tolist(),
            (places + self.numbers.start * BLOCK).tolist(),
        )
        return [hit for hit in map(Hit, *found) if hit.subject]


@dataclass(frozen=True, repr=False)
class Query:
    """Called with a shard, finds what matches each template at its false match rate: (its place, the hit) pairs.

    `scheme` has the gallery's calibration. `among` marks the gallery's blocks that are to be searched, if not all.
    """

    scheme: Scheme
    templates: Sequence[Template]
    rates: Sequence[float]
    fast: bool = False
    any_roll: bool = False
    among: Array | None = None
    _probes: dict[int, Probe] = field(default_factory=dict)

    @cached_property
    def _ballots(self) -> sketch.Ballots:
        return sketch.ballots_of(self.scheme, self.templates, self.rates, self.any_roll)

    def __call__(self, shard: Shard) -> list[tuple[int, Hit]]:
        span = shard.numbers
        wanted = np.ones(len(span), np.bool_) if self.among is None else self.among[span.start : span.stop]
        if not self.templates or (self.among is not None and not wanted.any()):
            return []
        if self.fast:
            searched = shard.sketches.promising_blocks(self._ballots, wanted)
        else:
            searched = np.tile(wanted, (len(self.templates), 1))
        found = []
        for place in dict.fromkeys(searched.nonzero()[0].tolist()):
            threshold = self.scheme.impostors.threshold(self.rates[place])
            found += [(place, hit) for hit in shard.hits(self._probe(place), searched[place].nonzero()[0], threshold)]
        return found

    def _probe(self, place: int) -> Probe:
        if (probe := self._probes.get(place)) is None:
            probe = Probe(self.templates[place], (all_shifts if self.any_roll else search_shifts)(self.scheme))
            if len(self.templates) <= _PROBES_KEPT:
                self._probes[place] = probe
        return probe


def read_blocks(database: Database, numbers: Sequence[int], scheme: Scheme, encoder_stamp: int) -> Iterator[Array]:
    """Blocks may be newer than the search that asks for them, but never of another encoder."""
    with Store.open(database) as store:
        store.require_encoder(encoder_stamp)
        for number in numbers:
            yield store.block(number, scheme)
