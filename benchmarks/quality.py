"""The quality predictor on lamp: rejection curves, what a score means, the held-out kinds, and the advice.

usage: python benchmarks/quality.py [PREDICTOR.onnx...]
"""

import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import SETS, captures, save

import iriskit
from iriskit.evaluation.quality import evaluate_quality
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis.labelled import LabelledEye

BANDS = (0, 1, 15, 25, 35, 45, 60, 101)
SEVERITIES = (0, 0.25, 0.5, 0.75, 1)


def misses_by_score(study):
    """Match each capture against the other, intact captures of its eye, at the default threshold."""
    genuine, scores = study.pairs.genuine, study.rankings["predictor"]
    probes, references = np.r_[genuine.first, genuine.second], np.r_[genuine.second, genuine.first]
    missed, intact = (
        np.tile(genuine.distance > study.threshold, 2),
        np.array([not k for k in study.applied])[references],
    )
    rows = {}
    for low, high in pairwise(BANDS):
        band = (scores >= low) & (scores < high)
        chosen = missed[intact & band[probes]]
        rows[f"{low} to under {high}"] = {"images": int(band.sum()), "pairs": len(chosen), "misses": int(chosen.sum())}
    return rows


def advice(study):
    """Count, for each kind, the images, those that got advice, and those whose first advice names the kind."""
    counts = defaultdict(lambda: {"images": 0, "advised": 0, "named_first": 0, "no_iris_found": 0})
    for kind, quality in zip(study.applied, study.qualities, strict=True):
        for name in (kind, "all") if kind else ():
            counts[name]["images"] += 1
            counts[name]["advised"] += bool(quality.advice)
            counts[name]["named_first"] += quality.advice[:1] == (DEGRADATIONS[kind].advice,)
            counts[name]["no_iris_found"] += quality.advice == ("no iris found",)
    return counts


def held_out_scores(paths):
    def scores(job):
        seed, path = job
        eye = LabelledEye.from_segmentation(iriskit.read_image(path), iriskit.segment(path))
        images = (
            [kind.apply(eye, s, np.random.default_rng(seed)) if s else eye.image for s in SEVERITIES]
            for kind in kinds.values()
        )
        return [[iriskit.assess(image).score for image in row] for row in images]

    kinds = {name: kind for name, kind in DEGRADATIONS.items() if kind.held_out}
    rows = [row for row in map_batch(keeping_errors(scores), list(enumerate(paths))) if isinstance(row, list)]
    return {
        name: dict(zip(SEVERITIES, means, strict=True))
        for name, means in zip(kinds, np.mean(rows, axis=0).tolist(), strict=True)
    }


def score_percentiles(name):
    scores = map_batch(lambda capture: iriskit.assess(capture.path).score, captures(name))
    return dict(zip(("1st", "3rd", "50th"), np.percentile(scores, (1, 3, 50)).tolist(), strict=True))


def main(others):
    lamp = captures("lamp")
    half = evaluate_quality(lamp, degraded=0.5)
    results = {
        "half degraded": half.summary(),
        "untouched": evaluate_quality(lamp).summary(),
        "misses by score, half degraded": misses_by_score(half),
        "advice, all degraded": advice(evaluate_quality(lamp, degraded=1)),
        "mean score by severity": held_out_scores([capture.path for capture in lamp[::10]]),
        "score percentiles": {name: score_percentiles(name) for name in SETS},
    }
    for path in others:
        results[Path(path).stem] = {
            title: evaluate_quality(lamp, degraded=share, predictor=path).summary()["rankings"]["predictor"]
            for title, share in (("half degraded", 0.5), ("untouched", 0))
        }
    save("quality", results)


if __name__ == "__main__":
    main(sys.argv[1:])
