"""An attack detector's errors, under the names of ISO/IEC 30107-3."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName, load_segmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.datasets.presentations import Presentation
from iriskit.quality.attacks import verdict
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError, IrisError, MultipleEyesError, NoIrisError
from iriskit.support.parallel import map_batch

ACCUSED, PASSED, NO_IRIS = "accused", "passed", "no_iris"


@dataclass(frozen=True)
class AttackStudy:
    """`outcomes` lists what became of each image, by kind of attack. The honest ones are under None."""

    outcomes: dict[str | None, list[str]]
    unreadable: list[IrisError]

    def summary(self) -> dict[str, Any]:
        """An image with no iris gets no answer. It stays in the count, and has a rate of its own."""
        kinds = {kind: self._counts(kind, "apcer", PASSED, "apnrr") for kind in self.outcomes if kind is not None}
        return {
            "honest": self._counts(None, "bpcer", ACCUSED, "bpnrr") if None in self.outcomes else None,
            "attacks": kinds,
            "worst_apcer": max((counts["apcer"] for counts in kinds.values()), default=None),
        }

    def table(self) -> list[tuple[object, ...]]:
        summary = self.summary()
        rows = [(kind, counts, f"APCER {counts['apcer']:.2%}") for kind, counts in summary["attacks"].items()]
        if honest := summary["honest"]:
            rows.append(("honest", honest, f"BPCER {honest['bpcer']:.2%}"))
        cells = [(kind, n["images"], n[ACCUSED], n[PASSED], n[NO_IRIS], rate) for kind, n, rate in rows]
        return [("Kind", "Images", "Accused", "Passed", "No iris", "Errors"), *cells]

    def _counts(self, kind: str | None, error_rate: str, error: str, silent_rate: str) -> dict[str, float]:
        own = self.outcomes[kind]
        counts = {outcome: own.count(outcome) for outcome in (ACCUSED, PASSED, NO_IRIS)}
        rates = {error_rate: counts[error] / len(own), silent_rate: counts[NO_IRIS] / len(own)}
        return {"images": len(own), **counts, **rates}


def evaluate_attacks(
    listed: Sequence[Presentation],
    detector: DetectorName = DEFAULT_DETECTOR,
    *,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    workers: int | None = None,
) -> AttackStudy:
    # Fail now, not once for every image.
    load_detector(detector, device)
    load_segmenter(segmenter, device)

    def attempt(presentation: Presentation) -> str | IrisError:
        try:
            return outcome_of(read_image(presentation.path), detector, segmenter, device)
        except ImageError as error:
            return error

    results = map_batch(attempt, listed, workers=workers, progress="Examining")
    outcomes: dict[str | None, list[str]] = {}
    for presentation, result in zip(listed, results, strict=True):
        if isinstance(result, str):
            outcomes.setdefault(presentation.attack, []).append(result)
    return AttackStudy(outcomes, [result for result in results if isinstance(result, IrisError)])


def outcome_of(
    pixels: Pixels, detector: DetectorName, segmenter: SegmenterName = DEFAULT_SEGMENTER, device: str = "cpu"
) -> str:
    try:
        found, strip = segment_and_unwrap(pixels, segmenter, device)
    except (NoIrisError, MultipleEyesError):
        return NO_IRIS
    return ACCUSED if verdict(load_detector(detector, device)(pixels, found, strip))[1] else PASSED
