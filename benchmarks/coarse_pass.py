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
from iriskit.matching.codes import BLOCK, SlicedCodes

# The rates for one comparison when a million are searched, and when 200,000 are checked for duplicates.
RATES = {"search": 1e-9, "duplicates": 5e-14}
SAMPLE = 400  # of a set's codes that are tried as strangers


def passes(probes, references, rate):
    """Return, as probes x references, who passes on its sketch, and who on its sample too.

    Each reference has a block to itself, so that none shelters another.
    """
    codes = SlicedCodes(references[0].scheme, len(references) * BLOCK)
    for block, reference in enumerate(references):
        codes.fill(block, np.frombuffer(reference.packed, np.uint64)[None], np.array([reference.redundancy]))
    ballots, sketches = sketch.ballots_of(codes.scheme, probes, [rate] * len(probes)), sketch.Sketches(codes)
    any_sample = ballots._replace(sample_marks=np.full(len(probes), -np.inf))
    return np.array([sketches.promising_blocks(each, np.ones(len(references), bool)) for each in (any_sample, ballots)])


def passing_strangers(passed):
    return {"strangers": passed[0].size, "passing_sketch": int(passed[0].sum()), "passing": int(passed[1].sum())}


def counts(codes, eyes):
    results, sample = {}, slice(None, None, -(-len(codes) // SAMPLE))
    for name, rate in RATES.items():
        threshold, matches, lost = codes[0].scheme.impostors.threshold(rate), 0, 0
        for eye in np.unique(eyes):
            own = [codes[i] for i in np.flatnonzero(eyes == eye)]
            exact = (iriskit.distances(own, own) <= threshold) & ~np.eye(len(own), dtype=bool)
            matches, lost = matches + int(exact.sum()), lost + int((exact & ~passes(own, own, rate)[1]).sum())
        strangers = passes(codes, codes[sample], rate)[:, eyes[:, None] != eyes[sample]]
        results[name] = {"matches": matches, "lost": lost, **passing_strangers(strangers)}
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
    made_up = [code for _, code in Distractors()(0, 8000)]
    between = passes(made_up[SAMPLE:], made_up[:SAMPLE], RATES["duplicates"])
    save("coarse_pass", results | {"distractors": passing_strangers(between)})


if __name__ == "__main__":
    main()
