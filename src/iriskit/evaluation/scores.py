"""Every distance that one system gave on a data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from iriskit.datasets.captures import Capture, numbered
from iriskit.support.arrays import Array

_CHUNK_PAIRS = 2**20


@dataclass(frozen=True, eq=False)
class Scores:
    """The distances of an evaluation. Lower is more alike, and a pair that could not be compared is infinite.

    `genuine` and `impostor` are the two arrays that error rates are made of. `pairs` and `distance` list every pair.

    Attributes:
        captures: The images, each with `path`, `subject` and `eye`.
        values: A square matrix, in which NaN marks a pair that is left out; or a distance for each row of `protocol`.
        protocol: Rows of two positions in `captures`, if only some pairs were scored.
        both_ways: Whether a matrix's lower triangle counts too.
    """

    captures: Sequence[Capture] = field(repr=False)
    values: Array = field(repr=False)
    protocol: Array | None = field(default=None, repr=False)
    both_ways: bool = False

    @cached_property
    def eyes(self) -> Array:
        """Each capture's eye, as a number."""
        return np.array(numbered(capture.identity for capture in self.captures))

    @property
    def genuine(self) -> Array:
        """The distances between captures of one eye. Failures stay in, as misses."""
        return np.concatenate([distance for _, distance in self.chunks(genuine=True)])

    @property
    def impostor(self) -> Array:
        """The distances between different eyes. Failures are left out, since they would flatter."""
        return np.concatenate([distance for _, distance in self.chunks(genuine=False)])

    @property
    def pairs(self) -> Array:
        """Rows of two positions in `captures`, one for each of `distance`."""
        return np.concatenate([pairs for pairs, _ in self.chunks()])

    @property
    def distance(self) -> Array:
        return np.concatenate([distance for _, distance in self.chunks()])

    def chunks(self, genuine: bool | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield `pairs` and `distance` in parts, which spares a large matrix's memory: all, or those of one kind."""
        for pairs, distance in self._all_chunks():
            chosen = ~np.isnan(distance)
            if genuine is not None:
                same = self.eyes[pairs[:, 0]] == self.eyes[pairs[:, 1]]
                chosen &= same if genuine else ~same & np.isfinite(distance)
            yield pairs[chosen], distance[chosen]

    def among(self, positions: Array) -> "Scores":
        """Return the scores between some of the captures, given in rising order."""
        captures = [self.captures[position] for position in positions]
        if self.protocol is None:
            return Scores(captures, self.values[np.ix_(positions, positions)], both_ways=self.both_ways)
        inside = np.isin(self.protocol, positions).all(axis=1)
        return Scores(captures, self.values[inside], np.searchsorted(positions, self.protocol[inside]))

    def across(self, groups: Array) -> "Scores":
        """Return the scores between captures of different groups, given each capture's group."""
        first, second = (groups[:, None], groups) if self.protocol is None else groups[self.protocol.T]
        return Scores(self.captures, np.where(first != second, self.values, np.nan), self.protocol, self.both_ways)

    def _all_chunks(self) -> Iterator[tuple[Array, Array]]:
        if self.protocol is not None:
            yield self.protocol, self.values
            return
        positions = np.arange(len(self.values))
        for rows in np.array_split(positions, self.values.size // _CHUNK_PAIRS + 1):
            chosen = rows[:, None] != positions if self.both_ways else rows[:, None] < positions
            first, second = np.nonzero(chosen)
            yield np.column_stack([rows[first], second]), self.values[rows][chosen]


def within_sets(sets: Sequence[Scores]) -> Scores:
    """Join the matrices of several data sets, leaving out the easy pairs between cameras."""
    captures = [capture for scores in sets for capture in scores.captures]
    matrix = np.full((len(captures),) * 2, np.nan, np.result_type(*(scores.values for scores in sets)))
    start = 0
    for scores in sets:
        own = slice(start, start := start + len(scores.captures))
        matrix[own, own] = scores.values
    return Scores(captures, matrix, both_ways=any(scores.both_ways for scores in sets))
