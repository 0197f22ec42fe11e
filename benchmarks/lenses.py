"""Real patterned lenses, and how many honest captures are taken for one.

usage: python benchmarks/lenses.py
"""

from itertools import product

from common import ALL_SETS, DATA, ENCODERS, SPLIT, captures, save

import iriskit
from iriskit.gallery.preparation import LEAST_SCORE
from iriskit.support.parallel import keeping_errors, map_batch


def suspicion(path):
    """Return whether a part is masked as a print, whether `encode` refuses it for that, and whether enrolment does."""
    strip = keeping_errors(iriskit.unwrap)(path)
    if isinstance(strip, iriskit.IrisError) or not strip.under_lens:
        return False, False, False
    refused = isinstance(keeping_errors(iriskit.load_encoder())(strip), iriskit.PatternedLensError)
    return True, refused, iriskit.assess(path).score < LEAST_SCORE


def refusals(paths):
    counts = map(sum, zip(*map_batch(suspicion, paths), strict=True))
    return {
        "images": len(paths),
        **dict(zip(("masked", "refused_by_encode", "refused_by_enrolment"), counts, strict=True)),
    }


def left_against_right(folder):
    """Count the matches between one person's two eyes, which are different irises."""
    results = refusals(sorted(folder.iterdir()))
    pairs = list(product(folder.glob("*Left*"), folder.glob("*Right*")))
    for name in ENCODERS:
        outcomes = map_batch(keeping_errors(lambda pair, name=name: iriskit.compare(*pair, encoder=name).match), pairs)
        results[name] = {"pairs": len(pairs), "matched": outcomes.count(True)}
    return results


def main():
    honest = {name: refusals([capture.path for capture in captures(name)]) for name in ALL_SETS}
    results = {"honest": honest | {"headset": refusals(sorted((DATA / "headset").rglob("*.png")))}}
    if SPLIT == "test":  # the real lenses are for reporting only
        results |= {name: left_against_right(DATA / "attacks" / name) for name in ("lens", "no-lens")}
    save("lenses", results)


if __name__ == "__main__":
    main()
