"""Segmentation accuracy against whichever labels a data set has."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.segmenters import Segmenter, SegmenterName, load_segmenter
from iriskit.core.pictures import thumbnail, tinted
from iriskit.core.segmentation import CLASSES, Segmentation
from iriskit.datasets.captures import Capture
from iriskit.evaluation import report
from iriskit.support.arrays import Array, Mask, Pixels
from iriskit.support.errors import DataSetError, IrisError, MultipleEyesError, NoIrisError
from iriskit.support.parallel import map_batch, split_off_failures
from iriskit.synthesis.labelled import as_pixels

LIGHTINGS = ("clean", "relit")
_MEASURES = ("iou", "pixel_error", "chamfer", "boundary_confidence")
_BOUNDARY_BAND = 3  # pixels
_WORST = 6

# For one image: class name -> measure -> value.
ImageScores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class SegmentationScores:
    """One data set's scores, image by image, under each of `LIGHTINGS`."""

    captures: Sequence[Capture] = field(repr=False)
    scores: dict[str, list[ImageScores]] = field(repr=False)
    refused: dict[str, int]
    unreadable: list[IrisError]

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"images": len(self.captures), "unreadable": len(self.unreadable)}
        for lighting, images in self.scores.items():
            names = dict.fromkeys(name for image in images for name in image)
            classes = {name: {measure: _mean(images, name, measure) for measure in _MEASURES} for name in names}
            overlaps = [classes[name]["iou"] for name in CLASSES if name in classes]
            mean = float(np.mean([iou for iou in overlaps if iou is not None])) if overlaps else None
            summary[lighting] = {"refused": self.refused[lighting], "mean_iou": mean, "classes": classes}
        return summary

    def table(self) -> list[list[str]]:
        def cells(values: Sequence[float | None]) -> list[str]:
            return ["-" if value is None else f"{value:.4f}" for value in values]

        rows, summary = (
            [["Lighting", "Class", "IoU", "Pixel error", "Chamfer", "Boundary confidence"]],
            self.summary(),
        )
        for lighting in self.scores:
            part = summary[lighting]
            rows += [[lighting, name, *cells(list(measures.values()))] for name, measures in part["classes"].items()]
            rows.append([lighting, f"mean ({part['refused']} refused)", *cells([part["mean_iou"], None, None, None])])
        return rows


def evaluate_segmentation(
    captures: Sequence[Capture],
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    *,
    lightings: Sequence[str] = LIGHTINGS,
    device: str = "cpu",
    workers: int | None = None,
) -> SegmentationScores:
    """Score a segmenter. An image that it refuses scores as an empty mask."""
    labelled, run = [capture for capture in captures if capture.labels], load_segmenter(segmenter, device)
    if not labelled:
        raise DataSetError("no image has a label; add a column mask, iris, usable, eyeball, pupil or eyelashes")

    labelled, unreadable = split_off_failures(lambda capture: _truth(capture, read_image(capture.path).shape), labelled)

    def score(job: tuple[str, int]) -> tuple[ImageScores, bool]:
        lighting, position = job
        capture = labelled[position]
        image = read_image(capture.path)
        truth = _truth(capture, image.shape)
        found = _attempt(run, image if lighting == "clean" else relit(image, np.random.default_rng(position)))
        return _score_image(found, truth), found is None

    scores, refused = {}, {}
    for lighting in lightings:
        results = map_batch(score, [(lighting, i) for i in range(len(labelled))], workers=workers, progress=lighting)
        scores[lighting], refused[lighting] = (
            [result[0] for result in results],
            sum(result[1] for result in results),
        )
    return SegmentationScores(labelled, scores, refused, unreadable)


def relit(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Odinokikh et al.'s change: contrast 50 to 150% about the mean, and brightness within 20% of full scale."""
    mean = float(image.mean())
    return as_pixels((image - np.float32(mean)) * rng.uniform(0.5, 1.5) + mean + 255 * rng.uniform(-0.2, 0.2))


def iou(predicted: Mask, truth: Mask) -> float:
    """Return intersection over union; two empty masks agree fully."""
    union = np.count_nonzero(predicted | truth)
    return np.count_nonzero(predicted & truth) / union if union else 1.0


def chamfer(predicted: Mask, truth: Mask) -> float:
    """Return the mean distance in pixels from each outline to the other, or NaN if either is empty."""
    first, second = _outline(predicted), _outline(truth)
    if not (first.any() and second.any()):
        return np.nan
    return float(_distance_to(first)[second].mean() + _distance_to(second)[first].mean()) / 2


def boundary_confidence(probability: Array, truth: Mask) -> float:
    """Return the mean probability given to the true label within 3 pixels of the true outline."""
    near = _distance_to(_outline(truth)) <= _BOUNDARY_BAND
    return float(np.where(truth, probability, 1 - probability)[near].mean()) if near.any() else np.nan


def segmentation_report(results: dict[str, SegmentationScores], segmenter: SegmenterName) -> bytes:
    run, parts = load_segmenter(segmenter), []
    for title, result in results.items():
        parts += [report.heading(title), report.table(result.table(), header=True)]
        parts.append(report.paragraph("The worst images. Green: agreed. Orange: wrongly marked. Blue: missed."))
        ranked = [
            (*next(iter(image.items())), c) for image, c in zip(result.scores["clean"], result.captures, strict=True)
        ]
        for name, measures, capture in sorted(ranked, key=lambda row: row[1]["iou"])[:_WORST]:
            image = read_image(capture.path)
            truth = _truth(capture, image.shape)
            found = _attempt(run, image)
            drawn, predicted = truth[name], getattr(found, name) if found else np.zeros_like(truth[name])
            layers = (drawn, (40, 110, 255)), (predicted, (255, 110, 40)), (drawn & predicted, (0, 200, 130))
            caption = f"{capture.path.name} ({capture.subject}): {name} IoU {measures['iou']:.3f}"
            parts.append(report.pictures([thumbnail(tinted(image, layers))], caption))
    return report.page("Iris segmentation report", parts)


def _truth(capture: Capture, shape: tuple[int, ...]) -> dict[str, Mask]:
    """Return masks by class. `mask` may or may not leave out the lashes, so it is scored both ways."""
    drawn = {column: capture.read_label(column, shape) for column in capture.labels}
    either = drawn.pop("mask", None)
    return drawn if either is None else {"iris": either, "usable": either} | drawn


def _attempt(run: Segmenter, image: Pixels) -> Segmentation | None:
    try:
        return run(image)
    except (NoIrisError, MultipleEyesError):
        return None


def _score_image(found: Segmentation | None, truth: dict[str, Mask]) -> ImageScores:
    scores = {}
    for name, drawn in truth.items():
        predicted = getattr(found, name) if found else np.zeros_like(drawn)
        scores[name] = {
            "iou": iou(predicted, drawn),
            "pixel_error": float((predicted ^ drawn).mean()),
            "chamfer": chamfer(predicted, drawn),
            "boundary_confidence": boundary_confidence(found.probability(name), drawn) if found else np.nan,
        }
    if {"eyelashes", "iris"} <= truth.keys() and (over_iris := truth["eyelashes"] & truth["iris"]).any():
        scores["eyelashes_inside_iris"] = {"iou": iou(found.eyelashes & truth["iris"], over_iris) if found else 0.0}
    return scores


def _mean(images: list[ImageScores], name: str, measure: str) -> float | None:
    values = np.array([image[name].get(measure, np.nan) for image in images if name in image])
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _outline(mask: Mask) -> Mask:
    return np.asarray(mask & (cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) == 0))


def _distance_to(mask: Mask) -> Array:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
