"""Made-up templates with real codes' statistics, from `train` subjects only.

Each is a mosaic of eight 45-degree sectors. A sector is cut, with its mask and all its rows, from the same angle of
a random real code, turned by up to 11 degrees and with its sign flipped or not. So masks, lids and the correlation
between rows and neighbours are real, but no two distractors are one eye.
"""

import numpy as np
from common import captures

import iriskit
from iriskit.parallel import keeping_errors, map_batch

SECTORS = 8


class Distractors:
    def __init__(self):
        paths = [capture.path for capture in captures("lamp", "fit")[::3]]
        donors = [t for t in map_batch(keeping_errors(iriskit.encode), paths) if isinstance(t, iriskit.Template)]
        self.scheme = donors[0].scheme
        variants = [
            np.packbits(np.roll([bits, donor.mask], turn, axis=2), bitorder="little")
            for donor in donors
            for bits in (donor.bits, ~donor.bits & donor.mask)
            for turn in range(-4, 5)
        ]
        sectors = np.array(variants).view(np.uint16).reshape(len(variants), -1, SECTORS)
        self._sectors = sectors.transpose(2, 0, 1).copy()
        self._redundancy = np.repeat([donor.redundancy for donor in donors], len(variants) // len(donors))

    def __call__(self, first, count):
        """Yield (name, template) pairs."""
        for start in range(first, first + count, 1000):
            picks = np.random.default_rng(start).integers(len(self._redundancy), size=(SECTORS, 1000))
            codes = np.stack([own[pick] for own, pick in zip(self._sectors, picks, strict=True)], axis=2)
            for n, redundancy in enumerate(self._redundancy[picks].mean(axis=0).tolist()[: first + count - start]):
                yield f"distractor {start + n}", iriskit.Template(self.scheme, codes[n].tobytes(), redundancy)
