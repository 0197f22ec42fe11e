"""Finding the duplicates among 200,000: Lamp's test captures, each under its own name, among made-up distractors.

usage: python benchmarks/duplicates.py

The fast run is the command. It is killed on the way, and resumed. Leave the machine otherwise idle.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from common import captures, save, timed
from distractors import Distractors, real_codes

import iriskit
from iriskit.core.impostors import DEFAULT_FPIR, per_try
from iriskit.matching.codes import BLOCK

SIZE, EXACT_SIZE, KILLED_AFTER = 200_000, 10_000, 45


def pairs_of(count):
    return count * (count - 1) // 2


def main():
    real, distractors = real_codes(captures("lamp"))[: SIZE // BLOCK], Distractors()
    made_up = list(distractors(0, SIZE))
    # A real code to a block, so that none shelters another.
    made_up[: len(real) * BLOCK : BLOCK] = [(f"real {number}", code) for number, code in enumerate(real)]
    threshold = real[0].scheme.impostors.threshold(per_try(DEFAULT_FPIR, pairs_of(SIZE)))
    close = np.argwhere(np.triu(iriskit.distances(real, real) <= threshold, 1)).tolist()
    expected = {(f"real {a}", f"real {b}") for a, b in close}
    with tempfile.TemporaryDirectory() as folder:
        with iriskit.Gallery(path := Path(folder) / "people.db") as gallery:
            gallery.import_templates(made_up[:EXACT_SIZE])
            gallery.duplicates_seconds(fast=True)  # compiles the kernels
            exact_rate = pairs_of(EXACT_SIZE) / timed(gallery.duplicates)
            gallery.import_templates(made_up[EXACT_SIZE:])
            announced = gallery.duplicates_seconds(fast=True)
        line = [sys.executable, "-m", "iriskit", "gallery", "duplicates", "-g", path, "--fast", "--json"]
        line += ["--checkpoint", checkpoint := Path(folder) / "progress.json"]
        started = time.perf_counter()
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(line, capture_output=True, timeout=KILLED_AFTER, check=True)
        resumed_at = len(json.loads(checkpoint.read_text())["done"]) * BLOCK
        found = {(pair["first"], pair["second"]) for pair in json.loads(subprocess.check_output(line))}
        seconds = time.perf_counter() - started
    results = {"templates": SIZE, "seconds": seconds, "announced_seconds": announced, "resumed_at": resumed_at}
    rates = {"exact_pairs_a_second": exact_rate, "times_exact": pairs_of(SIZE) / seconds / exact_rate}
    counts = {"real_pairs": len(expected), "lost": len(expected - found), "other_pairs": len(found - expected)}
    save("duplicates", results | rates | counts)


if __name__ == "__main__":
    main()
