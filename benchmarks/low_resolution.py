"""A poor camera: each near-infrared set at an iris radius of 50 pixels and half its contrast, with sensor noise.

usage: python benchmarks/low_resolution.py [SET=ENCODER_FILE...]

Name for each set an encoder that was trained without it, to see what a camera that we never saw would get.
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from accuracy import figures
from common import ENCODERS, SETS, captures, save
from peer import open_iris_distances

import iriskit
from iriskit.evaluation.recognition import encode_with_each
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis.labelled import as_pixels

RADIUS, CONTRAST, NOISE = 50, 0.5, 3  # pixels, about the mean, grey levels


def reduced(listed, folder):
    """Write the captures as the poor camera would take them. All shrink alike, to a median radius of `RADIUS`."""
    found = map_batch(
        keeping_errors(partial(iriskit.segment, segmenter="compact")), [capture.path for capture in listed[::5]]
    )
    scale = RADIUS / np.median([f.iris_boundary.radius for f in found if isinstance(f, iriskit.Segmentation)])

    def write(position):
        image = iriskit.read_image(listed[position].path).astype(np.float32)
        image = cv2.resize(image, None, fx=round(scale, 2), fy=round(scale, 2), interpolation=cv2.INTER_AREA)
        noise = np.random.default_rng(position).normal(0, NOISE, image.shape)
        path = folder / f"{position}.png"
        cv2.imwrite(str(path), as_pixels((image - image.mean()) * CONTRAST + image.mean() + noise))
        return replace(listed[position], path=path)

    return map_batch(write, range(len(listed)))


def main(left_out):
    results = {}
    for name in SETS:
        encoders = {encoder: encoder for encoder in ENCODERS if encoder != "ordinal"}
        encoders |= {"set left out": left_out[name]} if name in left_out else {}
        with tempfile.TemporaryDirectory() as folder:
            listed = reduced(captures(name), Path(folder))
            templates = dict(zip(encoders, encode_with_each(listed, list(encoders.values())), strict=True))
            peer = {"open-iris": open_iris_distances([capture.path for capture in listed])}
            evaluation = iriskit.evaluate(listed, templates=templates, distances=peer)
        results[name] = figures(evaluation, [(system, "open-iris") for system in encoders])
    save("low_resolution", results)


if __name__ == "__main__":
    main(dict(argument.split("=", 1) for argument in sys.argv[1:]))
