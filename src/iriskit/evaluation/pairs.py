"""The pairs of a data set by kind, and the bootstrap over its subjects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, numbered
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.evaluation.scores import Scores
from iriskit.matching.scores import distances
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, IrisError
from iriskit.support.parallel import map_batch

MAX_IMAGES = 20_000  # all pairs are held in memory
REPLICATES = 300
# The closest impostor pairs decide every error rate and are all kept; the rest are thinned to as many again.
_EXACT_IMPOSTORS = 200_000


@dataclass(frozen=True)
class PairList:
    """Pairs of captures by position, closest first. A thinned pair stands for `weight` pairs."""

    first: Array
    second: Array
    distance: Array
    weight: Array

    @property
    def count(self) -> int:
        return round(float(self.weight.sum()))

    def count_within(self, threshold: float) -> int:
        """Return how many of the pairs match at a threshold."""
        return round(float(self.weight[self.distance <= threshold].sum()))


def distance_matrix(probes: Sequence[Template | IrisError], references: Sequence[Template | IrisError]) -> Array:
    """Return all distances, infinite wherever an image failed to encode."""
    rows, columns = ({i: t for i, t in enumerate(side) if isinstance(t, Template)} for side in (probes, references))
    matrix = np.full((len(probes), len(references)), np.inf, np.float32)
    matrix[np.ix_(list(rows), list(columns))] = distances(rows.values(), columns.values())
    return matrix


def listed_distances(templates: Sequence[Template | IrisError], protocol: Array) -> Array:
    """Return the distance for each row of two positions. Each probe is prepared once, for all of its references."""
    result, order = np.empty(len(protocol), np.float32), np.argsort(protocol[:, 0], kind="stable")

    def score(rows: Array) -> None:
        probe = templates[protocol[rows[0], 0]]
        result[rows] = distance_matrix([probe], [templates[position] for position in protocol[rows, 1]])[0]

    map_batch(score, np.split(order, np.flatnonzero(np.diff(protocol[order, 0])) + 1), progress="Matching")
    return result


def different_eyes(rows: Sequence[Capture], columns: Sequence[Capture], matrix: Array) -> Array:
    """Mark the compared pairs that are labelled as different eyes, each pair once."""
    eyes = np.array(numbered(capture.identity for capture in (*rows, *columns)))
    different: Array = (eyes[: len(rows), None] != eyes[len(rows) :]) & np.isfinite(matrix)
    return np.triu(different, 1) if rows is columns else different


def require_pairs(captures: Sequence[Capture]) -> None:
    """Refuse, before any work, a data set that cannot be scored."""
    eyes = len({capture.identity for capture in captures})
    if eyes < 2 or eyes == len(captures):
        raise DataSetError(f"this needs 2 eyes or more, and 2 captures of one of them; found {len(captures)} of {eyes}")
    require_size(captures)


def require_size(captures: Sequence[Capture]) -> None:
    if len(captures) > MAX_IMAGES:
        raise DataSetError(f"{len(captures):,} images are over the limit of {MAX_IMAGES:,}; use part of the subjects")


class Pairs:
    """A failed image's genuine pairs count as misses; it adds no easy impostor pairs."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores
        self.subjects = np.array(numbered(capture.subject for capture in scores.captures))
        self.genuine, self.impostor = _listed(scores, genuine=True), _listed(scores, genuine=False)

    @classmethod
    def of_matrix(cls, captures: Sequence[Capture], matrix: Array) -> "Pairs":
        return cls(Scores(captures, matrix)).require_both_kinds()

    @property
    def has_both_kinds(self) -> bool:
        return bool(len(self.impostor.distance) and np.isfinite(self.genuine.distance).any())

    def require_both_kinds(self) -> "Pairs":
        if not self.has_both_kinds:
            raise DataSetError("too few of the images could be encoded to compare both same and different eyes")
        return self

    def curve(self, copies: Array | None = None) -> ErrorCurve:
        """Return the error curve, with each subject counted `copies` times."""
        counts = np.ones(len(self.subjects)) if copies is None else copies[self.subjects]
        genuine, impostor = self.genuine, self.impostor
        one_person = self.subjects[impostor.first] == self.subjects[impostor.second]
        impostor_counts = counts[impostor.first] * np.where(one_person, 1, counts[impostor.second])
        # A tiny weight keeps a draw with no pairs of one kind from dividing by zero.
        weights = counts[genuine.first] + 1e-12, impostor.weight * impostor_counts + 1e-12
        return ErrorCurve.weighted(genuine.distance, impostor.distance, *weights)

    def draws(self) -> Iterator[Array]:
        """Yield copies per subject: all ones, then the replicates. They are seeded, so systems can be paired."""
        count, rng = self.subjects.max() + 1, np.random.default_rng(0)
        yield np.ones(count)
        for _ in range(REPLICATES):
            yield np.bincount(rng.integers(count, size=count), minlength=count)


def _listed(scores: Scores, genuine: bool) -> PairList:
    values = scores.genuine if genuine else scores.impostor
    step = 1 if genuine else max(1, -(-(len(values) - _EXACT_IMPOSTORS) // _EXACT_IMPOSTORS))
    limit = np.partition(values, _EXACT_IMPOSTORS)[_EXACT_IMPOSTORS] if step > 1 else np.inf
    keep = values <= limit
    keep[::step] = True
    kept, start = [], 0
    for pairs, _ in scores.chunks(genuine):
        kept.append(pairs[keep[start : start + len(pairs)]])
        start += len(pairs)
    values = values[keep]
    order, thinned = np.argsort(values, kind="stable"), values > limit
    weight = np.where(thinned, (len(keep) - (~thinned).sum()) / max(thinned.sum(), 1), 1)
    first, second = np.concatenate(kept)[order].T.copy()
    return PairList(first, second, values[order].astype(np.float64), weight[order])
