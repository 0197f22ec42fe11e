"""The HTML report of a recognition evaluation."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from iriskit.api.images import read_image
from iriskit.api.pipeline import stored_template
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segmentation_of
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.pictures import overlay, thumbnail
from iriskit.datasets.captures import Capture
from iriskit.evaluation import report
from iriskit.evaluation.pairs import PairList, Pairs
from iriskit.evaluation.recognition import own_mask_or
from iriskit.evaluation.system import System
from iriskit.support.arrays import Array

_WORST = 6


def recognition_report(systems: Mapping[str, System], tables: Sequence[Sequence[Sequence[str]]]) -> bytes:
    parts = [
        *map(report.table, tables),
        report.paragraph("In brackets: 95% intervals, by bootstrap over subjects."),
        report.plot(det_curves(systems), "Detection error trade-off"),
    ]
    for name, system in systems.items():
        parts += [report.heading(name), *_details(system)]
    return report.page("Iris recognition report", parts)


def _details(system: System) -> Iterator[str]:
    pairs, threshold = system.pairs, system.stated_threshold(DEFAULT_FMR)
    caption = "Distances" if threshold is None else "Distances; the line is the default threshold"
    yield report.plot(distributions(pairs, threshold), caption)
    yield report.heading("Farthest pairs of one eye")
    yield from _pair_pictures(system, pairs.genuine, np.flatnonzero(np.isfinite(pairs.genuine.distance))[::-1])
    yield report.heading("Closest pairs of different eyes")
    yield from _pair_pictures(system, pairs.impostor, np.arange(len(pairs.impostor.first)))
    if system.failures:
        yield report.heading("Failures to encode")
        yield report.table([failure] for failure in system.failures)


def distributions(pairs: Pairs, threshold: float | None) -> Axes:
    """Only a calibrated code has a `threshold`, and a known range."""
    axes, both = report.new_axes("distance", "pairs"), np.concatenate([pairs.genuine.distance, pairs.impostor.distance])
    bins = np.histogram_bin_edges(both[np.isfinite(both)], 110, None if threshold is None else (0, 0.55)).tolist()
    for name, listed in (("same eye", pairs.genuine), ("different eyes", pairs.impostor)):
        finite = np.isfinite(listed.distance)
        axes.hist(listed.distance[finite], bins, weights=listed.weight[finite], log=True, alpha=0.65, label=name)
    if threshold is not None:
        axes.axvline(threshold, color="black", linewidth=1)
    return axes


def det_curves(systems: Mapping[str, System]) -> Axes:
    axes = report.new_axes("false match rate", "false non-match rate")
    for name, system in systems.items():
        points = [point for point in system.pairs.curve().det_points(300) if point["fmr"]]
        axes.step([point["fmr"] for point in points], [point["fnmr"] for point in points], where="post", label=name)
    floor = 1 / max(system.pairs.genuine.count for system in systems.values())
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(floor)))  # so that a rate of zero shows
    axes.set_ylim(-floor / 20, 1)
    return axes


def _pair_pictures(system: System, listed: PairList, worst_first: Array) -> Iterator[str]:
    def picture(capture: Capture, segmenter: SegmenterName) -> Array:
        image = read_image(capture.path)
        return thumbnail(overlay(image, segmentation_of(image, own_mask_or(segmenter, capture, image))), 240)

    captures, segmenter = system.scores.captures, system.segmenter
    for position in worst_first[:_WORST]:
        both = captures[listed.first[position]], captures[listed.second[position]]
        names = " and ".join(f"{capture.path.name} ({capture.subject}, {capture.eye})" for capture in both)
        images = (picture(capture, segmenter) for capture in both if segmenter and not stored_template(capture.path))
        yield report.pictures(images, f"{listed.distance[position]:.3f}: {names}")
