"""One-to-many accuracy (ISO/IEC 19795-1): the cumulative match curve, and misses against false positives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iriskit.api.encoders import EncoderName
from iriskit.api.names import DEFAULT_ENCODER
from iriskit.core.impostors import DEFAULT_FPIR, ImpostorModel, per_try
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, numbered
from iriskit.evaluation import report
from iriskit.evaluation.labels import warn_of_mislabelled
from iriskit.evaluation.metrics import enrol_first_captures, mated_ranks
from iriskit.evaluation.pairs import distance_matrix, require_pairs
from iriskit.evaluation.recognition import encode_captures, encoder_for
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, IrisError

RANKS = (1, 5, 10)
STATED_RATES = (0.1, 0.01, DEFAULT_FPIR)
GALLERY_SIZES = (1000, 1_000_000)


@dataclass(frozen=True)
class Identification:
    """Each eye's first capture is enrolled, and its others are the mated searches.

    `mated` holds their distances to their own eye, and `ranks` its place; both are infinite if either image
    failed. `strangers` holds each encoded probe's least distance with its own subject taken out of the gallery.
    """

    impostors: ImpostorModel
    enrolled: int
    mated: Array = field(repr=False)
    ranks: Array = field(repr=False)
    strangers: Array = field(repr=False)
    failures: list[IrisError]

    def cmc(self, rank: int) -> float:
        return float(np.mean(self.ranks <= rank))

    def errors_at(self, threshold: float) -> tuple[float, float]:
        """Return FNIR and FPIR."""
        return float(np.mean(self.mated > threshold)), float(np.mean(self.strangers <= threshold))

    def threshold(self, fpir: float, size: int) -> float:
        """Return the threshold that a `Gallery` of that many templates would use."""
        return self.impostors.threshold(per_try(fpir, size))

    def summary(self) -> dict[str, Any]:
        stated = {rate: self.errors_at(self.threshold(rate, self.enrolled)) for rate in STATED_RATES}
        return {
            "enrolled": self.enrolled,
            "mated_searches": len(self.mated),
            "stranger_searches": len(self.strangers),
            "failures_to_encode": len(self.failures),
            "cmc": {rank: self.cmc(rank) for rank in RANKS},
            "at_stated_fpir": {rate: {"fnir": fnir, "fpir": fpir} for rate, (fnir, fpir) in stated.items()},
            "fnir_at_default_for_size": {n: self.errors_at(self.threshold(DEFAULT_FPIR, n))[0] for n in GALLERY_SIZES},
        }

    def table(self) -> list[tuple[str, str]]:
        figures = self.summary()
        return [
            ("Enrolled", f"{self.enrolled:,} eyes"),
            ("Searches", f"{len(self.mated):,} mated, {len(self.strangers):,} as strangers"),
            ("Failures to encode", f"{len(self.failures)}, counted as misses"),
            *((f"Rank-{rank}", f"{rate:.2%}") for rank, rate in figures["cmc"].items()),
            *(
                (f"At a stated FPIR of {rate:g}", "FNIR {fnir:.2%}, FPIR {fpir:.2%}".format_map(measured))
                for rate, measured in figures["at_stated_fpir"].items()
            ),
            *(
                (f"At the default for {size:,} templates", f"FNIR {rate:.2%}")
                for size, rate in figures["fnir_at_default_for_size"].items()
            ),
        ]


def evaluate_identification(
    captures: Sequence[Capture], encoder: EncoderName = DEFAULT_ENCODER, **options: Any
) -> Identification:
    """`options` are those of `encode_captures`."""
    require_pairs(captures)
    encoder = encoder_for(captures, encoder, options.get("device", "cpu"))
    encoder.scheme.impostors.require_calibrated()
    return identification_of(captures, encode_captures(captures, encoder, **options), encoder.scheme.impostors)


def identification_of(
    captures: Sequence[Capture], templates: Sequence[Template | IrisError], impostors: ImpostorModel
) -> Identification:
    eyes, people = (np.array(numbered(getattr(c, label) for c in captures)) for label in ("identity", "subject"))
    probes, enrolled = enrol_first_captures(eyes)
    matrix = distance_matrix([templates[i] for i in probes], [templates[i] for i in enrolled])
    warn_of_mislabelled([captures[i] for i in probes], [captures[i] for i in enrolled], matrix, impostors)
    mated, ranks = mated_ranks(matrix, eyes[probes])
    strangers = np.where(people[probes, None] == people[enrolled], np.inf, matrix).min(axis=1)
    if not np.isfinite(strangers).any():
        raise DataSetError("this needs usable captures of two subjects or more")
    failures = [template for template in templates if isinstance(template, IrisError)]
    return Identification(impostors, len(enrolled), mated, ranks, strangers[np.isfinite(strangers)], failures)


def identification_report(result: Identification) -> bytes:
    cmc, ranks = report.new_axes("rank", "share of searches"), range(1, min(result.enrolled, 50) + 1)
    cmc.step(ranks, [result.cmc(rank) for rank in ranks], where="post")
    trade_off = report.new_axes("false positive identification rate", "false negative identification rate")
    fnir, fpir = zip(*map(result.errors_at, np.sort(result.strangers)), strict=True)
    trade_off.step(fpir, fnir, where="pre")
    trade_off.set_xscale("log")
    parts = [
        report.table(result.table()),
        report.plot(cmc, "Cumulative match curve"),
        report.plot(trade_off, "Misses against false positives"),
        report.table([failure] for failure in result.failures),
    ]
    return report.page("Iris identification report", parts)
