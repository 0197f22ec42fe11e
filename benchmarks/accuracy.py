"""Recognition accuracy of each encoder beside open-iris, with paired differences, and the gain from fusion.

usage: python benchmarks/accuracy.py [ENCODER_FILE...]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import ALL_SETS, ENCODERS, SETS, captures, save
from peer import open_iris_distances

import iriskit
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.evaluation.pairs import distance_matrix
from iriskit.evaluation.recognition import encode_with_each
from iriskit.evaluation.results import pooled
from iriskit.evaluation.system import STATED_RATES
from iriskit.matching.fusion import fuse_templates
from iriskit.support.parallel import keeping_errors, map_batch

OTHERS = SETS[1:]
PAIRED = (
    *((name, "open-iris") for name in ("learned", "open", "gabor")),
    ("learned", "learned-1"),
    ("ordinal", "gabor"),
)


def figures(evaluation, paired):
    result = {"images": len(evaluation.scores.captures)}
    for name, system in evaluation.systems.items():
        result[name] = {
            "failures": len(system.failures),
            "genuine_pairs": system.pairs.genuine.count,
            "impostor_pairs": system.pairs.impostor.count,
            **system.figures,
        }
    return result | {f"{a} minus {b}": evaluation.difference(a, b) for a, b in paired}


def fusion(listed, templates, model):
    """Enrol each run of three captures, fused and singly, and probe with all the others. A refusal is a miss."""
    eyes, identities = defaultdict(list), np.array([hash(capture.identity) for capture in listed])
    for position, capture in enumerate(listed):
        eyes[capture.identity].append(position)
    triples = [own[i : i + 3] for own in eyes.values() for i in range(0, len(own) - 2, 3)]
    fuse = keeping_errors(lambda three: fuse_templates([t for t in three if isinstance(t, iriskit.Template)]).template)
    enrolments = {
        "fused": [(triple, fuse([templates[i] for i in triple])) for triple in triples],
        "single": [(triple, templates[i]) for triple in triples for i in triple],
    }
    result = {}
    for kind, enrolled in enrolments.items():
        matrix = distance_matrix([template for _, template in enrolled], templates)
        same = identities[[triple[0] for triple, _ in enrolled], None] == identities
        unseen = np.array([~np.isin(range(len(listed)), triple) for triple, _ in enrolled])
        curve = ErrorCurve.of(matrix[same & unseen], matrix[~same & np.isfinite(matrix)])
        result[kind] = {
            "enrolments": len(enrolled),
            "refused": sum(isinstance(template, iriskit.IrisError) for _, template in enrolled),
            "misses_by_refusal": int(np.isinf(curve.genuine).sum()),
            "genuine_pairs": len(curve.genuine),
            "impostor_pairs": len(curve.impostor),
            "fnmr_at_1e-4": curve.fnmr_at(1e-4),
            **{name: float(curve.fnmr(model.threshold(rate))) for name, rate in STATED_RATES.items()},
            "false_matches_at_default": int((curve.impostor <= model.threshold(DEFAULT_FMR)).sum()),
        }
    return result


def across_dilation(listed, templates, encoders):
    """Count the misses among genuine pairs whose pupil-to-iris ratios differ by 0.1 or more."""
    found = map_batch(keeping_errors(iriskit.segment), [capture.path for capture in listed])
    ratios = np.array(
        [
            np.nan if isinstance(f, iriskit.IrisError) else f.pupil_boundary.radius / f.iris_boundary.radius
            for f in found
        ]
    )
    eyes = np.array([hash(capture.identity) for capture in listed])
    # Where the ratio is unknown the pair is counted, as a miss.
    chosen = np.triu((eyes[:, None] == eyes) & ~(abs(ratios[:, None] - ratios) < 0.1), 1)
    result = {"pairs": int(chosen.sum())}
    for name, own in templates.items():
        distances, model = distance_matrix(own, own)[chosen], encoders[name].scheme.impostors
        result[name] = {f"{rate:.0e}": int((distances > model.threshold(rate)).sum()) for rate in (1e-6, 1e-9)}
    return result


def main(extra):
    encoders = {Path(name).stem: iriskit.load_encoder(name) for name in (*ENCODERS, *extra)}
    paired = [pair for pair in PAIRED if pair[0] in encoders] + [(Path(name).stem, "open-iris") for name in extra]
    results, evaluations = {}, {}
    for name in ALL_SETS:
        listed = captures(name)
        templates = dict(zip(encoders, encode_with_each(listed, list(encoders.values())), strict=True))
        peer = {"open-iris": open_iris_distances([capture.path for capture in listed])}
        evaluations[name] = iriskit.evaluate(listed, templates=templates, distances=peer)
        results[name] = figures(evaluations[name], paired)
        if name == "lamp":
            results["lamp misses across dilation"] = across_dilation(listed, templates, encoders)
            results["lamp fusion"] = {
                system: fusion(listed, templates[system], encoders[system].scheme.impostors) for system in ENCODERS
            }
    results["others pooled"] = figures(pooled([evaluations[name] for name in OTHERS]), paired)
    save("accuracy", results)


if __name__ == "__main__":
    main(sys.argv[1:])
