"""Each codec's time in the codec study, with the search for the budget and any segmentation that it needs.

usage: python benchmarks/codec_times.py

It counts the processor time of all threads, so that a codec gains nothing from having more of them.
"""

import math
import time

import numpy as np
from common import captures, save

import iriskit
from iriskit.compression.codecs import CODECS
from iriskit.evaluation.compression import RATES, STUDY_SHAPE, to_study_size
from iriskit.support.parallel import enter_batch

IMAGES = 4
BUDGET = int(RATES[0] * math.prod(STUDY_SHAPE) / 8)


def milliseconds(image, codec):
    source = to_study_size(image) if CODECS[codec].keeps_frame else image
    started = time.process_time()
    data = iriskit.compress(source, BUDGET, codec=codec)
    compressed = time.process_time()
    iriskit.decompress(data)
    return 1e3 * (compressed - started), 1e3 * (time.process_time() - compressed)


def main():
    enter_batch()  # keeps the networks to one thread
    listed = captures("iitd", "train")
    images, results = [iriskit.read_image(c.path) for c in listed[:: len(listed) // IMAGES][:IMAGES]], {}
    for codec in CODECS:
        milliseconds(images[0], codec)  # loads its models and libraries
        means = np.mean([milliseconds(image, codec) for image in images], axis=0).tolist()
        results[codec] = dict(zip(("compress_ms", "decompress_ms"), means, strict=True))
    save("codec_times", {"images": IMAGES, "bpp": RATES[0], "mean": results})


if __name__ == "__main__":
    main()
