"""The attack detector on real attacks, on honest captures, and on simulated attacks.

usage: python benchmarks/attacks.py [NAME,NAME=DETECTOR.onnx...]

Each argument names the data sets, or the kind of attack, that a detector from recipes/attack_detector.py left out.
"""

import sys
from collections import Counter

import numpy as np
from common import ALL_SETS, DATA, SETS, SPLIT, captures, save

import iriskit
from iriskit.api.detectors import load_detector
from iriskit.api.names import DEFAULT_DETECTOR
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.quality.attacks import verdict
from iriskit.support.parallel import map_batch
from iriskit.synthesis import cameras
from iriskit.synthesis.attacks import SPECIES, photographed
from iriskit.synthesis.labelled import LabelledEye

SIMULATED = 25  # from each near-infrared set, for each species


def outcomes(pixels, detectors):
    """Return what each detector makes of an image, from one segmentation."""
    try:
        found, strip = segment_and_unwrap(pixels)
    except (iriskit.NoIrisError, iriskit.MultipleEyesError):
        return dict.fromkeys(detectors, "no_iris")
    kinds = {name: verdict(load_detector(d)(pixels, found, strip))[1] for name, d in detectors.items()}
    return {name: kind or "passed" for name, kind in kinds.items()}


def counted(make_image, items, detectors):
    rows = map_batch(lambda item: outcomes(make_image(item), detectors), items)
    return {"images": len(rows)} | {name: Counter(row[name] for row in rows) for name in detectors}


def simulated(species, detectors):
    def attack(numbered):
        rng, image = np.random.default_rng(numbered[0]), iriskit.read_image(numbered[1].path)
        eye = LabelledEye.from_segmentation(image, iriskit.segment(image)).scaled_to(100).close_up()
        return cameras.processed(photographed(species.present(eye, rng), rng), rng, most_jpeg=0.2).image

    chosen = [c for own in map(captures, SETS) for c in own[:: len(own) // SIMULATED][:SIMULATED]]
    return counted(attack, list(enumerate(chosen)), detectors)


def main(left_out):
    def detectors(name):
        return {"shipped": DEFAULT_DETECTOR} | ({"left_out": left_out[name]} if name in left_out else {})

    paths = {name: [capture.path for capture in captures(name)] for name in ALL_SETS}
    results = {"simulated": {name: simulated(each, detectors(each.kind)) for name, each in SPECIES.items()}}
    if SPLIT == "test":  # these are for reporting only
        paths["headset"] = sorted((DATA / "headset").rglob("*.png"))
        folders = sorted((DATA / "attacks").iterdir())
        results["real"] = {f.name: counted(iriskit.read_image, sorted(f.iterdir()), detectors("")) for f in folders}
    results["honest"] = {name: counted(iriskit.read_image, own, detectors(name)) for name, own in paths.items()}
    save("attacks", results)


if __name__ == "__main__":
    pairs = (argument.split("=", 1) for argument in sys.argv[1:])
    main({name: file for names, file in pairs for name in names.split(",")})
