"""Whether other segmenters can read what the `iris` codec draws.

usage: python benchmarks/other_segmenters.py hough [NETWORK.onnx...]
"""

import sys
from itertools import pairwise
from pathlib import Path

from common import captures, save

import iriskit
from iriskit.support.parallel import keeping_errors, map_batch


def main():
    """Count misses among every fifth pair of successive Interval captures, with the probe intact and at 500 bytes."""
    listed = captures("interval")
    pairs = [(a, b) for a, b in pairwise(listed) if a.identity == b.identity][::5]

    def misses(segmenter, treat):
        attempt = keeping_errors(lambda p: iriskit.compare(treat(p[0].path), p[1].path, segmenter=segmenter))
        return sum(isinstance(result, iriskit.IrisError) or not result for result in map_batch(attempt, pairs))

    treatments = {"intact": lambda path: path, "iris 500": lambda path: iriskit.compress(path, 500)}
    counts = {
        Path(segmenter).stem: {name: misses(segmenter, treat) for name, treat in treatments.items()}
        for segmenter in sys.argv[1:]
    }
    save("other_segmenters", {"pairs": len(pairs), "misses": counts})


if __name__ == "__main__":
    main()
