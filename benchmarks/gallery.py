"""A gallery of a million: real `test` probes among the codes of `train` subjects. Leave the machine otherwise idle.

usage: python benchmarks/gallery.py

It needs 12 GB of memory and 6 GB of temporary disk. Repeated strangers prove speed, not error rates.
"""

import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import distributed
import faiss
import numpy as np
from common import captures, median_seconds, process, save, timed
from distractors import real_codes, strangers

import iriskit
from iriskit.matching.scores import search_shifts
from iriskit.support.cluster import Cluster
from iriskit.support.parallel import keeping_errors

SIZES = 300_000, 1_000_000
_MEMORY = """
import sys, iriskit
gallery = iriskit.Gallery(sys.argv[1])
gallery.identify(sys.argv[2], fast=True)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def mean_ms(function, inputs):
    """The mean, since the few probes that many strangers pass are a real cost of the coarse pass."""
    function(inputs[0])
    return 1e3 * statistics.mean(timed(function, item) for item in inputs)


def searches(path, probes, key=None):
    with iriskit.Gallery(path, key=key) as gallery:
        results = {"templates": len(gallery), "load_seconds": timed(gallery.load)}
        fast = partial(gallery.identify, fast=True)
        results["first_fast_search_seconds"] = results["load_seconds"] + timed(fast, probes[0])
        results |= {"exact_ms": mean_ms(gallery.identify, probes[::8]), "fast_ms": mean_ms(fast, probes)}
        results["times_exact"] = results["exact_ms"] / results["fast_ms"]
        results["identify_all_fast_ms"] = 1e3 * timed(partial(gallery.identify_all, fast=True), probes) / len(probes)
        numbers = range(1000, SIZES[0], SIZES[0] // 20)
        results["by_id_ms"] = 1e3 * median_seconds(gallery.subject, [f"stranger {n}" for n in numbers])
        results["by_word_ms"] = 1e3 * median_seconds(lambda n: gallery.subjects(search=str(n)), numbers)
    return results


def faiss_ms(codes, probes):
    flat = faiss.IndexBinaryFlat(probes[0].bits.size)
    packed = np.array([np.frombuffer(code.packed[: flat.code_size], np.uint8) for code in codes])
    flat.add(np.resize(packed, (SIZES[-1], flat.code_size)))
    turned = [[np.packbits(np.roll(p.bits, s, 1), bitorder="little") for s in search_shifts(p.scheme)] for p in probes]
    return mean_ms(lambda query: flat.search(np.array(query), 1), turned)


def enrolment(path, listed):
    """Search for strangers' images, and then enrol them."""
    with iriskit.Gallery(path) as gallery:
        search = mean_ms(keeping_errors(gallery.identify), [capture.path for capture in listed])
        enrol = statistics.mean(timed(gallery.enroll_all, [(str(c.identity), c.path)]) for c in listed)
        return {"ms": 1e3 * enrol, "searches": 1e3 * enrol / search}


def on_a_cluster(path, probes):
    """With one block to a shard, a million make as many shards as 128 million would."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    Cluster.shard_blocks = 1
    with (
        distributed.LocalCluster(**options) as cluster,
        iriskit.Gallery(path, scheduler=cluster.scheduler_address) as gallery,
    ):
        results = {"load_seconds": timed(gallery.load), "shards": -(-gallery.load() // 256)}
        before = cluster.scheduler.n_tasks
        results["exact_ms"] = mean_ms(gallery.identify, probes)
        return results | {"tasks_a_search": (cluster.scheduler.n_tasks - before) / (len(probes) + 1)}


def main():
    listed, codes = captures("lamp"), real_codes(captures("lamp", "train")[::2])
    probes, results, held = real_codes(listed[::6]), {}, 0
    with tempfile.TemporaryDirectory() as folder:
        path, sealed, key = Path(folder) / "people.db", Path(folder) / "sealed.db", secrets.token_bytes(32)
        for size in SIZES:
            with iriskit.Gallery(path) as gallery:
                seconds = timed(gallery.import_templates, strangers(codes, held, size - held))
            if not held:
                searches(path, probes[:2])  # compiles the kernels
            results[size], held = searches(path, probes) | {"imported_a_second": (size - held) / seconds}, size
        shutil.copy(path, sealed)
        with iriskit.Gallery(sealed) as gallery:
            seconds = timed(gallery.change_key, key)
        results["encrypted"] = searches(sealed, probes, key) | {"encrypting_seconds": seconds}
        sealed.unlink()
        save("gallery", results)  # what follows takes minutes more
        peak = subprocess.check_output([sys.executable, "-c", _MEMORY, path, listed[0].path])
        results |= {
            "faiss_ms": faiss_ms(codes, probes[:5]),
            "memory_over_codes": 1024 * int(peak) / SIZES[-1] / len(probes[0].packed),
            "identify_command": process("identify", "-g", path, listed[-1].path, runs=1),
            "cluster_of_two": on_a_cluster(path, probes[::8]),
            "enrolment": enrolment(path, listed[::40]),
        }
    save("gallery", results)


if __name__ == "__main__":
    main()
