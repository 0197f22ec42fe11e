"""What the coarse pass loses, and how many strangers it lets through: real ones, and made-up distractors.

usage: python benchmarks/coarse_pass.py
"""

import numpy as np
from common import ENCODERS, SETS, captures, save
from distractors import Distractors

import iriskit
from iriskit.datasets.captures import numbered
from iriskit.evaluation.recognition import encode_with_each
from iriskit.matching import sketch
from iriskit.support.parallel import map_batch

# The rates for one comparison when a million are searched, and when 200,000 are checked for duplicates.
RATES = {"search": 1e-9, "duplicates": 5e-14}
SAMPLE = 400  # of a set's codes that are tried as strangers


def passes(probes, references, rate):
    """Return probes x references. Each reference has a block to itself, so that none shelters another."""
    sketches = np.concatenate(map_batch(lambda code: sketch.sketches_of(iriskit.TemplateIndex([code])), references))
    wanted = np.tile([True, False], len(references))
    return sketch.promising_blocks(sketch.ballots_of(probes, [rate] * len(probes)), sketches, wanted)[:, ::2]


def counts(codes, eyes):
    results, sample = {}, slice(None, None, -(-len(codes) // SAMPLE))
    for name, rate in RATES.items():
        threshold, matches, lost = codes[0].scheme.impostors.threshold(rate), 0, 0
        for eye in np.unique(eyes):
            own = [codes[i] for i in np.flatnonzero(eyes == eye)]
            exact = (iriskit.distances(own, own) <= threshold) & ~np.eye(len(own), dtype=bool)
            matches, lost = matches + int(exact.sum()), lost + int((exact & ~passes(own, own, rate)).sum())
        strangers = passes(codes, codes[sample], rate)[eyes[:, None] != eyes[sample]]
        results[name] = {"matches": matches, "lost": lost, "strangers": strangers.size, "passing": int(strangers.sum())}
    return results


def main():
    encoders = [name for name in ENCODERS if sketch.suits(iriskit.load_encoder(name).scheme)]
    results = {encoder: {} for encoder in encoders}
    for name in (*SETS, "ubiris1"):
        listed = captures(name)
        eyes = np.array(numbered(capture.identity for capture in listed))
        for encoder, codes in zip(encoders, encode_with_each(listed, encoders), strict=True):
            made = [i for i, code in enumerate(codes) if isinstance(code, iriskit.Template)]
            results[encoder][name] = counts([codes[i] for i in made], eyes[made])
    made_up = [code for _, code in Distractors()(0, 2000)]
    between = passes(made_up[SAMPLE:], made_up[:SAMPLE], RATES["duplicates"])
    save("coarse_pass", results | {"distractors": {"strangers": between.size, "passing": int(between.sum())}})


if __name__ == "__main__":
    main()
