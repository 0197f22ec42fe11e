"""A run of the gallery's blocks in memory, and the searches on it. These run on our cores or a cluster's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iriskit.core.template import Scheme, Template
from iriskit.gallery.database import Database
from iriskit.gallery.store import Store, template_in
from iriskit.matching import sketch
from iriskit.matching.scores import BLOCK, Probe, SlicedCodes
from iriskit.matching.turning import all_shifts
from iriskit.support.arrays import Array


class Hit(NamedTuple):
    """A stored capture that is close to something. The least hit is the closest."""

    distance: float
    subject: int
    slot: int


PairHit = tuple[Hit, Hit]
# A gallery of fewer blocks is searched exactly in about the time that the coarse pass takes to start.
LEAST_FOR_FAST = 8


class Shard:
    def __init__(self, database: Database, numbers: range, scheme: Scheme, encoder_stamp: int) -> None:
        self.first, self.codes = numbers.start, SlicedCodes(scheme, len(numbers) * BLOCK)
        self.subjects = np.empty((len(numbers), BLOCK), np.int32)
        self._sketches: Array | None = None
        for place, block in enumerate(read_blocks(database, numbers, scheme, encoder_stamp)):
            self.subjects[place] = block["subject"]
            self.codes.fill(place, block["code"], block["redundancy"].clip(1))

    def __sizeof__(self) -> int:  # how Dask judges a worker's memory
        return self.codes.blocks.nbytes

    @property
    def sketches(self) -> Array:
        if self._sketches is None:
            self._sketches = sketch.sketches_of(self.codes)
        return self._sketches

    def hits(self, probe: Probe, chosen: Array, threshold: float) -> list[Hit]:
        if not len(chosen):
            return []
        distances = self.codes.block_scores(probe, chosen).distance
        # As float32, a threshold could round up and admit a distance just past it.
        close = np.flatnonzero(distances <= np.float64(threshold))
        places = chosen[close // BLOCK] * BLOCK + close % BLOCK
        found = (
            distances[close].tolist(),
            self.subjects.ravel()[places].tolist(),
            (places + self.first * BLOCK).tolist(),
        )
        return [hit for hit in map(Hit, *found) if hit.subject]


@dataclass(frozen=True)
class Query:
    """Called with a shard, finds the captures within `threshold` of a template."""

    template: Template
    threshold: float
    fast: bool = False
    any_roll: bool = False

    @cached_property
    def _probe(self) -> Probe:
        return _probe(self.template, self.any_roll)

    @cached_property
    def _voters(self) -> tuple[Array, Array, int]:
        return sketch.voters_of(self.template)

    def __call__(self, shard: Shard) -> list[Hit]:
        if self.fast and sketch.suits(self.template.scheme):
            chosen = sketch.promising_blocks(*self._voters, shard.sketches)
            chosen = chosen[chosen < len(shard.subjects)]
        else:
            chosen = np.arange(len(shard.subjects))
        return shard.hits(self._probe, chosen, self.threshold)


@dataclass(frozen=True, repr=False)
class BlockQuery:
    """Called with a shard, finds close pairs of subjects between one block and the blocks from there on."""

    number: int
    entries: Array
    threshold: float
    any_roll: bool

    def __call__(self, shard: Shard) -> list[PairHit]:
        chosen, pairs = np.arange(max(self.number - shard.first, 0), len(shard.subjects)), []
        for slot, entry in enumerate(self.entries, self.number * BLOCK):
            if own := int(entry["subject"]):
                hits = shard.hits(_probe(template_in(entry, shard.codes.scheme), self.any_roll), chosen, self.threshold)
                pairs += [(Hit(hit.distance, own, slot), hit) for hit in hits if hit.subject != own]
        return pairs


def ask_each(queries: Sequence[Query], shard: Shard) -> list[Hit]:
    """One visit serves them all, so a shard that is not held is loaded once."""
    return [hit for query in queries for hit in query(shard)]


def _probe(template: Template, any_roll: bool) -> Probe:
    return Probe(template, all_shifts(template.scheme) if any_roll else None)


def read_blocks(database: Database, numbers: range, scheme: Scheme, encoder_stamp: int) -> Iterator[Array]:
    """Blocks may be newer than the search that asks for them, but never of another encoder."""
    with Store.open(database) as store:
        store.require_encoder(encoder_stamp)
        for number in numbers:
            yield store.block(number, scheme)
