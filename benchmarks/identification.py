"""Real eyes only: misses and false positives in a gallery, what enrolment refuses, and what an upgrade costs.

usage: python benchmarks/identification.py
"""

import tempfile
from pathlib import Path

import numpy as np
from common import SETS, captures, save

import iriskit
from iriskit.core.impostors import DEFAULT_FPIR, per_try
from iriskit.evaluation.identification import GALLERY_SIZES, identification_of
from iriskit.gallery.preparation import LEAST_SCORE
from iriskit.support.parallel import map_batch


def any_capture_enrolled(listed, templates, impostors):
    """Return the share of misses if each capture in turn is the enrolled one."""
    mated = iriskit.evaluate(listed, templates=templates).scores.genuine
    rates = {size: np.mean(mated > impostors.threshold(per_try(DEFAULT_FPIR, size))) for size in GALLERY_SIZES}
    return {"pairs": len(mated), "fnir": rates}


def through_a_gallery(listed, templates):
    """Enrol each eye's first capture that is accepted, then search before and after re-encoding the kept images."""
    with tempfile.TemporaryDirectory() as folder, iriskit.Gallery(Path(folder) / "people.db") as gallery:
        done, probes, refused = set(), [], 0
        for capture, template in zip(listed, templates, strict=True):
            if capture.identity in done:
                probes.append((capture.subject, template))
            elif isinstance(gallery.enroll_all([(capture.subject, capture.path, capture.eye)])[0], iriskit.IrisError):
                refused += 1
            else:
                done.add(capture.identity)

        def misses():
            return sum(not probe or name not in [c.subject for c in gallery.identify(probe)] for name, probe in probes)

        results = {"enrolled": len(done), "refused": refused, "searches": len(probes), "misses": misses()}
        lost = gallery.upgrade("gabor", allow_loss=True) + gallery.upgrade("learned", allow_loss=True)
        return results | {"lost_by_upgrade": len(lost), "misses_after_upgrade": misses()}


def main():
    results, impostors = {}, iriskit.load_encoder().scheme.impostors
    for name in SETS:
        listed = captures(name)
        found = map_batch(iriskit.encode_and_assess, [capture.path for capture in listed], progress=name)
        templates = [template or iriskit.NoIrisError() for template, _ in found]
        results[name] = {
            **identification_of(listed, templates, impostors).summary(),
            "any_capture_enrolled": any_capture_enrolled(listed, templates, impostors),
            "refused_as_poor": {"images": len(found), "refused": sum(q.score < LEAST_SCORE for _, q in found)},
            "through_a_gallery": through_a_gallery(listed, [template for template, _ in found]),
        }
    save("identification", results)


if __name__ == "__main__":
    main()
