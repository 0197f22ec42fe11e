"""Distances and decisions between templates."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from iriskit.core.impostors import DEFAULT_FMR, ImpostorModel, check_rate
from iriskit.core.template import Scheme, Template
from iriskit.encoding.kinds import matching_rules
from iriskit.support.arrays import Array
from iriskit.support.errors import TemplateError
from iriskit.support.parallel import core_count, map_batch

MAX_ROTATION = 20  # degrees either way
BLOCK = 256  # references that the kernel takes at once. Stored galleries have blocks of this size, so it cannot change.
_LEAST_SHARE = 8  # blocks; fewer are not worth another thread


@dataclass(frozen=True)
class Comparison:
    """The outcome of matching two eyes, from `compare`. It is true if they match.

    Attributes:
        match: Whether `fmr` is at most the rate that was asked for.
        fmr: The chance that two different eyes are this close.
        distance: From 0 to 1, adjusted for the overlap. It is comparable within one encoder only.
        raw_distance: The plain share of differing bits.
        rotation: Degrees clockwise from the first eye to the second.

    Example:
        >>> bool(iriskit.compare(iriskit.render_eye(1).image, iriskit.render_eye(2).image))
        False
    """

    match: bool
    fmr: float
    distance: float
    raw_distance: float
    rotation: float

    def __bool__(self) -> bool:
        return self.match

    def _repr_png_(self) -> bytes:
        from iriskit.core import notebook

        decision = "Match" if self.match else "No match"
        caption = f"{decision}: distance {self.distance:.3f}, rotation {self.rotation:+.1f} degrees"
        return notebook.comparison_png(self.match, self.fmr, caption)


class Scores(NamedTuple):
    """One probe's results, with an entry for each reference."""

    distance: Array
    overlap: Array
    differing: Array
    shift: Array


class Probe:
    """A template as the kernel takes it, worked out once for any number of references."""

    def __init__(self, template: Template, shifts: Array | None = None) -> None:
        from iriskit.matching import kernel

        scheme = template.scheme
        self.shifts = search_shifts(scheme) if shifts is None else shifts
        # A redundant code's agreement counts for less.
        self.discount = np.array([template.redundancy], np.float32) ** -0.25
        code, weights = (np.frombuffer(data, np.uint8) for data in (template.packed, scheme.row_weights))
        self.rows = [kernel.probe_rows(code, weights, self.shifts, scheme.columns, value) for value in (0, 1)]


class SlicedCodes:
    """Room for `count` references in the kernel's blocks. A place that is never filled matches nothing."""

    def __init__(self, scheme: Scheme, count: int) -> None:
        from iriskit.matching import kernel

        self.scheme, self._count = scheme, count
        self.blocks = kernel.empty_blocks(count, scheme.shape[0] * scheme.columns)
        self._discounts = np.zeros((len(self.blocks), BLOCK), np.float32)

    def __len__(self) -> int:
        return self._count

    def fill(self, block: int, codes: Array, redundancy: Array) -> None:
        """Lay out one block from rows of `Template.packed`, as uint64."""
        from iriskit.matching import kernel

        kernel.slice_codes(codes, self.blocks[block:])
        self._discounts[block, : len(codes)] = redundancy ** np.float32(-0.25)

    def block_scores(self, probe: Probe, chosen: Array) -> Scores:
        """Score the references in some blocks, given in rising order, on this thread."""
        from iriskit.matching import kernel

        unused = max((chosen[-1] + 1) * BLOCK - len(self), 0)
        out = np.empty((4, len(chosen) * BLOCK - unused), np.float32)
        kernel.search(*probe.rows, probe.shifts, self.blocks, chosen, out)
        # The product comes first so that swapping probe and reference cannot change the rounding.
        discounts = self._discounts[chosen].ravel()[: out.shape[1]] * probe.discount
        distance = 0.5 - out[0] * discounts * (0.5 / self.scheme.typical_bits**0.5)
        return Scores(distance.clip(0, 1), *out[1:])

    def first_counts(self, probe: Probe, shift: int) -> tuple[float, float]:
        """Return the overlap and the differing bits of the first reference, at just one of the probe's shifts."""
        from iriskit.matching import kernel

        position, out = probe.shifts.tolist().index(shift), np.empty((4, 1), np.float32)
        one_shift = (values[position : position + 1] for values in (*probe.rows, probe.shifts))
        kernel.search(*one_shift, self.blocks, np.arange(1), out)
        return float(out[1, 0]), float(out[2, 0])


class TemplateIndex(SlicedCodes):
    """References laid out for the kernel. Build one to search them many times.

    Args:
        templates: One or more templates of one encoder.

    Raises:
        TemplateError: There are none, or one is no template.
        EncoderMismatchError: The templates come from different encoders.

    Example:
        >>> a, b = (iriskit.encode(iriskit.render_eye(eye).image) for eye in (1, 2))
        >>> index = iriskit.TemplateIndex([a, b])
        >>> int(iriskit.distances(b, index).argmin())
        1
    """

    def __init__(self, templates: Iterable[Template]) -> None:
        templates = list(templates)
        super().__init__(common_scheme(templates), len(templates))

        def fill(blocks: Array) -> None:
            for block in blocks:
                part = templates[block * BLOCK : (block + 1) * BLOCK]
                codes = np.frombuffer(b"".join([template.packed for template in part]), np.uint64)
                self.fill(block, codes.reshape(len(part), -1), np.array([t.redundancy for t in part], np.float32))

        map_batch(fill, self._shares())

    def scores(self, probe: Template) -> Scores:
        """Compare one probe with every reference.

        Args:
            probe: A template of the references' encoder.

        Returns:
            Arrays with an entry for each reference: `distance`, the `overlap` and `differing` in bits, and the best
            `shift` in columns.

        Raises:
            EncoderMismatchError: The templates come from different encoders.

        Example:
            >>> a, b = (iriskit.encode(iriskit.render_eye(eye).image) for eye in (1, 2))
            >>> int(iriskit.TemplateIndex([a, b]).scores(a).differing[0])
            0
        """
        self.scheme.require_same(probe.scheme)
        parts = map_batch(partial(self.block_scores, Probe(probe)), self._shares())
        return parts[0] if len(parts) == 1 else Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def _shares(self) -> list[Array]:
        count = len(self.blocks)
        size = max(_LEAST_SHARE, -(-count // (4 * core_count())))
        return [np.arange(start, min(start + size, count)) for start in range(0, count, size)]


def distances(
    probes: Iterable[Template] | Template, references: Iterable[Template] | Template | TemplateIndex
) -> Array:
    """Measure the distance from every probe to every reference, on all cores. This needs no calibration.

    Args:
        probes: One template, or several.
        references: One template, several, or a `TemplateIndex`.

    Returns:
        Float32 distances from 0 to 1, with a row for each probe and a column for each reference.

    Raises:
        TemplateError: One of them is no template.
        EncoderMismatchError: The templates come from different encoders.

    Example:
        >>> a, b = (iriskit.encode(iriskit.render_eye(eye).image) for eye in (1, 2))
        >>> iriskit.distances([a], [a, b]).shape
        (1, 2)
    """
    probes = _as_list(probes)
    references = references if isinstance(references, TemplateIndex) else _as_list(references)
    result = np.empty((len(probes), len(references)), np.float32)
    if result.size:
        common_scheme(probes)
        index = references if isinstance(references, TemplateIndex) else TemplateIndex(references)
        map_batch(lambda i: np.copyto(result[i], index.scores(probes[i]).distance), range(len(probes)))
    return result


def compare_templates(
    a: Template, b: Template, fmr: float = DEFAULT_FMR, calibrations: Collection[ImpostorModel] = ()
) -> Comparison:
    """One encoder can have several calibrations. The strictest decides, of the templates' own and any others given."""
    check_rate(fmr)
    a.scheme.require_same(b.scheme)
    probe, index = Probe(a), SlicedCodes(b.scheme, 1)
    index.fill(0, np.frombuffer(b.packed, np.uint64)[None], np.array([b.redundancy], np.float32))
    distance, overlap, differing, shift = (float(values[0]) for values in index.block_scores(probe, np.arange(1)))
    counts_at = partial(index.first_counts, probe)
    raw = differing / overlap if overlap else 0.5
    if matching_rules(a.scheme).raw_is_least:
        raw = min((wrong / shared for shared, wrong in map(counts_at, probe.shifts) if shared), default=1.0)
    if abs(shift) < probe.shifts.max():
        shift += _peak_offset(counts_at(int(shift) - 1), (overlap, differing), counts_at(int(shift) + 1))
    models = a.scheme.impostors, b.scheme.impostors, *calibrations
    chance = max(model.fmr(distance) for model in models) if overlap else 1.0
    return Comparison(chance <= fmr, chance, distance, raw, shift * 360 / a.scheme.columns)


def _peak_offset(*counts: tuple[float, float]) -> float:
    """Return how far the peak lies from the best shift, in columns, given (overlap, differing) before, at and after it.

    The agreement of binary codes falls off in a straight line either side, so the peak is a gable, not a parabola.
    """
    before, best, after = ((overlap - 2 * differing) / math.sqrt(max(overlap, 1)) for overlap, differing in counts)
    drop = best - min(before, after)
    return min(max((after - before) / (2 * drop), -0.5), 0.5) if drop > 0 else 0.0


def usual_reach(columns: int) -> int:
    """Return `MAX_ROTATION` in a code's columns."""
    return round(MAX_ROTATION * columns / 360)


@cache
def search_shifts(scheme: Scheme) -> Array:
    """Return the column shifts that are searched, smallest first."""
    reach = matching_rules(scheme).reach or usual_reach(scheme.columns)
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
