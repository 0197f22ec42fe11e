"""How much the segmenter loses under each hard condition.

usage: python benchmarks/hard_conditions.py [ENCODER]

Each probe is changed, and matched at the default threshold against another, intact capture of its eye: once
segmented afresh, and once with its intact self's segmentation carried over. The gap is the segmenter's doing.
"""

import sys
from collections import defaultdict

import numpy as np
from common import SETS, captures, save

import iriskit
from iriskit.support.parallel import map_batch
from iriskit.synthesis.conditions import CONDITIONS, IN_PLACE, SEVERITIES
from iriskit.synthesis.labelled import LabelledEye

PROBES = {"lamp": 120, "interval": 50, "iitd": 50, "mmu1": 30}


def probe_pairs(name):
    """Return (probe, another capture of its eye), spread evenly over the set."""
    eyes = defaultdict(list)
    for capture in captures(name):
        eyes[capture.identity].append(capture.path)
    pairs = [(paths[i], paths[i - 1]) for paths in eyes.values() if len(paths) > 1 for i in range(len(paths))]
    return [pairs[i] for i in np.linspace(0, len(pairs) - 1, PROBES[name]).astype(int)]


def outcomes(job, encoder):
    seed, (probe, other) = job
    try:
        image, reference = iriskit.read_image(probe), iriskit.encode(other, encoder)
        intact = iriskit.segment(image)
    except iriskit.IrisError:
        return np.zeros((len(CONDITIONS), len(SEVERITIES), 2))

    def matches(changed, segmenter):
        try:
            return iriskit.compare(iriskit.encode(changed, encoder, segmenter=segmenter), reference).match
        except iriskit.IrisError:
            return False

    def both_ways(name, strength):
        changed = CONDITIONS[name](eye, strength, np.random.default_rng(seed))
        return matches(changed.image, "compact"), matches(
            changed.image, intact if name in IN_PLACE else changed.segmentation()
        )

    eye = LabelledEye.from_segmentation(image, intact)
    return [[both_ways(name, strength) for strength in SEVERITIES.values()] for name in CONDITIONS]


def main(encoder="learned"):
    jobs = list(enumerate(pair for name in SETS for pair in probe_pairs(name)))
    shares = 100 * np.mean(map_batch(lambda job: outcomes(job, encoder), jobs, progress="Probes"), axis=0)
    table = {
        name: {
            level: {"afresh": afresh, "carried_over": carried}
            for level, (afresh, carried) in zip(SEVERITIES, rows, strict=True)
        }
        for name, rows in zip(CONDITIONS, shares.tolist(), strict=True)
    }
    save("hard_conditions", {"encoder": encoder, "probes": len(jobs), "percent_matched": table})


if __name__ == "__main__":
    main(*sys.argv[1:])
