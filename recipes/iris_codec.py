"""Fit the tables of the `iris` codec. Files written with other tables will not open: see docs/compression.md.

usage: python recipes/iris_codec.py OUT.json MANIFEST...
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

from iriskit.api.images import read_image
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.compression.iris import transform
from iriskit.compression.iris.codec import analyse
from iriskit.compression.iris.entropy import LARGEST, LOWEST_CLASS, PER_OCTAVE
from iriskit.datasets.captures import load_captures
from iriskit.support.parallel import keeping_errors, map_batch

# Matchers weigh every frequency of their band about equally, however weak it is, so steps follow the spreads
# part of the way. Past the band (radial, angular) they grow, and fine detail is the last to get any bits.
WHITENING, BAND, ROLL_OFF = 0.35, (8, 9), 1.0
CLASSES = 28


def mean_magnitudes(capture):
    found, strip = segment_and_unwrap(read_image(capture.path))
    _, depths, coefficients = analyse(strip, found)
    whole = np.abs(coefficients[depths.repeat(depths) == transform.ROWS]).reshape(
        -1, transform.ROWS, transform.FREQUENCIES
    )
    return whole.mean(axis=0) / whole[:, :12, :8].mean() * 0.1 if len(whole) else None


def measured_spreads(captures):
    results = map_batch(keeping_errors(mean_magnitudes), captures)
    mean = np.mean([result for result in results if isinstance(result, np.ndarray)], axis=0)
    return PER_OCTAVE * cv2.GaussianBlur(np.log2(mean), (0, 0), 0.6)


def tables(spreads, whitening=WHITENING, band=BAND, roll_off=ROLL_OFF):
    radial, angular = np.indices(spreads.shape)
    beyond = np.log2(1 + ((radial / band[0]) ** 2 + (angular / band[1]) ** 2) ** 2)
    steps = whitening * spreads + (1 - whitening) * spreads[4, 4] + PER_OCTAVE * roll_off * beyond / 2
    # Between Laplace's and Gauss's distribution, of unit mean magnitude, cut as the quantiser cuts it.
    magnitudes = np.linspace(0, 40, 400_001)
    density = np.exp(-((magnitudes / 1.3) ** 1.25)) + 0.002 * np.exp(-magnitudes / 3)
    counts = []
    for number in range(LOWEST_CLASS, LOWEST_CLASS + CLASSES):
        values = np.minimum(np.floor(magnitudes * 2 ** (number / PER_OCTAVE) + 0.39), LARGEST).astype(int)
        shares = np.bincount(values, density, LARGEST + 1) / density.sum()
        shares[1:] /= 2  # each sign
        counts.append(np.maximum(shares * 2**17, 1))
    found = {"spreads": spreads, "steps": steps, "counts": counts}
    return {name: np.rint(table).astype(int).tolist() for name, table in found.items()}


if __name__ == "__main__":
    fitted = tables(measured_spreads(load_captures(*sys.argv[2:])[::10]))
    Path(sys.argv[1]).write_text(json.dumps(fitted, separators=(",", ":")).replace("],", "],\n") + "\n")
