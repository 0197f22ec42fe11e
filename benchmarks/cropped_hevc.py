"""The strongest simple rival of the `iris` codec: one HEVC frame of the iris's square, reduced first.

usage: python benchmarks/cropped_hevc.py

As a script, it tries the reductions on a few training images of lamp. `compression.py` uses the best for each budget.
"""

import json
from functools import cache

import cv2
import numpy as np
from common import HERE, captures, save

import iriskit
from iriskit.compression import hevc
from iriskit.compression.budget import best_that_fits
from iriskit.support.parallel import keeping_errors, map_batch

BUDGETS = (500, 1000, 2000)
REDUCTIONS = (1.5, 2, 3, 4)
MARGIN = 1.15  # half the square's side, in iris radii: the segmenter has to see the limbus
IMAGES = 10


@cache
def best_reduction(max_bytes):
    tried = json.loads((HERE / "results" / "cropped_hevc.json").read_text())["mean_distance"][str(max_bytes)]
    return float(min(tried, key=tried.get))


def round_trip(image, eye, max_bytes, reduction):
    """Return the stream's length, and the square as it decodes. Only the bare stream counts towards the budget."""
    iris = eye.iris_boundary
    side = round(2 * MARGIN * iris.radius)
    square = cv2.getRectSubPix(image, (side, side), (iris.x, iris.y))
    small = cv2.resize(square, (8 * round(side / reduction / 8),) * 2, interpolation=cv2.INTER_AREA)
    stream = best_that_fits(lambda step: hevc.intra_frame(small, step), hevc.STEPS, max_bytes)
    if len(stream) > max_bytes:
        raise iriskit.CodecError(f"no HEVC frame fits {max_bytes} bytes")
    decoded = cv2.resize(hevc.decode_frame(stream, small.shape), (side, side), interpolation=cv2.INTER_CUBIC)
    # Our segmenter is trained on whole eyes, so the square gets surroundings, at no cost in bytes.
    return len(stream), cv2.copyMakeBorder(decoded, *[side // 4] * 4, cv2.BORDER_REPLICATE)


def distances_to_intact(capture):
    """Return budgets x reductions. A failure is as far as another eye."""
    image = iriskit.read_image(capture.path)
    eye = iriskit.segment(image)
    intact = iriskit.encode(image, segmenter=eye)

    @keeping_errors
    def distance(setting):
        return iriskit.compare(round_trip(image, eye, *setting)[1], intact).distance

    rows = [[distance((size, reduction)) for reduction in REDUCTIONS] for size in BUDGETS]
    return [[0.5 if isinstance(value, iriskit.IrisError) else value for value in row] for row in rows]


def main():
    listed = captures("lamp", "train")
    means = np.mean(map_batch(distances_to_intact, listed[:: len(listed) // IMAGES][:IMAGES]), axis=0).tolist()
    tried = {size: dict(zip(REDUCTIONS, row, strict=True)) for size, row in zip(BUDGETS, means, strict=True)}
    save("cropped_hevc", {"images": IMAGES, "mean_distance": tried})


if __name__ == "__main__":
    main()
