"""Train the shipped detector of patterned lenses.

usage: python recipes/lens_detector.py OUT.onnx MANIFEST...
"""

import logging
import sys
from pathlib import Path

from iriskit.datasets.captures import load_captures
from iriskit.training.lens.train import train_lens_detector

if __name__ == "__main__":
    logging.basicConfig()
    logging.getLogger("iriskit").setLevel(logging.INFO)
    print(train_lens_detector([load_captures(source) for source in sys.argv[2:]], Path(sys.argv[1])))
