"""Made-up templates with real codes' statistics, from `train` subjects only.

Each is a mosaic of 16 sectors. A sector is cut, with its mask and all its rows, from the same angle of a random
real code, turned by up to 11 degrees, and each of its channels is inverted or not. So masks, lids and the
correlation between neighbours are real, but two distractors that share a donor are not one eye.
"""

import numpy as np
from common import captures

import iriskit
from iriskit.support.parallel import keeping_errors, map_batch

SECTORS = 16


class Distractors:
    def __init__(self):
        paths = [capture.path for capture in captures("lamp", "fit")[::3]]
        donors = [t for t in map_batch(keeping_errors(iriskit.encode), paths) if isinstance(t, iriskit.Template)]
        self.scheme = donors[0].scheme
        variants = [
            np.packbits(np.roll([donor.bits, donor.mask], turn, axis=2), bitorder="little")
            for donor in donors
            for turn in range(-4, 5)
        ]
        layout = len(variants), 2, self.scheme.channels, -1, SECTORS
        self._sectors = np.reshape(variants, layout).transpose(4, 0, 1, 2, 3).copy()
        self._redundancy = np.repeat([donor.redundancy for donor in donors], len(variants) // len(donors))

    def __call__(self, first, count):
        """Yield (name, template) pairs."""
        for start in range(first, first + count, 1000):
            rng, size = np.random.default_rng(start), min(first + count - start, 1000)
            picks = rng.integers(len(self._redundancy), size=(SECTORS, size))
            codes = np.stack([own[pick] for own, pick in zip(self._sectors, picks, strict=True)], axis=-1)
            codes[:, 0] ^= codes[:, 1] * rng.integers(2, size=(size, self.scheme.channels, 1, SECTORS), dtype=np.uint8)
            for n, redundancy in enumerate(self._redundancy[picks].mean(axis=0).tolist()):
                yield f"distractor {start + n}", iriskit.Template(self.scheme, codes[n].tobytes(), redundancy)
