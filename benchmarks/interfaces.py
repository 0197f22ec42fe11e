"""Every verb through the library, the command and HTTP: cold, warm, and with peak memory.

usage: python benchmarks/interfaces.py [VERB...]

`small` is a 320x240 image, 1,000 templates or 16 captures. `large` is ten times the usual: 3 megapixels,
100,000 templates (10,000 for `duplicates`) or 160 captures. Cold is a new process for the library and the command,
and the first request for HTTP. `train` is left out, since it runs for the minutes that it is given.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import captures, process, save, timed
from distractors import Distractors
from PIL import Image
from serving import form, memory_mb, serving

import iriskit

RUNS = 4
SIZES = {"small": ((320, 240), 1000, 16), "large": ((2024, 1518), 100_000, 160)}
# Each verb's library call, command and request. {n} counts the runs, so that each changes something new.
VERBS = {
    "segment": ("iriskit.segment('0.jpg').usable", "segment 0.jpg", "POST /segment image=0.jpg"),
    "encode": ("iriskit.encode('0.jpg')", "encode 0.jpg", "POST /encode image=0.jpg"),
    "compare": ("iriskit.compare('0.jpg', '1.jpg')", "compare 0.jpg 1.jpg", "POST /compare a=0.jpg b=1.jpg"),
    "fuse": ("iriskit.fuse(['0.jpg', 'again.jpg'])", "fuse 0.jpg again.jpg -o f.irt", None),
    "quality": ("iriskit.assess('0.jpg')", "quality 0.jpg", "POST /quality image=0.jpg"),
    "compress": ("iriskit.compress('0.jpg')", "compress 0.jpg", "POST /compress image=0.jpg"),
    "decompress": ("iriskit.decompress('0.irz')", "decompress 0.irz", "POST /decompress image=0.irz"),
    "record": ("iriskit.write_record('0.jpg', max_bytes=8000)", "record 0.jpg --max-bytes 8000", None),
    "enroll": ("G().enroll('p{n}', '{n}.jpg')", "enroll -s p{n} {n}.jpg", "POST /enroll subject=p{n} image={n}.jpg"),
    "verify": ("G().verify('p0', 'again.jpg')", "verify -s p0 again.jpg", "POST /verify subject=p0 image=again.jpg"),
    "identify": ("G().identify('again.jpg')", "identify again.jpg", "POST /identify image=again.jpg"),
    "list": ("G().subjects()", "gallery list", "GET /subjects"),
    "remove": ("G().remove('p{n}')", "gallery remove p{n}", "DELETE /subjects?subject=p{n}"),
    "export": ("G().export('all.jsonl', overwrite=True)", "gallery export all.jsonl --overwrite", None),
    "import": ("G('l{n}.db').import_templates('all.jsonl')", "gallery import all.jsonl -g c{n}.db", None),
    "duplicates": ("G('few.db').duplicates()", "gallery duplicates -g few.db", None),
    "upgrade": ("G('kept.db').upgrade('{other}')", "gallery upgrade -g kept.db --encoder {other}", None),
    "evaluate": ("iriskit.evaluate('set.csv').summary()", "evaluate set.csv", None),
    "calibrate": ("iriskit.calibrate('set.csv')", "calibrate set.csv --out c.json", None),
    "synth": ("iriskit.render_eye({n}, size={size})", "synth s{n} --subjects 1 --captures 1 {sides}", None),
}
_LIBRARY = """
import functools, json, sys, time
times, start = [], time.perf_counter()
import iriskit
G = functools.cache(lambda name="library.db": iriskit.Gallery(name))
for call in sys.argv[1:]:
    exec(call)
    times.append(time.perf_counter() - start)
    start = time.perf_counter()
print(json.dumps([times, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1024]))
"""


def figures(seconds, peak_mb):
    return {
        "cold_ms": 1e3 * seconds[0],
        "warm_ms": 1e3 * sorted(seconds[1:])[len(seconds) // 2 - 1],
        "peak_mb": peak_mb,
    }


def lay_out(size, templates, images, distractors):
    """Fill the working folder. The eyes are real, and resized."""
    listed = captures("lamp")
    for name, capture in [("again", listed[1]), *enumerate(listed[:: len(listed) // RUNS])]:
        Image.open(capture.path).resize(size, Image.Resampling.BICUBIC).save(f"{name}.jpg", quality=92)
    Path("0.irz").write_bytes(iriskit.compress("0.jpg"))
    chosen = [capture for capture in listed if capture.path.stem.endswith(("01", "02", "03", "04"))][:images]
    Path("set.csv").write_text("path,subject,eye\n" + "".join(f"{c.path},{c.subject},{c.eye}\n" for c in chosen))
    with iriskit.Gallery("library.db") as many, iriskit.Gallery("few.db") as few, iriskit.Gallery("kept.db") as kept:
        many.import_templates(distractors(0, templates))
        few.import_templates(distractors(0, min(templates, 10_000)))
        kept.enroll_all([(c.subject, c.path, c.eye) for c in chosen])
    for name in ("command.db", "people.db"):
        shutil.copy("library.db", name)


def measure(verb, size, service):
    details = [
        {"n": n, "other": ("gabor", "learned")[n % 2], "size": size, "sides": "--width {} --height {}".format(*size)}
        for n in range(RUNS)
    ]
    calls, commands, requests = ([way.format_map(d) for d in details] if way else [] for way in VERBS[verb])
    results = {"library": figures(*json.loads(subprocess.check_output([sys.executable, "-c", _LIBRARY, *calls])))}
    runs = [process(*command.split(), runs=0) for command in commands]
    results["command"] = figures([run["seconds"] for run in runs], max(run["peak_mb"] for run in runs))
    if requests:
        connection, seconds = service.connect(), []
        for method, route, *pairs in map(str.split, requests):
            fields = {k: Path(v).read_bytes() if "." in v else v for k, v in (pair.split("=") for pair in pairs)}
            seconds.append(timed(service.require, connection, method, route, form(fields) if fields else None))
        results["http"] = figures(seconds, memory_mb(service.pid, "VmHWM"))
    return results


def main(verbs):
    results, distractors = {}, Distractors()
    os.environ["IRISKIT_GALLERY"] = "command.db"
    for name, (size, templates, images) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            lay_out(size, templates, images, distractors)
            with serving("people.db") as service:
                results[name] = {"serve_seconds": service.start_seconds}
                for verb in verbs or VERBS:
                    if (verb, name) != ("calibrate", "small"):  # it needs 50 images
                        results[name][verb] = measure(verb, size, service)
    save("interfaces", results)


if __name__ == "__main__":
    main(sys.argv[1:])
