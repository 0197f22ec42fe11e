"""One system's error rates: over all of its scores, and by group."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from iriskit.api.segmenters import SegmenterName
from iriskit.core.impostors import DEFAULT_FMR, ImpostorModel
from iriskit.datasets.captures import numbered
from iriskit.evaluation.metrics import Estimate, enrol_first_captures, mated_ranks
from iriskit.evaluation.pairs import Pairs
from iriskit.evaluation.scores import Scores
from iriskit.support.arrays import Array
from iriskit.support.errors import IrisError
from iriskit.support.parallel import batches, map_batch

MEASURED_RATES = {"fnmr_at_1e-3": 1e-3, "fnmr_at_1e-4": 1e-4}
STATED_RATES = {"fnmr_at_default": DEFAULT_FMR, "fnmr_at_stated_1e-6": 1e-6, "fnmr_at_stated_1e-9": 1e-9}
FIGURES = ("eer", *MEASURED_RATES, *STATED_RATES, "d_prime", "rank_1")
ACROSS_GROUPS = "(across groups)"
COMMON_FMR = 1e-3  # over all pairs; its threshold is then applied to each group
_DET_POINTS = 100
_DRAWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class System:
    """An encoder or an outside method, as evaluated. Rates are fractions.

    Attributes:
        encoder: What gave the scores.
        scores: Every pair's distance.
        failures: An error for each image that gave no template.
        calibration: What turns a stated false match rate into a threshold, if the system has that.
        segmenter: What found the irises, if images were read.
    """

    encoder: str
    scores: Scores
    failures: Sequence[IrisError] = ()
    calibration: ImpostorModel | None = None
    segmenter: SegmenterName | None = field(default=None, repr=False)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.scores)

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        """Those of `FIGURES` that the scores can give, each with its interval."""
        return {name: Estimate.of(values) for name, values in self.replicates.items()}

    @cached_property
    def replicates(self) -> dict[str, Array]:
        """Each figure on the data, and then on each bootstrap draw."""
        pairs, scores = self.pairs, self.scores
        if not pairs.has_both_kinds:
            return {}
        stated = {name: self.calibration.threshold(rate) for name, rate in STATED_RATES.items() if self.calibration}
        probes, first_place = np.empty(0, int), np.empty(0, bool)
        if scores.protocol is None:  # a list of pairs holds no whole searches
            probes, enrolled = enrol_first_captures(scores.eyes)
            mated, ranks = mated_ranks(scores.values[np.ix_(probes, enrolled)], scores.eyes[probes])
            probes, first_place = probes[~np.isnan(mated)], ranks[~np.isnan(mated)] == 1

        def figures(copies: Array) -> dict[str, float]:
            curve = pairs.curve(copies)
            row = {
                "eer": curve.eer(),
                **{name: curve.fnmr_at(rate) for name, rate in MEASURED_RATES.items()},
                **{name: float(curve.fnmr(threshold)) for name, threshold in stated.items()},
                "d_prime": curve.decidability(),
            }
            if len(probes):
                row["rank_1"] = float(np.average(first_place, weights=copies[pairs.subjects[probes]] + 1e-12))
            return row

        rows = [row for draws in batches(pairs.draws(), _DRAWS_AT_ONCE) for row in map_batch(figures, draws)]
        return {name: np.round([row[name] for row in rows], 9) for name in rows[0]}

    def stated_threshold(self, fmr: float) -> float | None:
        return self.calibration.threshold(fmr) if self.calibration else None

    def false_matches(self, fmr: float = DEFAULT_FMR) -> int | None:
        """Count the impostor pairs that match at a stated rate. With no calibration there is none."""
        threshold = self.stated_threshold(fmr)
        return None if threshold is None else self.pairs.impostor.count_within(threshold)

    def groups(self, labels: Sequence[str]) -> dict[str, "System"]:
        """Split the pairs by their captures' labels. Pairs of two labels make one more group."""
        numbers = np.array(numbered(labels))
        parts = {
            label: self.scores.among(np.flatnonzero(numbers == number))
            for label, number in sorted(dict(zip(labels, numbers, strict=True)).items())
        }
        if len(parts) > 1:
            parts[ACROSS_GROUPS] = self.scores.across(numbers)
        return {label: replace(self, scores=scores) for label, scores in parts.items()}

    def group_summaries(self, labels: Sequence[str]) -> dict[str, dict[str, Any]]:
        """A deployed system has one threshold, so each group's errors are also given at a common one."""
        threshold, summaries = self.pairs.curve().threshold(COMMON_FMR), {}
        for label, group in self.groups(labels).items():
            genuine, impostor = group.pairs.genuine, group.pairs.impostor
            common = {
                "threshold": threshold,
                "fmr": impostor.count_within(threshold) / impostor.count if impostor.count else None,
                "fnmr": 1 - genuine.count_within(threshold) / genuine.count if genuine.count else None,
            }
            summaries[label] = group.rates() | {"at_common_threshold": common}
        return summaries

    def rates(self) -> dict[str, Any]:
        """Return the counts and figures as plain data. One that the scores cannot give is None."""
        return {
            "images": len(self.scores.captures),
            "subjects": int(self.pairs.subjects.max() + 1),
            "eyes": int(self.scores.eyes.max() + 1),
            "genuine_pairs": self.pairs.genuine.count,
            "impostor_pairs": self.pairs.impostor.count,
            **{name: vars(self.figures[name]) if name in self.figures else None for name in FIGURES},
            "false_matches_at_default": self.false_matches(),
        }

    def summary(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder,
            **self.rates(),
            "failures_to_encode": len(self.failures),
            "failures": [str(failure) for failure in self.failures],
            "det": self.pairs.curve().det_points(_DET_POINTS),
        }
