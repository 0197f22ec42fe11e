"""What the benchmarks share: the data, timing, and saving results."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from iriskit.api.names import DEFAULT_ENCODER, OPEN, SHIPPED_ENCODERS
from iriskit.datasets.captures import load_captures
from iriskit.support.parallel import core_count

DATA = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser()
# `validation` is for trying a change; `test` is for reporting it.
SPLIT = os.environ.get("IRISKIT_SPLIT", "test")
SETS = ("lamp", "interval", "iitd", "mmu1")  # near-infrared
ALL_SETS = (*SETS, "ubiris1", "ubiris2", "upol")
HERE = Path(__file__).parent
# With IRISKIT_MODELS=open, a benchmark measures the open models throughout, and saves its results apart.
IS_OPEN = DEFAULT_ENCODER == OPEN
ENCODERS = [name for name in SHIPPED_ENCODERS if (name == OPEN) == IS_OPEN]
# A child reports its parent's peak memory if that is higher, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(code, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def captures(name, split=SPLIT):
    return load_captures(DATA / f"{name}-{split}.csv")


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def median_seconds(function, inputs):
    """Time one call for each input, after a warm-up."""
    function(inputs[0])
    return statistics.median(timed(function, item) for item in inputs)


def process(*arguments, runs=7):
    """Return the median time and peak memory of a whole command, after its first run if it has more."""
    command = [
        sys.executable,
        "-c",
        _LAUNCHER,
        Path(sys.executable).with_name("iriskit"),
        *map(str, arguments),
    ]
    rows = [list(map(float, subprocess.check_output(command).split())) for _ in range(runs + 1)][-runs:]
    assert all(code in (0, 1) for code, _, _ in rows), arguments
    return {"seconds": statistics.median(row[1] for row in rows), "peak_mb": max(row[2] for row in rows)}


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
        (HERE / "results" / f"{name}{'_open' * IS_OPEN}.json").write_text(text + "\n")
