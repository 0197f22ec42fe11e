"""Distances and decisions between templates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from iriskit.arrays import Array
from iriskit.errors import TemplateError
from iriskit.impostors import DEFAULT_FMR, check_rate
from iriskit.parallel import core_count, map_batch
from iriskit.template import Scheme, Template

MAX_ROTATION = 20  # degrees either way
_SHARD = 2048  # references; fewer are not worth another thread


@dataclass(frozen=True)
class Comparison:
    """The outcome of matching two eyes. It is true if they match.

    `fmr` is the chance that two different eyes are this close. `distance` is adjusted for the overlap, and
    `raw_distance` is the plain fraction of differing bits. `rotation` is how many degrees clockwise the
    second eye is turned from the first.
    """

    match: bool
    fmr: float
    distance: float
    raw_distance: float
    rotation: float

    def __bool__(self) -> bool:
        return self.match


class Scores(NamedTuple):
    """One probe's results, with an entry for each reference."""

    distance: Array
    overlap: Array
    differing: Array
    shift: Array


class TemplateIndex:
    """Templates laid out for the kernel. Build one to search the same references many times."""

    def __init__(self, templates: Iterable[Template]) -> None:
        from iriskit.matching import kernel

        templates = list(templates)
        self.scheme = common_scheme(templates)
        self._worth = np.array([template.redundancy for template in templates], np.float32) ** -0.25
        self._blocks = kernel.empty_blocks(len(templates), self.scheme.shape[0] * self.scheme.columns)

        def fill(part: slice) -> None:
            for start in range(part.start, part.stop, kernel.BLOCK):
                codes = [template.packed for template in templates[start : start + kernel.BLOCK]]
                words = np.frombuffer(b"".join(codes), np.uint64).reshape(len(codes), -1)
                kernel.slice_codes(words, self._blocks[start // kernel.BLOCK :])

        map_batch(fill, self._shards())

    def __len__(self) -> int:
        return len(self._worth)

    def scores(self, probe: Template) -> Scores:
        from iriskit.matching import kernel

        self.scheme.require_same(probe.scheme)
        code, weights = (np.frombuffer(data, np.uint8) for data in (probe.packed, self.scheme.row_weights))

        def search(part: slice) -> Array:
            out = np.empty((4, part.stop - part.start), np.float32)
            blocks = self._blocks[part.start // kernel.BLOCK : -(-part.stop // kernel.BLOCK)]
            kernel.search(code, weights, search_shifts(self.scheme.columns), blocks, out)
            return out

        significance, *counts = np.hstack(map_batch(search, self._shards()))
        # The product comes first so that swapping probe and reference cannot change the rounding.
        worth = self._worth * np.array([probe.redundancy], np.float32) ** -0.25
        distance = 0.5 - significance * worth * (0.5 / self.scheme.typical_bits**0.5)
        return Scores(distance.clip(0, 1), *counts)

    def _shards(self) -> list[slice]:
        size = _SHARD * -(-len(self) // (_SHARD * 4 * core_count()))
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]


def distances(
    probes: Iterable[Template] | Template, references: Iterable[Template] | Template | TemplateIndex
) -> Array:
    """Return the distance from every probe (rows) to every reference (columns), using all cores."""
    probes = _as_list(probes)
    references = references if isinstance(references, TemplateIndex) else _as_list(references)
    result = np.empty((len(probes), len(references)), np.float32)
    if result.size:
        common_scheme(probes)
        index = references if isinstance(references, TemplateIndex) else TemplateIndex(references)
        map_batch(lambda i: np.copyto(result[i], index.scores(probes[i]).distance), range(len(probes)))
    return result


def compare_templates(a: Template, b: Template, fmr: float = DEFAULT_FMR) -> Comparison:
    check_rate(fmr)
    a.scheme.require_same(b.scheme)
    distance, overlap, differing, shift = (float(values[0]) for values in TemplateIndex([b]).scores(a))
    # One encoder can have several calibrations; the stricter one decides.
    chance = max(template.scheme.impostors.fmr(distance) for template in (a, b)) if overlap else 1.0
    return Comparison(
        chance <= fmr,
        chance,
        distance,
        differing / overlap if overlap else 0.5,
        shift * 360 / a.scheme.columns,
    )


@cache
def search_shifts(columns: int) -> Array:
    """Return the column shifts that are searched, smallest first."""
    reach = round(MAX_ROTATION * columns / 360)
    return np.array(sorted(range(-reach, reach + 1), key=abs), np.int32)


def common_scheme(templates: Sequence[Template]) -> Scheme:
    """Return the scheme that all of the templates share, or raise."""
    if not templates or not all(isinstance(template, Template) for template in templates):
        raise TemplateError("expected one or more templates; make them with iriskit.encode")
    first = templates[0].scheme
    for template in templates:
        if template.scheme is not first:
            first.require_same(template.scheme)
    return first


def _as_list(templates: Iterable[Template] | Template) -> list[Template]:
    return [templates] if isinstance(templates, Template) else list(templates)
