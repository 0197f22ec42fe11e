"""Enrolling an eye again under a new name, mirrored or turned; and what those checks cost.

usage: python benchmarks/turned.py
"""

import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from common import captures, save

import iriskit
from iriskit.support.parallel import keeping_errors, map_batch

PER_SET = 400


def turned(image, rng):
    """Turn the frame about the iris, as a camera would that is turned in the hand. The corners come out black."""
    iris = iriskit.segment(image).iris_boundary
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((iris.x, iris.y), rng.uniform(0, 360), 1), image.shape[::-1])


DISGUISES = {
    "mirrored": lambda image, _: image[:, ::-1],
    "turned": turned,
    "mirrored and turned": lambda image, rng: turned(image[:, ::-1], rng),
}


def attempt(gallery, name, image):
    result = keeping_errors(lambda _: gallery.enroll(name, image))(None)
    if isinstance(result, iriskit.IrisError):
        return type(result).__name__
    return "got through"


def second_identities(name, folder):
    listed, firsts = captures(name), {}
    with iriskit.Gallery(folder / f"{name}.db", keep_images=False) as gallery:
        for capture in listed:
            if (
                capture.identity not in firsts
                and attempt(gallery, str(capture.identity), capture.path) == "got through"
            ):
                firsts[capture.identity] = capture
        others = [c for c in listed if c.identity in firsts and c is not firsts[c.identity]]
        others, held = others[:: -(-len(others) // PER_SET)], set(gallery)
        counts, searches = {kind: Counter() for kind in DISGUISES}, []

        def again(image):
            outcome = attempt(gallery, "new name", image)
            for intruder in set(gallery) - held:  # or it would catch the later ones
                gallery.remove(intruder)
            return outcome

        for number, capture in enumerate(others):
            if again(image := iriskit.read_image(capture.path)) == "DuplicateEyeError":
                for kind, disguise in DISGUISES.items():
                    counts[kind][again(disguise(image, np.random.default_rng(number)))] += 1
    rolls = [found.roll for found in map_batch(keeping_errors(iriskit.segment), [c.path for c in listed])]
    searches = {
        "enrolment": np.mean([2 * len(roll.to_search()) for roll in rolls]),
        "probe": np.mean([len(roll.to_try()) for roll in rolls]),
    }
    return {
        "tried": len(others),
        "caught_upright": counts["mirrored"].total(),
        **counts,
        "honest": {"images": len(rolls), "doubtful": sum(roll.doubtful for roll in rolls), "mean_searches": searches},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        save("turned", {name: second_identities(name, Path(scratch)) for name in ("lamp", "mmu1")})
