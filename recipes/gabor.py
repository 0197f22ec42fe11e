"""Calibrate the shipped Gabor code on the subjects that training sets aside.

usage: python recipes/gabor.py OUT.json MANIFEST...
"""

import sys
from pathlib import Path

from iriskit.datasets.captures import load_captures
from iriskit.training.calibrated import calibrated_encoder, split_for_calibration

PARAMETERS = {
    "wavelengths": [6, 12],
    "envelope": 0.35,
    "depth": 0.025,
    "bands": 12,
    "columns": 256,
    "fragile": 0.25,
}

if __name__ == "__main__":
    _, held_out = split_for_calibration([load_captures(source) for source in sys.argv[2:]])
    Path(sys.argv[1]).write_bytes(calibrated_encoder("gabor", PARAMETERS, held_out, "compact", {}).to_bytes())
