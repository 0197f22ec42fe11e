"""Train the shipped attack detector, or a sibling without some data sets or kinds of attack.

usage: python recipes/attack_detector.py DATA OUT.onnx MINUTES [LEFT_OUT...]

DATA holds the manifests from manifests.py. LEFT_OUT are names such as lamp or screen.
"""

import logging
import sys
from pathlib import Path

from iriskit.datasets.captures import load_captures
from iriskit.quality.attacks import KINDS
from iriskit.training.attacks.train import train_detector


def main(data, out, minutes, *left_out):
    names = [path.stem.removesuffix("-fit") for path in sorted(Path(data).glob("*-fit.csv"))]
    fit, validation = (
        [load_captures(Path(data, f"{name}-{part}.csv")) for name in names if name not in left_out]
        for part in ("fit", "validation")
    )
    kinds = [kind for kind in KINDS if kind not in left_out]
    print(train_detector(fit, validation, {}, Path(out), kinds=kinds, minutes=float(minutes)))


if __name__ == "__main__":
    logging.basicConfig()
    logging.getLogger("iriskit").setLevel(logging.INFO)
    main(*sys.argv[1:])
