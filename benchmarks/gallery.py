"""A gallery of millions: real `test` probes among made-up distractors. Leave the machine otherwise idle.

usage: python benchmarks/gallery.py [search]

`search` measures only the search of a million, in a third of the time.
The whole needs 16 GB of memory and as much temporary disk. Distractors prove speed, not error rates.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed
import faiss
import numpy as np
from common import captures, median_seconds, process, save, timed
from distractors import Distractors

import iriskit
from iriskit.matching import kernel, sketch
from iriskit.matching.codes import BLOCK
from iriskit.matching.scores import Probe, search_shifts
from iriskit.support.parallel import map_batch

MILLION = 1_000_000
_MEMORY = """
import sys, iriskit
gallery = iriskit.Gallery(sys.argv[1])
gallery.identify(sys.argv[2], fast=True)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def bare_kernel(index, probe):
    """The kernel alone, over one array, on the same cores."""
    prepared = Probe(probe)

    def search(chosen):
        out = np.empty((4, len(chosen) * BLOCK), np.float32)
        kernel.search(*prepared.rows, prepared.shifts, index.blocks, chosen, out)

    map_batch(search, np.array_split(np.arange(len(index.blocks)), 32))


def peers(gallery, distractors, probes):
    references = [template for _, template in distractors(0, MILLION)]
    index, flat = iriskit.TemplateIndex(references), faiss.IndexBinaryFlat(probes[0].bits.size)
    flat.add(np.array([np.frombuffer(t.packed[: flat.code_size], np.uint8) for t in references]))
    searches = {
        "exact": gallery.identify,
        "fast": lambda probe: gallery.identify(probe, fast=True),
        "kernel": lambda probe: bare_kernel(index, probe),
        "faiss": lambda p: flat.search(
            np.array([np.packbits(np.roll(p.bits, s, axis=1), bitorder="little") for s in search_shifts(p.scheme)]), 1
        ),
    }
    results = {"first_fast_search_seconds": timed(searches["fast"], probes[0])}
    return results | {f"{name}_ms": 1e3 * median_seconds(search, probes) for name, search in searches.items()}


def likeness(distractors, real, eyes):
    """Compare the distractors with real strangers: their distances, and how often they pass the coarse pass."""
    made_up = [template for _, template in distractors(0, len(real))]
    results, strangers = {}, eyes[:, None] != eyes
    for name, references in (("real", real), ("made_up", made_up)):
        between, passes = iriskit.distances(real, references)[strangers], []
        for eye in set(eyes.tolist()):
            others = iriskit.TemplateIndex([t for t, other in zip(references, eyes, strict=True) if other != eye])
            sketches = sketch.sketches_of(others)
            for position in np.flatnonzero(eyes == eye):
                passes.append(len(sketch.promising_blocks(*sketch.voters_of(real[position]), sketches)) / len(others))
        results[name] = {"mean": float(between.mean()), "sd": float(between.std()), "passing": np.mean(passes)}
    return results


def fast_loss(gallery, probes, labels, enrolled):
    """The exact search's true matches are its own enrolled capture's distance under the threshold."""
    size, exact, lost = gallery.load(), 0, 0
    threshold = gallery.encoder.scheme.impostors.threshold(1e-3 / size)
    for probe, label in zip(probes, labels, strict=True):
        mates = {name for name, own in enrolled[label] if iriskit.compare(probe, own).distance <= threshold}
        exact, lost = exact + len(mates), lost + len(mates - {c.subject for c in gallery.identify(probe, fast=True)})
    return {"probes": len(probes), "exact_matches": exact, "lost": lost}


def on_a_cluster(path, probes):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options) as cluster,
        iriskit.Gallery(path, scheduler=cluster.scheduler_address) as g,
    ):
        return {"load_seconds": timed(g.load), "exact_ms": 1e3 * median_seconds(g.identify, probes)}


def all_duplicates(gallery, distractors, count):
    index = iriskit.TemplateIndex(own := [template for _, template in distractors(0, count)])
    expected, started, pairs = gallery.duplicates_seconds(), time.perf_counter(), gallery.duplicates()
    return {
        "seconds": time.perf_counter() - started,
        "expected_seconds": expected,
        "kernel_seconds": timed(map_batch, lambda probe: bare_kernel(index, probe), own[::20]) * 10,
        "pairs": len(pairs),
    }


def main(only_search):
    listed, distractors = captures("lamp"), Distractors()
    real = map_batch(iriskit.encode, [capture.path for capture in listed])
    labels, sample = [capture.identity for capture in listed], real[::40]
    eyes = np.unique(labels, axis=0, return_inverse=True)[1]
    results, growth = {"distractors": likeness(distractors, real, eyes)}, {}
    with tempfile.TemporaryDirectory() as folder:
        path, export, enrolled = Path(folder) / "people.db", Path(folder) / "people.jsonl", {}
        with iriskit.Gallery(path) as gallery:
            gallery.import_templates(distractors(0, 20_000))
            if not only_search:
                results["duplicates_of_20000"] = all_duplicates(gallery, distractors, 20_000)
            gallery.import_templates(distractors(20_000, 80_000))
            growth[100_000] = 1e3 * median_seconds(gallery.identify, sample)
            # Five captures of each eye, each under its own name and in its own block, so that none shelters another.
            firsts = [position for position in range(len(real)) if labels[:position].count(labels[position]) < 5]

            def mixed():
                for number, position in enumerate(firsts):
                    enrolled.setdefault(labels[position], []).append((f"real {position}", real[position]))
                    yield enrolled[labels[position]][-1]
                    yield from distractors(100_000 + 5000 * number, 900_000 // len(firsts) - 1)

            gallery.import_templates(mixed())
            results["million"] = peers(gallery, distractors, sample) | {"templates": gallery.load()}
            growth[MILLION] = results["million"]["exact_ms"]
            rest = sorted(set(range(len(real))) - set(firsts))
            results["fast_loss"] = fast_loss(gallery, [real[i] for i in rest], [labels[i] for i in rest], enrolled)
            if only_search:
                save("gallery_search", results | {"exact_ms_by_size": growth})
                return
            results["million"]["export_seconds"] = timed(gallery.export, export)
        peak = subprocess.check_output([sys.executable, "-c", _MEMORY, path, listed[0].path])
        results["million"] |= {
            "memory_over_codes": 1024 * int(peak) / MILLION / len(real[0].packed),
            "identify_command": process("identify", "-g", path, listed[-1].path),
            "import_command": process("gallery", "import", export, "-g", Path(folder) / "copy.db", runs=0),
            "cluster_of_two": on_a_cluster(path, sample),
        }
        for spent in (export, Path(folder) / "copy.db"):
            spent.unlink()
        with iriskit.Gallery(path) as gallery:
            gallery.import_templates(distractors(2 * MILLION, 4 * MILLION))
            growth[5 * MILLION] = 1e3 * median_seconds(gallery.identify, sample)
    save("gallery", results | {"exact_ms_by_size": growth})


if __name__ == "__main__":
    main(sys.argv[1:] == ["search"])
