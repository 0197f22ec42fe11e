"""The HTML report of a recognition evaluation."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from iriskit.api.images import read_image
from iriskit.api.pipeline import stored_template
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segmentation_of
from iriskit.core.pictures import overlay, thumbnail
from iriskit.datasets.captures import Capture
from iriskit.evaluation import report
from iriskit.evaluation.pairs import PairList, Pairs
from iriskit.evaluation.recognition import Recognition, segmenter_for
from iriskit.support.arrays import Array

_WORST = 6


def recognition_report(result: Recognition, segmenter: SegmenterName) -> bytes:
    pairs = result.pairs
    compared = np.flatnonzero(np.isfinite(pairs.genuine.distance))
    parts = [
        report.table(result.table()),
        report.paragraph("In brackets: 95% intervals, by bootstrap over subjects."),
        report.plot(_det_curve(pairs), "Detection error trade-off"),
        report.plot(distributions(pairs, result.threshold), "Distances; the line is the default threshold"),
        report.heading("Farthest pairs of one eye"),
        *_pair_pictures(result, pairs.genuine, compared[::-1][:_WORST], segmenter),
        report.heading("Closest pairs of different eyes"),
        *_pair_pictures(result, pairs.impostor, np.arange(len(pairs.impostor.first))[:_WORST], segmenter),
    ]
    if result.failures:
        parts += [
            report.heading("Failures to encode"),
            report.table([failure] for failure in result.failures),
        ]
    return report.page("Iris recognition report", parts)


def distributions(pairs: Pairs, threshold: float) -> Axes:
    axes, bins = report.new_axes("distance", "pairs"), np.linspace(0, 0.55, 111).tolist()
    for name, listed in (("same eye", pairs.genuine), ("different eyes", pairs.impostor)):
        finite = np.isfinite(listed.distance)
        axes.hist(listed.distance[finite], bins, weights=listed.weight[finite], log=True, alpha=0.65, label=name)
    axes.axvline(threshold, color="black", linewidth=1)
    return axes


def _det_curve(pairs: Pairs) -> Axes:
    curve, axes = pairs.curve(), report.new_axes("false match rate", "false non-match rate")
    rates, floor = np.geomspace(1 / pairs.impostor.count, 1, 300), 1 / pairs.genuine.count
    axes.step(rates, [curve.fnmr_at(rate) for rate in rates], where="post")
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(floor)))  # so that a rate of zero shows
    axes.set_ylim(-floor / 20, 1)
    return axes


def _pair_pictures(result: Recognition, listed: PairList, positions: Array, segmenter: SegmenterName) -> Iterator[str]:
    def picture(capture: Capture) -> Array:
        image = read_image(capture.path)
        return thumbnail(overlay(image, segmentation_of(image, segmenter_for(capture, image, segmenter))), 240)

    for position in positions:
        both = result.captures[listed.first[position]], result.captures[listed.second[position]]
        names = " and ".join(f"{capture.path.name} ({capture.subject}, {capture.eye})" for capture in both)
        images = (picture(capture) for capture in both if not stored_template(capture.path))
        yield report.pictures(images, f"{listed.distance[position]:.3f}: {names}")
