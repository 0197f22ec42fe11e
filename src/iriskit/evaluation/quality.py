"""How well a quality measure picks out the captures that will not match."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_PREDICTOR
from iriskit.api.quality import PredictorName, encode_and_assess
from iriskit.api.unwrapping import segmentation_of
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture, numbered
from iriskit.evaluation import report
from iriskit.evaluation.labels import warn_of_mislabelled
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.evaluation.pairs import Pairs, distance_matrix, require_pairs
from iriskit.evaluation.recognition import encode_captures
from iriskit.evaluation.true_templates import feature_distance, true_templates
from iriskit.quality.assessment import Quality
from iriskit.quality.degradations import DEGRADATIONS, degrade
from iriskit.quality.measures import MEASURES
from iriskit.support.arrays import Array
from iriskit.support.errors import DataSetError, ImageError, IrisError, MultipleEyesError, NoIrisError
from iriskit.support.parallel import map_batch
from iriskit.synthesis.labelled import LabelledEye

REJECTION_RATES = (0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.95)
# The hand-made factors in the results of Wang et al., and which way each is better.
FACTORS = {"sharpness": 1, "iris_radius": 1, "dilation": -1, "grey_scale_utilisation": 1, "usable_area": 1}
_FOLDS = 5


@dataclass(frozen=True)
class QualityStudy:
    """`rankings` rate each capture, higher for better. `applied` is the degradation given to each, if any."""

    pairs: Pairs = field(repr=False)
    qualities: list[Quality] = field(repr=False)
    applied: list[str | None] = field(repr=False)
    rankings: dict[str, Array] = field(repr=False)
    threshold: float
    unreadable: list[ImageError]

    def after_rejecting(self, ranking: str, rate: float) -> dict[str, float | None]:
        """Return the errors among the captures that are left when the worst share of them is rejected."""
        values = self.rankings[ranking]
        order = np.lexsort((np.random.default_rng(0).random(len(values)), values))  # ties fall at random
        kept = np.ones(len(values), np.bool_)
        kept[order[: round(rate * len(values))]] = False
        genuine, impostor = self.pairs.genuine, self.pairs.impostor
        same, other = (kept[listed.first] & kept[listed.second] for listed in (genuine, impostor))
        misses = int((genuine.distance[same] > self.threshold).sum())
        result: dict[str, float | None] = {
            "genuine_pairs": int(same.sum()),
            "misses": misses,
            "fnmr": None,
            "eer": None,
        }
        if same.any() and other.any():
            curve = ErrorCurve.weighted(
                genuine.distance[same], impostor.distance[other], genuine.weight[same], impostor.weight[other]
            )
            result |= {"fnmr": misses / same.sum(), "eer": curve.eer()}
        return result

    def summary(self) -> dict[str, Any]:
        rankings = {
            name: {
                "rank_correlation": rank_correlation(values, self.rankings["true DFS"]),
                "rejecting": {str(rate): self.after_rejecting(name, rate) for rate in REJECTION_RATES},
            }
            for name, values in self.rankings.items()
        }
        counts = {"images": len(self.applied), "degraded": sum(map(bool, self.applied))}
        return counts | {
            "genuine_pairs": self.pairs.genuine.count,
            "impostor_pairs": self.pairs.impostor.count,
            "rankings": rankings,
        }

    def table(self, figure: str) -> list[list[str]]:
        """Tabulate `eer` or `fnmr` in percent against the share of images rejected."""
        rows = [
            [f"{figure.upper()} % after rejecting", *(f"{rate:.0%}" for rate in REJECTION_RATES), "Rank correlation"]
        ]
        for name, part in self.summary()["rankings"].items():
            cells = [
                "-" if (value := errors[figure]) is None else f"{100 * value:.2f}"
                for errors in part["rejecting"].values()
            ]
            rows.append([name, *cells, f"{part['rank_correlation']:.3f}"])
        return rows


def evaluate_quality(
    captures: Sequence[Capture],
    *,
    degraded: float = 0,
    encoder: EncoderName = DEFAULT_ENCODER,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    device: str = "cpu",
    workers: int | None = None,
) -> QualityStudy:
    """Study the captures whose eye has a true template. A seeded share of them is `degraded` first."""
    require_pairs(captures)
    encoder = load_encoder(encoder, device)
    encoder.scheme.impostors.require_calibrated()
    intact = encode_captures(captures, encoder, device=device, workers=workers)
    unreadable = [error for error in intact if isinstance(error, ImageError)]
    jobs = [
        (capture, truth)
        for capture, truth, own in zip(captures, true_templates(captures, intact), intact, strict=True)
        if truth and not isinstance(own, ImageError)
    ]
    if len({capture.subject for capture, _ in jobs}) < 2:
        raise DataSetError("this needs 2 subjects or more, with 3 captures of an eye each")
    warn_of_mislabelled(captures, captures, distance_matrix(intact, intact), encoder.scheme.impostors)
    rng = np.random.default_rng(0)
    kinds = list(DEGRADATIONS)
    applied = [kinds[turn % len(kinds)] if turn < degraded * len(jobs) else None for turn in rng.permutation(len(jobs))]

    def examine(position: int) -> tuple[Template | IrisError, Quality]:
        image = read_image(jobs[position][0].path)
        if kind := applied[position]:
            with suppress(NoIrisError, MultipleEyesError):  # then it is as bad as it can be already
                eye = LabelledEye.from_segmentation(image, segmentation_of(image, device=device))
                image, _ = degrade(eye, kind, np.random.default_rng(position))
        template, quality = encode_and_assess(image, encoder, predictor=predictor, device=device)
        return template or NoIrisError(), quality

    results = map_batch(examine, range(len(jobs)), workers=workers, progress="Assessing")
    templates, qualities = [result[0] for result in results], [result[1] for result in results]
    true = -np.array([feature_distance(template, truth) for template, (_, truth) in zip(templates, jobs, strict=True)])
    measures = {name: np.array([quality.measures[name] for quality in qualities], np.float64) for name in MEASURES}
    rankings = {"true DFS": true, "predictor": np.array([quality.score for quality in qualities])}
    rankings |= {name: np.nan_to_num(sign * measures[name], nan=-np.inf) for name, sign in FACTORS.items()}
    rankings["fitted fusion"] = _fitted_fusion(
        measures, true, np.array(numbered(capture.subject for capture, _ in jobs))
    )
    pairs = Pairs.of_matrix([capture for capture, _ in jobs], distance_matrix(templates, templates))
    return QualityStudy(
        pairs, qualities, applied, rankings, encoder.scheme.impostors.threshold(DEFAULT_FMR), unreadable
    )


def rank_correlation(first: Array, second: Array) -> float:
    """Return Spearman's coefficient, or 0 if either side is constant."""
    a, b = (_ranks(values) - (len(values) - 1) / 2 for values in (first, second))
    return float(a @ b / math.sqrt((a @ a) * (b @ b))) if a.any() and b.any() else 0.0


def quality_report(study: QualityStudy) -> bytes:
    parts = [report.paragraph("{images:,} images, {degraded:,} of them degraded.".format_map(study.summary()))]
    for figure, label in (("eer", "EER"), ("fnmr", "FNMR at the default threshold")):
        axes, rates = report.new_axes("share of images rejected", label), np.linspace(0, 0.95, 39)
        for name in study.rankings:
            axes.plot(rates, np.array([study.after_rejecting(name, rate)[figure] for rate in rates], float), label=name)
        parts.append(report.plot(axes, f"{label} among the images that are kept"))
    parts += [
        part
        for figure in ("eer", "fnmr")
        for part in (report.heading(figure.upper()), report.table(study.table(figure), header=True))
    ]
    return report.page("Iris quality report", parts)


def _ranks(values: Array) -> Array:
    ordered = np.sort(values)
    return np.asarray((np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") - 1) / 2)


def _fitted_fusion(measures: Mapping[str, Array], target: Array, subjects: Array) -> Array:
    """Regress the target on a bent line in each measure. Each subject is predicted by a fit to other subjects."""
    terms = [np.ones(len(target))]
    for values in measures.values():
        share = _ranks(np.nan_to_num(values, nan=-np.inf)) / len(values)
        terms += [np.isnan(values), *(np.minimum(share / knee, 1) for knee in (0.05, 0.15, 0.4, 0.7, 0.9, 1))]
    design, predicted = np.column_stack(terms), np.empty(len(target))
    for fold in range(_FOLDS):
        out = subjects % _FOLDS == fold
        known = design[~out]
        predicted[out] = design[out] @ np.linalg.solve(known.T @ known + 2 * np.eye(len(terms)), known.T @ target[~out])
    return predicted
