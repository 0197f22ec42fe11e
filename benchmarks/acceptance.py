"""Whether what enrolment accepts also matches, in each set, and what it tells those whom it refuses.

usage: python benchmarks/acceptance.py
"""

from collections import Counter

import numpy as np
from common import ALL_SETS, captures, save

import iriskit
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.evaluation.pairs import distance_matrix
from iriskit.gallery.preparation import LEAST_SCORE
from iriskit.support.parallel import map_batch


def acceptance(listed):
    found = map_batch(iriskit.encode_and_assess, [capture.path for capture in listed])
    accepted = [position for position, (_, quality) in enumerate(found) if quality.score >= LEAST_SCORE]
    templates = [found[position][0] for position in accepted]
    eyes = np.array([hash(listed[position].identity) for position in accepted])
    genuine = distance_matrix(templates, templates)[np.triu(eyes[:, None] == eyes, 1)]
    return {
        "images": len(listed),
        "accepted": len(accepted),
        "accepted_pairs": len(genuine),
        "missed": int((genuine > iriskit.load_encoder().scheme.impostors.threshold(DEFAULT_FMR)).sum()),
        "first_advice": dict(Counter(q.advice[0] for _, q in found if q.score < LEAST_SCORE).most_common()),
    }


if __name__ == "__main__":
    save("acceptance", {name: acceptance(captures(name)) for name in ALL_SETS})
