"""Recognition accuracy of each encoder beside open-iris, with paired differences, and the gain from fusion.

usage: python benchmarks/accuracy.py [ENCODER_FILE...]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import SETS, captures, save
from peer import open_iris_distances
from scipy.linalg import block_diag

import iriskit
from iriskit.api.names import SHIPPED_ENCODERS
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.evaluation.metrics import ErrorCurve, Estimate
from iriskit.evaluation.pairs import Pairs, distance_matrix
from iriskit.evaluation.recognition import bootstrap_figures, encode_captures
from iriskit.matching.fusion import fuse_templates
from iriskit.support.parallel import keeping_errors

OTHERS = SETS[1:]
PAIRED = (("learned", "open-iris"), ("gabor", "open-iris"), ("ordinal", "gabor"))


def within_sets(matrices):
    """Pool data sets without adding the easy pairs between cameras."""
    return np.where(block_diag(*map(np.ones_like, matrices)), block_diag(*matrices), np.inf)


def figures(listed, matrices, thresholds, paired):
    pairs = {system: Pairs(listed, matrix) for system, matrix in matrices.items()}
    drawn = {system: bootstrap_figures(pairs[system], thresholds.get(system, 0)) for system in pairs}
    result = {"images": len(listed)}
    for system, own in pairs.items():
        result[system] = {
            "failures": int(np.isinf(own.matrix.diagonal()).sum()),
            "genuine_pairs": own.genuine.count,
            "impostor_pairs": own.impostor.count,
        } | {name: Estimate.of(v) for name, v in drawn[system].items() if system in thresholds or "default" not in name}
    for a, b in paired:
        result[f"{a} minus {b}"] = {
            name: Estimate.of(drawn[a][name] - drawn[b][name]) for name in ("eer", "fnmr_at_1e-4")
        }
    return result


def fusion(listed, templates, threshold):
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
            "fnmr_at_default": float(curve.fnmr(threshold)),
            "false_matches_at_default": int((curve.impostor <= threshold).sum()),
        }
    return result


def main(extra):
    encoders = {Path(name).stem: iriskit.load_encoder(name) for name in (*SHIPPED_ENCODERS, *extra)}
    thresholds = {name: encoder.scheme.impostors.threshold(DEFAULT_FMR) for name, encoder in encoders.items()}
    paired = [*PAIRED, *((Path(name).stem, "open-iris") for name in extra)]
    results, matrices = {}, {}
    for name in SETS:
        listed = captures(name)
        templates = {system: encode_captures(listed, encoder) for system, encoder in encoders.items()}
        matrices[name] = {system: distance_matrix(own, own) for system, own in templates.items()}
        matrices[name]["open-iris"] = open_iris_distances([capture.path for capture in listed])
        results[name] = figures(listed, matrices[name], thresholds, paired)
        if name == "lamp":
            results["lamp fusion"] = {
                system: fusion(listed, templates[system], thresholds[system]) for system in SHIPPED_ENCODERS
            }
    pooled = {system: within_sets([matrices[name][system] for name in OTHERS]) for system in matrices["lamp"]}
    results["others pooled"] = figures([c for name in OTHERS for c in captures(name)], pooled, thresholds, paired)
    save("accuracy", results)


if __name__ == "__main__":
    main(sys.argv[1:])
