"""From templates, embeddings, matrices and score files to one system's scores on the chosen pairs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from iriskit.api.segmenters import SegmenterName
from iriskit.core.impostors import strictest
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture
from iriskit.evaluation.labels import warn_of_mislabelled
from iriskit.evaluation.pairs import distance_matrix, listed_distances, require_pairs
from iriskit.evaluation.scores import Scores
from iriskit.evaluation.system import System
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, IrisError, NoIrisError, warn

_VALUES_AT_ONCE = 2**22


class Scoring:
    """The pairs to score: all, or some, by position in `listed`. `captures` are those that any pair needs."""

    def __init__(self, listed: Sequence[Capture], pairs: Sequence[tuple[int, int]] | None) -> None:
        self._listed, self._pairs = listed, pairs or ()
        self._used: Array = np.arange(len(listed)) if pairs is None else np.unique(pairs)
        self.protocol = None if pairs is None else np.searchsorted(self._used, pairs)
        self.captures = [listed[position] for position in self._used.tolist()]
        if pairs is None:
            require_pairs(listed)
        elif len({listed[a].identity == listed[b].identity for a, b in pairs}) < 2:
            raise DataSetError("error rates need pairs of one eye and pairs of different eyes; the list has one kind")

    def of_encoded(self, templates: Sequence[Template | IrisError], segmenter: SegmenterName | None = None) -> System:
        """Take a template or an error for each of `captures`."""
        failures = [template for template in templates if isinstance(template, IrisError)]
        if not (schemes := list({template.scheme for template in templates if isinstance(template, Template)})):
            raise DataSetError(f"too few of the images could be encoded: {failures[0]}")
        protocol, model = self.protocol, strictest([scheme.impostors for scheme in schemes])
        values = distance_matrix(templates, templates) if protocol is None else listed_distances(templates, protocol)
        warn_of_mislabelled(self.captures, self.captures, values, model, protocol)
        scores = Scores(self.captures, values, protocol)
        return System(str(schemes[0]), scores, failures, model if model.calibrated else None, segmenter)

    def of_templates(self, templates: Sequence[Template | IrisError | None]) -> System:
        self._require_rows(len(templates), "templates")
        if not all(isinstance(template, Template | IrisError | None) for template in templates):
            raise DataSetError("expected templates from iriskit.encode, with None for an image that failed")
        return self.of_encoded([templates[position] or self._failure(position, "template") for position in self._used])

    def of_embeddings(self, source: Any) -> System:
        """The distance is one minus the cosine."""
        vectors = self._rows_of_numbers(source)[self._used].astype(np.float64)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        usable = np.isfinite(lengths) & (lengths > 0)
        units = np.divide(vectors, lengths, out=np.full_like(vectors, np.nan), where=usable).astype(np.float32)
        if self.protocol is None:
            values = units @ units.T
        else:
            parts = np.array_split(self.protocol, len(self.protocol) * units.shape[1] // _VALUES_AT_ONCE + 1)
            values = np.concatenate([np.vecdot(units[part[:, 0]], units[part[:, 1]]) for part in parts])
        np.subtract(1, values, out=values)
        values[np.isnan(values)] = np.inf
        failures = [self._failure(position, "embedding") for position in self._used[~usable[:, 0]]]
        return System("embeddings", Scores(self.captures, values, self.protocol), failures)

    def of_matrix(self, source: Any) -> System:
        matrix = self._rows_of_numbers(source)
        self._require_rows(matrix.shape[1], "columns")
        matrix = np.where(np.isfinite(matrix), matrix, np.inf)
        failures = [self._failure(position, "distance") for position in self._used if np.isinf(matrix[position]).all()]
        if self.protocol is None:
            scores = Scores(self.captures, matrix, both_ways=not np.allclose(matrix, matrix.T, atol=1e-6))
        else:
            scores = Scores(self.captures, matrix[tuple(self._used[self.protocol.T])], self.protocol)
        return _checked_for_direction(System("distances", scores, failures))

    def of_score_file(self, distances: Mapping[tuple[int, int], float]) -> System:
        values = [distances.get((a, b), distances.get((b, a))) for a, b in self._pairs]
        if None in values:
            first, second = (self._listed[position].path for position in self._pairs[values.index(None)])
            raise DataSetError(
                f"has no row for {values.count(None):,} of the pairs, such as {first} and {second}; "
                "give a failed pair an empty score, or choose the pairs with --pairs"
            )
        return _checked_for_direction(System("score file", Scores(self.captures, np.array(values), self.protocol)))

    def _rows_of_numbers(self, source: Any) -> Array:
        try:
            is_file = isinstance(source, str | os.PathLike)
            rows = np.lib.format.open_memmap(source, "r") if is_file else np.asarray(source)
        except (OSError, ValueError, EOFError) as cause:
            raise DataSetError(f"cannot be read as an array of numbers, or a .npy file of one ({cause})") from cause
        if rows.ndim != 2 or rows.dtype.kind not in "fiu":
            raise DataSetError(f"expected a row of numbers for each image, not {rows.dtype} of shape {rows.shape}")
        self._require_rows(len(rows), "rows")
        return np.asarray(rows)

    def _require_rows(self, count: int, what: str) -> None:
        if count != len(self._listed):
            raise DataSetError(f"{count:,} {what} for {len(self._listed):,} images; give one each, in the data's order")

    def _failure(self, position: int, what: str) -> IrisError:
        return NoIrisError(f"{self._listed[position].path}: has no usable {what}")


def _checked_for_direction(system: System) -> System:
    genuine = system.pairs.genuine.distance
    if system.pairs.has_both_kinds and system.pairs.curve().fmr(np.median(genuine[np.isfinite(genuine)])) > 0.5:
        message = "different eyes score as more alike than one eye does; are distances and similarities mixed up?"
        warn(message)
    return system
