"""Recognition accuracy on a labelled data set, and calibration on one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.api.pipeline import as_template, stored_template
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.segmentation import Segmentation
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture
from iriskit.encoding.encoder import Encoder
from iriskit.evaluation.labels import mislabelled, warn_of_mislabelled
from iriskit.evaluation.metrics import Estimate, enrol_first_captures, mated_ranks
from iriskit.evaluation.pairs import Pairs, different_eyes, distance_matrix, require_pairs, require_size
from iriskit.matching.calibration import MIN_EYES, MIN_IMAGES, fit_impostor_model
from iriskit.segmentation.boundaries import segmentation_from_mask
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import DataSetError, IrisError, prefix_errors
from iriskit.support.parallel import keeping_errors, map_batch

# In place of a segmenter's name: use each capture's own mask.
MANIFEST_MASKS = "masks"


@dataclass(frozen=True)
class Recognition:
    """Rates are fractions. `failures` are the images that gave no template."""

    encoder: str
    captures: Sequence[Capture] = field(repr=False)
    failures: list[IrisError]
    pairs: Pairs = field(repr=False)
    figures: dict[str, Estimate]
    threshold: float  # at the default false match rate

    def summary(self) -> dict[str, Any]:
        return {
            "encoder": self.encoder,
            "images": len(self.captures),
            "subjects": int(self.pairs.subjects.max() + 1),
            "eyes": int(self.pairs.eyes.max() + 1),
            "genuine_pairs": self.pairs.genuine.count,
            "impostor_pairs": self.pairs.impostor.count,
            "failures_to_encode": len(self.failures),
            **{name: vars(estimate) for name, estimate in self.figures.items()},
            "false_matches_at_default": round(
                self.pairs.impostor.weight[self.pairs.impostor.distance <= self.threshold].sum()
            ),
            "failures": [str(failure) for failure in self.failures],
        }

    def table(self) -> list[tuple[str, str]]:
        counts, figures = self.summary(), self.figures
        separation = figures["d_prime"]
        return [
            ("Encoder", self.encoder),
            ("Images", "{images:,} of {eyes:,} eyes, {subjects:,} subjects".format_map(counts)),
            ("Pairs", "{genuine_pairs:,} genuine, {impostor_pairs:,} impostor".format_map(counts)),
            (
                "Failures to encode",
                f"{len(self.failures)} ({len(self.failures) / len(self.captures):.2%}), counted as misses",
            ),
            ("EER", figures["eer"].percent()),
            ("FNMR at FMR 1e-3", figures["fnmr_at_1e-3"].percent()),
            ("FNMR at FMR 1e-4", figures["fnmr_at_1e-4"].percent()),
            ("FNMR at the default threshold", figures["fnmr_at_default"].percent()),
            ("False matches at the default", str(counts["false_matches_at_default"])),
            ("d'", f"{separation.value:.2f} ({separation.low:.2f} to {separation.high:.2f})"),
            ("Rank-1", figures["rank_1"].percent()),
        ]


def evaluate_recognition(
    captures: Sequence[Capture], encoder: EncoderName = DEFAULT_ENCODER, **options: Any
) -> Recognition:
    """Match every image against every other. `options` are those of `encode_captures`."""
    require_pairs(captures)
    encoder = load_encoder(encoder, options.get("device", "cpu"))
    templates = encode_captures(captures, encoder, **options)
    pairs, threshold = (
        Pairs(captures, distance_matrix(templates, templates)),
        encoder.scheme.impostors.threshold(DEFAULT_FMR),
    )
    warn_of_mislabelled(captures, captures, pairs.matrix, encoder.scheme.impostors)
    figures = {name: Estimate.of(values) for name, values in bootstrap_figures(pairs, threshold).items()}
    failures = [result for result in templates if isinstance(result, IrisError)]
    return Recognition(str(encoder.scheme), captures, failures, pairs, figures, threshold)


def encode_captures(
    captures: Sequence[Capture],
    encoder: EncoderName,
    *,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    workers: int | None = None,
) -> list[Template | IrisError]:
    """Encode on all cores. `segmenter` may be `MANIFEST_MASKS`. A capture may be a ready template."""
    encoder = load_encoder(encoder, device)
    if segmenter != MANIFEST_MASKS:
        load_segmenter(segmenter, device)  # fail now, not once for every image
    elif bare := [capture.path for capture in captures if capture.iris_column is None]:
        raise DataSetError(f"{bare[0]} has no mask, so the manifest's masks cannot replace the segmenter")

    def encode(capture: Capture) -> Template:
        if template := stored_template(capture.path):
            with prefix_errors(capture.path):
                return as_template(template, encoder)
        image = read_image(capture.path)
        with prefix_errors(capture.path):
            _, strip = segment_and_unwrap(image, segmenter_for(capture, image, segmenter), device)
            return encoder(strip)

    return map_batch(keeping_errors(encode), captures, workers=workers, progress="Encoding")


def segmenter_for(capture: Capture, image: Pixels, segmenter: SegmenterName) -> SegmenterName | Segmentation:
    """Put the capture's own mask in the place of `MANIFEST_MASKS`."""
    if segmenter == MANIFEST_MASKS and capture.iris_column:
        return segmentation_from_mask(capture.read_label(capture.iris_column, image.shape))
    return segmenter


def bootstrap_figures(pairs: Pairs, threshold: float) -> dict[str, Array]:
    """Return each figure on the data and then on each replicate."""
    probes, enrolled = enrol_first_captures(pairs.eyes)
    _, ranks = mated_ranks(pairs.matrix[np.ix_(probes, enrolled)], pairs.eyes[probes])

    def figures(copies: Array) -> dict[str, float]:
        curve = pairs.curve(copies)
        return {
            "eer": curve.eer(),
            "fnmr_at_1e-3": curve.fnmr_at(1e-3),
            "fnmr_at_1e-4": curve.fnmr_at(1e-4),
            "fnmr_at_default": float(curve.fnmr(threshold)),
            "d_prime": curve.decidability(),
            "rank_1": float(np.average(ranks == 1, weights=copies[pairs.subjects[probes]] + 1e-12)),
        }

    rows = map_batch(figures, list(pairs.draws()))
    return {name: np.round([row[name] for row in rows], 9) for name in rows[0]}


def calibrate(
    data_sets: Sequence[Sequence[Capture]], encoder: EncoderName = DEFAULT_ENCODER, **options: Any
) -> Encoder:
    """Refit an encoder's impostor model on subjects that it was not trained on, one data set a camera."""
    encoder, samples = load_encoder(encoder, options.get("device", "cpu")), []
    for captures in data_sets:
        require_eyes(captures)
    for captures in data_sets:
        templates = encode_captures(captures, encoder, **options)
        require_eyes([c for c, template in zip(captures, templates, strict=True) if isinstance(template, Template)])
        matrix = distance_matrix(templates, templates)
        samples.append(matrix[different_eyes(captures, captures, matrix)])
        count, example = mislabelled(captures, captures, matrix, encoder.scheme.impostors)
        # A few mislabelled pairs do not reach the quantiles that are fitted; more would wreck the fit.
        if count >= 10:
            raise DataSetError(f"{example}; fix the labels")
    return encoder.with_impostors(fit_impostor_model(samples))


def require_eyes(captures: Sequence[Capture]) -> None:
    eyes = len({capture.identity for capture in captures})
    if eyes < MIN_EYES or len(captures) < MIN_IMAGES:
        raise DataSetError(
            f"calibration needs {MIN_IMAGES} usable captures of {MIN_EYES} eyes; found {len(captures)} of {eyes}"
        )
    require_size(captures)
