"""Train the shipped network that tells which way up an eye is.

usage: python recipes/roll.py OUT.onnx MANIFEST...
"""

import logging
import sys
from pathlib import Path

from iriskit.datasets.captures import load_captures
from iriskit.training.roll import train_roll

if __name__ == "__main__":
    logging.basicConfig()
    logging.getLogger("iriskit").setLevel(logging.INFO)
    print(train_roll([load_captures(source) for source in sys.argv[2:]], Path(sys.argv[1]), eyes=7000))
