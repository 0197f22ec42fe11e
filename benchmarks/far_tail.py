"""The shape of the impostor tail, far past what real pairs can show: all pairs of 45,000 rendered eyes.

usage: python benchmarks/far_tail.py [EYES]

Rendered irises are not real ones, so the model is fitted on their own bulk, as the worst of many cameras would be,
and only its extrapolation is under test.
The shipped calibration's counts stand beside that.
"""

import sys

import numpy as np
from common import save

import iriskit
from iriskit.core.strip import unwrap
from iriskit.matching.calibration import MANY_CAMERAS, fit_impostor_model
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis import cameras

RATES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9)
FITTED_EYES = 700  # about as many pairs as the real calibration has
FIRST_IDENTITY = 100_000  # none of these is drawn in training


def template_of(number):
    """Every other eye goes through a poor camera, so the pairs are of every mix of evidence."""
    rng = np.random.default_rng(number)
    pose = {"x": 80, "y": 70, "radius": 62, "dilation": rng.uniform(0.25, 0.6), "openness": rng.uniform(0.55, 1)}
    eye = iriskit.render_eye(FIRST_IDENTITY + number, size=(160, 140), **pose)
    eye = cameras.poor_camera(eye, rng) if number % 2 else eye
    return iriskit.load_encoder()(unwrap(eye.image, eye.segmentation()))


def main(eyes=45_000):
    made = map_batch(keeping_errors(template_of), range(int(eyes)), progress="Rendering")
    templates = [template for template in made if isinstance(template, iriskit.Template)]
    sample = iriskit.distances(templates[:FITTED_EYES], templates[:FITTED_EYES])[np.triu_indices(FITTED_EYES, 1)]
    scheme = templates[0].scheme
    models = {"fitted": fit_impostor_model([sample] * MANY_CAMERAS, scheme), "shipped": scheme.impostors}
    thresholds = np.array([[model.threshold(rate) for rate in RATES] for model in models.values()])
    counts, pairs = np.zeros(thresholds.shape, int), 0
    for start in range(0, len(templates), 1024):
        block = iriskit.distances(templates[start : start + 1024], templates[start:])
        later = np.triu(np.ones(block.shape, bool), 1)
        counts += np.searchsorted(np.sort(block[later & (block <= thresholds.max())]), thresholds, "right")
        pairs += int(later.sum())
    results = {"eyes": len(templates), "pairs": pairs, "expected": {f"{rate:.0e}": rate * pairs for rate in RATES}}
    for (name, model), row in zip(models.items(), counts.tolist(), strict=True):
        results[name] = {"model": model} | {f"{rate:.0e}": count for rate, count in zip(RATES, row, strict=True)}
    save("far_tail", results)


if __name__ == "__main__":
    main(*sys.argv[1:])
