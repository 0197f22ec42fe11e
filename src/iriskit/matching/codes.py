"""Probes and references, laid out for counting: bit-sliced for the kernel, or as they are stored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iriskit.core.template import Scheme, Template
from iriskit.support.arrays import Array

BLOCK = 256  # references that the kernel takes at once. Stored galleries have blocks of this size, so it cannot change.


class Scores(NamedTuple):
    """One probe's results, with an entry for each reference."""

    distance: Array
    overlap: Array
    differing: Array
    shift: Array


class Probe:
    """A template at each of some column shifts, worked out once for any number of references."""

    def __init__(self, template: Template, shifts: Array) -> None:
        self._template, self.shifts = template, shifts
        self.discount = discount_for(np.array([template.redundancy], np.float32))

    @cached_property
    def rows(self) -> list[Array]:
        """What the kernel takes."""
        from iriskit.matching import kernel

        scheme = self._template.scheme
        code, weights = (np.frombuffer(data, np.uint8) for data in (self._template.packed, scheme.row_weights))
        return [kernel.probe_rows(code, weights, self.shifts, scheme.columns, value) for value in (0, 1)]

    @cached_property
    def words(self) -> Array:
        """Each shift's packed bits and mask."""
        twice, columns = np.tile([self._template.bits, self._template.mask], 2), self._template.scheme.columns
        turned = np.array([twice[..., start : start + columns] for start in (-self.shifts % columns).tolist()])
        return np.packbits(turned, bitorder="little").view(np.uint64).reshape(len(self.shifts), 2, -1)


class Codes(ABC):
    """Room for `count` references, in blocks. A place that is never filled matches nothing."""

    def __init__(self, scheme: Scheme, count: int) -> None:
        self.scheme, self._count = scheme, count
        self.discounts = np.zeros((-(-count // BLOCK), BLOCK), np.float32)

    def __len__(self) -> int:
        return self._count

    def fill(self, block: int, codes: Array, redundancy: Array) -> None:
        """Lay out one block from rows of `Template.packed`, as uint64."""
        self._lay_out(block, codes)
        self.discounts[block, : len(codes)] = discount_for(redundancy)

    def fill_from(self, block: int, templates: Sequence[Template]) -> None:
        """Lay out one block of a list."""
        part = templates[block * BLOCK : (block + 1) * BLOCK]
        codes = np.frombuffer(b"".join([template.packed for template in part]), np.uint64)
        self.fill(block, codes.reshape(len(part), -1), np.array([t.redundancy for t in part], np.float32))

    def block_scores(self, probe: Probe, chosen: Array) -> Scores:
        """Score the references in some blocks, given in rising order, on this thread."""
        unused = max((chosen[-1] + 1) * BLOCK - len(self), 0)
        out = np.empty((4, len(chosen) * BLOCK - unused), np.float32)
        self._search(probe, chosen, out)
        # The product comes first so that swapping probe and reference cannot change the rounding.
        discounts = self.discounts[chosen].ravel()[: out.shape[1]] * probe.discount
        distance = 0.5 - out[0] * discounts * (0.5 / self.scheme.typical_bits**0.5)
        return Scores(distance.clip(0, 1), *out[1:])

    @abstractmethod
    def _lay_out(self, block: int, codes: Array) -> None: ...

    @abstractmethod
    def _search(self, probe: Probe, chosen: Array, out: Array) -> None:
        """Fill `out` as `kernel.search` does."""


class SlicedCodes(Codes):
    def __init__(self, scheme: Scheme, count: int) -> None:
        from iriskit.matching import kernel

        super().__init__(scheme, count)
        self.blocks = kernel.empty_blocks(count, scheme.shape[0] * scheme.columns)

    def _lay_out(self, block: int, codes: Array) -> None:
        from iriskit.matching import kernel

        kernel.slice_codes(codes, self.blocks[block:])

    def _search(self, probe: Probe, chosen: Array, out: Array) -> None:
        from iriskit.matching import kernel

        kernel.search(*probe.rows, probe.shifts, self.blocks, chosen, out)


class PackedCodes(Codes):
    """Counts a word at a time, in NumPy: thirty times as slow as the kernel, but Numba takes half a second to load."""

    def __init__(self, scheme: Scheme, count: int) -> None:
        super().__init__(scheme, count)
        self._weights = np.repeat(np.frombuffer(scheme.row_weights, np.uint8), scheme.columns // 64).astype(np.uint16)
        self._words = np.zeros((count, 2, len(self._weights)), np.uint64)

    def counts(self, probe: Probe, block: int) -> Array:
        """Return the overlap and the differing bits, by reference and shift."""
        words = self._words[block * BLOCK : (block + 1) * BLOCK, None]
        both = words[:, :, 1] & probe.words[:, 1]
        differing = (words[:, :, 0] ^ probe.words[:, 0]) & both
        return np.array([np.einsum("rsw,w", np.bitwise_count(each), self._weights) for each in (both, differing)], "f")

    def _lay_out(self, block: int, codes: Array) -> None:
        self._words[block * BLOCK :][: len(codes)] = codes.reshape(len(codes), 2, -1)

    def _search(self, probe: Probe, chosen: Array, out: Array) -> None:
        overlap, differing = np.concatenate([self.counts(probe, block) for block in chosen], axis=1)
        weight = significance(overlap, differing)
        best = np.arange(len(weight)), weight.argmax(axis=1)
        out[:] = weight[best], overlap[best], differing[best], probe.shifts[best[1]]


def discount_for(redundancy: Array) -> Array:
    """A redundant code's agreement counts for less."""
    return np.asarray(redundancy ** np.float32(-0.25))


def significance(overlap: Array, differing: Array) -> Array:
    """Return how far agreement stands above chance. The kernel compiles this too."""
    return (overlap - differing - differing) / np.sqrt(np.maximum(overlap, np.float32(1)))  # type: ignore[no-any-return]
