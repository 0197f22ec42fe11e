"""All pairs of a data set, and the bootstrap over its subjects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, numbered
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.matching.scores import distances
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, IrisError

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


def distance_matrix(probes: Sequence[Template | IrisError], references: Sequence[Template | IrisError]) -> Array:
    """Return all distances, infinite wherever an image failed to encode."""
    rows, columns = ({i: t for i, t in enumerate(side) if isinstance(t, Template)} for side in (probes, references))
    matrix = np.full((len(probes), len(references)), np.inf, np.float32)
    matrix[np.ix_(list(rows), list(columns))] = distances(rows.values(), columns.values())
    return matrix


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
    """Every pair once. A failed image's genuine pairs count as misses; it adds no easy impostor pairs."""

    def __init__(self, captures: Sequence[Capture], matrix: Array) -> None:
        self.subjects = np.array(numbered(capture.subject for capture in captures))
        self.eyes = np.array(numbered(capture.identity for capture in captures))
        self.matrix = matrix
        same = self.eyes[:, None] == self.eyes
        self.genuine = self._listed(np.triu(same, 1), len(matrix) ** 2)
        self.impostor = self._listed(different_eyes(captures, captures, matrix), _EXACT_IMPOSTORS)
        if not (len(self.impostor.distance) and np.isfinite(self.genuine.distance).any()):
            raise DataSetError("too few of the images could be encoded to compare both same and different eyes")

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

    def _listed(self, chosen: Array, exact: int) -> PairList:
        values = self.matrix[chosen]
        step = max(1, -(-(len(values) - exact) // exact))
        limit = np.partition(values, exact)[exact] if step > 1 else np.inf
        keep = values <= limit
        keep[::step] = True
        kept = np.zeros_like(chosen)
        kept[chosen] = keep
        values = values[keep]
        order, thinned = np.argsort(values, kind="stable"), values > limit
        weight = np.where(thinned, (len(keep) - (~thinned).sum()) / max(thinned.sum(), 1), 1)
        first, second = np.nonzero(kept)
        return PairList(first[order], second[order], values[order].astype(np.float64), weight[order])
