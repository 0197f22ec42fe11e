"""open-iris's templates under our matcher: equal raw distances, and false matches against the calibration.

usage: python benchmarks/open_iris_import.py

With IRISKIT_SPLIT=validation, `fitted` is the calibration for `open_iris.py`.
"""

import numpy as np
from common import SETS, SPLIT, captures, save
from peer import open_iris_templates

import iriskit
from iriskit.formats.open_iris import read_template
from iriskit.matching.calibration import fit_impostor_model

STRIDE = {"validation": 2, "test": 5}[SPLIT]  # open-iris takes half a second an image


def main():
    results, samples = {}, []
    for name in SETS:
        listed = captures(name)[:: 1 if name == "mmu1" else STRIDE]
        serialised, theirs = open_iris_templates([capture.path for capture in listed])
        templates = [read_template(data) for data in serialised.values()]
        ours = [iriskit.compare(templates[0], template).raw_distance for template in templates[: len(theirs)]]
        encoded = [listed[position] for position in serialised]
        system = iriskit.evaluate(encoded, templates=templates).first
        genuine, impostor = system.scores.genuine, system.scores.impostor
        samples.append(impostor)
        results[name] = {
            "failures": len(listed) - len(templates),
            "raw_distances": {"compared": len(ours), "equal": int(np.equal(ours, theirs).sum())},
            "genuine_pairs": len(genuine),
            "misses_at_default": int((genuine > system.stated_threshold(1e-6)).sum()),
            "impostor_pairs": len(impostor),
            "false_matches": {rate: system.false_matches(rate) for rate in (1e-3, 1e-4, 1e-6)},
            "typical_bits": float(np.median([t.mask.sum() * t.mask.mean() / t.redundancy for t in templates])),
        }
    if SPLIT == "validation":
        results["fitted"] = fit_impostor_model(samples, templates[0].scheme)
    save("open_iris_import", results)


if __name__ == "__main__":
    main()
