"""What the benchmarks share: the data, timing, and saving results."""

import json
import os
import platform
import re
import statistics
import time
from pathlib import Path

from iriskit.datasets import load_captures
from iriskit.parallel import core_count

DATA = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser()
# `validation` is for trying a change; `test` is for reporting it.
SPLIT = os.environ.get("IRISKIT_SPLIT", "test")
SETS = ("lamp", "interval", "iitd", "mmu1")
HERE = Path(__file__).parent


def captures(name, split=SPLIT):
    return load_captures(DATA / f"{name}-{split}.csv")


def median_seconds(function, inputs):
    """Time one call for each input, after a warm-up."""
    function(inputs[0])
    times = []
    for item in inputs:
        start = time.perf_counter()
        function(item)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def hardware():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", info)
    vectors = next((name for name in ("avx512f", "avx2") if name in info), platform.machine())
    return f"{core_count()} cores, {model[1] if model else platform.processor()}, {vectors}"


def save(name, results):
    """Print results, and keep those of the test split."""
    rounded = json.loads(json.dumps(results, default=vars), parse_float=lambda text: float(f"{float(text):.5g}"))
    text = json.dumps({"hardware": hardware(), **rounded}, indent=1)
    print(text)
    if SPLIT == "test":
        (HERE / "results").mkdir(exist_ok=True)
        (HERE / "results" / f"{name}.json").write_text(text + "\n")
