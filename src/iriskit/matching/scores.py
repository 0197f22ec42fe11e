"""Distances and decisions between templates."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from iriskit.core.impostors import DEFAULT_FMR, ImpostorModel, check_rate
from iriskit.core.template import Scheme, Template
from iriskit.encoding.kinds import matching_rules
from iriskit.matching.codes import BLOCK, PackedCodes, Probe, Scores, SlicedCodes, significance
from iriskit.support.arrays import Array
from iriskit.support.errors import TemplateError
from iriskit.support.parallel import core_count, map_batch

MAX_ROTATION = 20  # degrees either way
_FEW_PAIRS = 64  # for which the kernel is not worth loading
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
                self.fill_from(block, templates)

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
        parts = map_batch(partial(self.block_scores, Probe(probe, search_shifts(self.scheme))), self._shares())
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
        if isinstance(references, list) and result.size <= _FEW_PAIRS:
            return np.array([scores_of_few(probe, references).distance for probe in probes])
        index = references if isinstance(references, TemplateIndex) else TemplateIndex(references)
        map_batch(lambda i: np.copyto(result[i], index.scores(probes[i]).distance), range(len(probes)))
    return result


def scores_of_few(probe: Template, references: Sequence[Template]) -> Scores:
    """Like `TemplateIndex.scores`, without the kernel."""
    common_scheme([probe, *references])
    blocks = np.arange(-(-len(references) // BLOCK))
    return _packed(references).block_scores(Probe(probe, search_shifts(probe.scheme)), blocks)


def _packed(references: Sequence[Template]) -> PackedCodes:
    codes = PackedCodes(references[0].scheme, len(references))
    for block in range(-(-len(references) // BLOCK)):
        codes.fill_from(block, references)
    return codes


def compare_templates(
    a: Template, b: Template, fmr: float = DEFAULT_FMR, calibrations: Collection[ImpostorModel] = ()
) -> Comparison:
    """One encoder can have several calibrations. The strictest decides, of the templates' own and any others given."""
    check_rate(fmr)
    a.scheme.require_same(b.scheme)
    probe, codes = Probe(a, search_shifts(a.scheme)), _packed([b])
    distance, overlap, differing, shift = (float(values[0]) for values in codes.block_scores(probe, np.arange(1)))
    overlaps, differences = codes.counts(probe, 0)[:, 0, probe.shifts.argsort()].astype(np.float64)
    raw = differing / overlap if overlap else 0.5
    if matching_rules(a.scheme).raw_is_least:
        raw = float(np.min(differences[overlaps > 0] / overlaps[overlaps > 0], initial=1))
    if abs(shift) < (reach := probe.shifts.max()):
        shift += _peak_offset(*significance(overlaps, differences)[int(reach + shift) - 1 :][:3].tolist())
    models = a.scheme.impostors, b.scheme.impostors, *calibrations
    chance = max(model.fmr(distance) for model in models) if overlap else 1.0
    return Comparison(chance <= fmr, chance, distance, raw, shift * 360 / a.scheme.columns)


def _peak_offset(before: float, best: float, after: float) -> float:
    """Return how far the peak lies from the best shift, in columns, given the significance before, at and after it.

    The agreement of binary codes falls off in a straight line either side, so the peak is a gable, not a parabola.
    """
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
