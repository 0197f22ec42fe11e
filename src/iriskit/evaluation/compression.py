"""The study of Jalilian, Hofbauer and Uhl: distortion and recognition for every codec at fixed rates."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np

from iriskit.api.compression import check_codec_options, decompress, iris_mask
from iriskit.api.encoders import load_encoder
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.pipeline import encode
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.compression.codecs import CODECS, Job, compress_within_budget
from iriskit.compression.weights import WeightsPath
from iriskit.core.geometry import reduce
from iriskit.core.segmentation import Segmentation
from iriskit.core.template import Template
from iriskit.datasets.captures import Capture
from iriskit.evaluation.labels import warn_of_mislabelled
from iriskit.evaluation.pairs import Pairs, distance_matrix, require_pairs
from iriskit.segmentation.boundaries import segmentation_from_mask
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import DataSetError, IrisError
from iriskit.support.parallel import keeping_errors, map_batch, split_off_failures

STUDY_SHAPE = (256, 512)
RATES = (0.3, 0.6)
IRIS_BUDGETS = (350, 500, 1000, 2000)  # bytes; where the iris codec is meant to work
ORIGINAL = "uncompressed"
_MANUAL_MASKS = ", manual masks"  # after a codec's name
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)

Templates = dict[str, Template | IrisError]  # by segmenter


class Setting(NamedTuple):
    codec: str
    max_bytes: int


def plain_codec(name: str) -> str:
    """Return the codec behind its name in the study."""
    return name.removesuffix(_MANUAL_MASKS)


@dataclass(frozen=True)
class Outcome:
    """One image under one setting. `measures` is empty if the budget could not be met."""

    measures: dict[str, float]
    templates: Templates
    picture: Pixels | None = None


@dataclass(frozen=True)
class CompressionStudy:
    """`pairs` match compressed against compressed, by segmenter; `against_intact` uses the network."""

    captures: Sequence[Capture] = field(repr=False)
    outcomes: dict[Setting, list[Outcome]] = field(repr=False)
    pairs: dict[Setting, dict[str, Pairs | None]] = field(repr=False)
    against_intact: dict[Setting, Pairs | None] = field(repr=False)
    unreadable: list[IrisError]

    def summary(self) -> dict[str, Any]:
        rows = []
        for setting, outcomes in self.outcomes.items():
            made, probes = [outcome.measures for outcome in outcomes if outcome.measures], self.against_intact[setting]
            rows.append({
                **setting._asdict(),
                "over_budget": sum(not outcome.measures for outcome in outcomes),
                **{name: float(np.mean([row[name] for row in made])) for name in (made[0] if made else ())},
                "eer": {name: pairs and pairs.curve().eer() for name, pairs in self.pairs[setting].items()},
                "fnmr_at_1e-4_against_intact": probes and probes.curve().fnmr_at(1e-4),
            })  # fmt: skip
        intact = self.against_intact[Setting(ORIGINAL, 0)]
        counts = {"genuine_pairs": intact.genuine.count, "impostor_pairs": intact.impostor.count} if intact else {}
        return {"images": len(self.captures), **counts, "settings": rows}

    def table(self) -> list[list[str]]:
        def cell(value: float | None, style: str) -> str:
            return "-" if value is None else format(value, style)

        styles = {
            "bytes": ".0f",
            "bpp": ".3f",
            "psnr": ".2f",
            "ms_ssim": ".4f",
            "compress_ms": ".0f",
            "decompress_ms": ".0f",
        }
        rows = [
            [
                "Codec",
                "Bytes",
                "bpp",
                "PSNR",
                "MS-SSIM",
                "In ms",
                "Out ms",
                "EER network",
                "Hough",
                "manual",
                "FNMR",
                "Over budget",
            ]
        ]
        for row in self.summary()["settings"]:
            rates = (
                *(row["eer"].get(name) for name in ("network", "hough", "manual")),
                row["fnmr_at_1e-4_against_intact"],
            )
            measures = (cell(row.get(name), style) for name, style in styles.items())
            rows.append([row["codec"], *measures, *(cell(rate, ".2%") for rate in rates), str(row["over_budget"])])
        return rows


def evaluate_compression(
    captures: Sequence[Capture],
    codecs: Sequence[str] = (),
    rates: Sequence[float] = RATES,
    *,
    weights: WeightsPath | None = None,
    workers: int | None = None,
) -> CompressionStudy:
    """Compress every image at 512x256, resize it back, and match with the Gabor code. A refusal counts as a miss."""
    codecs = codecs or list(CODECS)
    for codec in codecs:
        for rate in rates:
            check_codec_options(codec, None, rate, weights if codec in CODECS and CODECS[codec].takes_weights else None)
    captures, unreadable = split_off_failures(lambda capture: read_image(capture.path), captures)
    require_pairs(captures)
    manual = all(capture.iris_column for capture in captures)
    names = [*codecs, *(codec + _MANUAL_MASKS for codec in codecs if manual and CODECS[codec].takes_mask)]
    settings = [
        Setting(ORIGINAL, 0),
        *(Setting(name, int(rate * math.prod(STUDY_SHAPE) / 8)) for rate in rates for name in names),
    ]
    settings += [Setting(codec, size) for codec in codecs if not CODECS[codec].keeps_frame for size in IRIS_BUDGETS]
    rows = map_batch(
        lambda c: _outcomes(c, settings, weights, manual, c is captures[0]),
        captures,
        workers=workers,
        progress="Compressing",
    )
    outcomes = {setting: [row[i] for row in rows] for i, setting in enumerate(settings)}

    def matched(probes: Setting, references: Setting, segmenter: str) -> Pairs | None:
        sides = ([outcome.templates[segmenter] for outcome in outcomes[setting]] for setting in (probes, references))
        try:
            return Pairs.of_matrix(captures, distance_matrix(*sides))
        except DataSetError:  # nothing could be encoded
            return None

    pairs = {setting: {name: matched(setting, setting, name) for name in rows[0][0].templates} for setting in settings}
    against_intact = {setting: matched(setting, settings[0], "network") for setting in settings}
    if intact := against_intact[settings[0]]:
        warn_of_mislabelled(captures, captures, intact.scores.values, load_encoder("gabor").scheme.impostors)
    return CompressionStudy(captures, outcomes, pairs, against_intact, unreadable)


def to_study_size(plane: Array) -> Pixels:
    shrinking = plane.shape[0] > 1.5 * STUDY_SHAPE[0]
    return np.asarray(
        cv2.resize(plane, STUDY_SHAPE[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    )


def psnr(first: Pixels, second: Pixels) -> float:
    """Return decibels, at most 100."""
    return min(cv2.PSNR(first, second), 100.0)


def ms_ssim(first: Pixels, second: Pixels) -> float:
    """Multi-scale structural similarity (Wang, Simoncelli and Bovik, 2003), with its published constants."""

    def local(values: Array) -> Array:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[5:-5, 5:-5]

    a, b, terms = first.astype(np.float32), second.astype(np.float32), []
    for scale in range(len(SCALE_WEIGHTS)):
        mean_a, mean_b = local(a), local(b)
        product, squares = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
        similarity = (local(2 * a * b) - product + 7.65**2) / (local(a * a + b * b) - squares + 7.65**2)
        if scale == len(SCALE_WEIGHTS) - 1:
            similarity *= (product + 2.55**2) / (squares + 2.55**2)
        terms.append(max(float(similarity.mean()), 0))
        a, b = (np.asarray(reduce(values, 2)[0]) for values in (a, b))
    return float(np.prod(np.power(terms, SCALE_WEIGHTS)))


def _outcomes(
    capture: Capture, settings: Sequence[Setting], weights: WeightsPath | None, manual: bool, keep_pictures: bool
) -> list[Outcome]:
    image, gabor = read_image(capture.path), load_encoder("gabor")
    resized, masks = to_study_size(image), {"network": iris_mask(image)}
    segmenters: dict[str, str | Segmentation | IrisError] = {"network": DEFAULT_SEGMENTER, "hough": "hough"}
    if manual and capture.iris_column:
        masks["manual"] = capture.read_label(capture.iris_column, image.shape)
        segmenters["manual"] = keeping_errors(segmentation_from_mask)(masks["manual"])

    def templates(pixels: Pixels) -> Templates:
        @keeping_errors
        def attempt(segmenter: str | Segmentation) -> Template:
            return encode(pixels, gabor, segmenter=segmenter)

        return {name: way if isinstance(way, IrisError) else attempt(way) for name, way in segmenters.items()}

    def file(setting: Setting) -> bytes:
        codec = plain_codec(setting.codec)
        # A codec that keeps only the iris has to find a round one, so it gets the frame in its own proportions.
        source = resized if CODECS[codec].keeps_frame else image
        mask = to_study_size(masks["network" if setting.codec == codec else "manual"].view(np.uint8)) > 0
        job = Job(source, setting.max_bytes, weights, lambda: segment_and_unwrap(source), lambda: mask)
        return compress_within_budget(codec, job)

    def outcome(setting: Setting) -> Outcome:
        if setting.codec == ORIGINAL:
            return Outcome({"bytes": resized.size, "bpp": 8}, templates(image), resized if keep_pictures else None)
        started, data, compressed = time.perf_counter(), keeping_errors(file)(setting), time.perf_counter()
        if isinstance(data, IrisError):
            return Outcome({}, dict.fromkeys(segmenters, data))
        decoded, finished = decompress(data, weights=weights), time.perf_counter()
        seen = to_study_size(decoded)
        measures = {
            "bytes": len(data),
            "bpp": 8 * len(data) / resized.size,
            "psnr": psnr(resized, seen),
            "ms_ssim": ms_ssim(resized, seen),
        }
        measures |= {"compress_ms": 1e3 * (compressed - started), "decompress_ms": 1e3 * (finished - compressed)}
        return Outcome(
            measures, templates(np.asarray(cv2.resize(decoded, image.shape[::-1]))), seen if keep_pictures else None
        )

    return [outcome(setting) for setting in settings]
