"""Every verb through the library, the command and HTTP: cold, warm, and with peak memory.

usage: python benchmarks/interfaces.py [VERB...]

Naming verbs renews their figures and keeps the others. Some need what an earlier one made.

`small` is a 320x240 image, 1,000 templates or 16 captures. `large` is 3 megapixels, 100,000 templates (5,000 for the
exact `duplicates`) or 160 captures. Cold is a new process for the library and the command, and the first request for
HTTP. Training is given no time, so its figure is what a run costs beyond its minutes.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import HERE, captures, process, save, timed
from distractors import Distractors
from PIL import Image
from serving import form, memory_mb, serving

import iriskit

RUNS = 3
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
    "frame": ("iriskit.read_eyes('face.jpg')", "encode face.jpg", "POST /encode image=face.jpg"),
    "burst": ("iriskit.best_captures('b.tif')", "capture b.tif", "POST /quality image=b.tif"),
    "cbeff": ("iriskit.encode('0.xml')", "encode 0.xml --overwrite", "POST /encode image=0.xml"),
    "search": ("G().subjects(search='p0')", "gallery list --search p0", "GET /subjects?search=p0"),
    "show": ("G().captures('p0')", "gallery show p0", "GET /subjects/captures?subject=p0"),
    "image": ("G().image({last})", "gallery image {last} -o i.png", "GET /captures/{last}/image"),
    "rename": (
        "G().rename('p{n}', 'q{n}')",
        "gallery rename p{n} q{n}",
        "POST /subjects/rename subject=p{n} new=q{n}",
    ),
    "audit": ("G().audit(limit=100)", "gallery audit --limit 100", "GET /audit"),
    "list": ("G().subjects()", "gallery list", "GET /subjects"),
    "remove": ("G().remove('q{n}')", "gallery remove q{n}", "DELETE /subjects?subject=q{n}"),
    "synth": ("iriskit.render_eye({n}, size={size})", "synth s{n} --subjects 1 --captures 1 {sides}", None),
}
# These take so long that their start hardly counts, so the command is run once.
LONG_VERBS = {
    "export": "gallery export all.jsonl",
    "import": "gallery import all.jsonl -g copy.db",
    "backup": "gallery backup backup.db",
    "restore": "gallery restore backup.db -g restored.db",
    "check": "gallery check",
    "change-key": "gallery change-key -g backup.db --new-key-file key",
    "duplicates": "gallery duplicates -g few.db",
    "duplicates --fast": "gallery duplicates -g few.db --fast",
    "import --dry-run": "gallery import few.jsonl -g kept.db --dry-run",
    "upgrade": "gallery upgrade -g kept.db --encoder gabor",
    "evaluate": "evaluate set.csv",
    "evaluate identification": "evaluate identification set.csv",
    "evaluate segmentation": "evaluate segmentation masks.csv",
    "evaluate quality": "evaluate quality set.csv",
    "evaluate attacks": "evaluate attacks honest.csv",
    "evaluate compression": "evaluate compression set.csv --codec jpeg",
    "calibrate": "calibrate set.csv --out c.json",
    "train segmenter": "train segmenter masks.csv --minutes 0.01 --out segmenter",
    "train encoder": "train encoder set.csv --minutes 0.01 --out e.json",
    "train quality": "train quality set.csv --minutes 0.01 --out q.onnx",
    "train attacks": "train attacks honest.csv --eyes 160 --minutes 0.01 --out a.onnx",
    "train codec": "train codec set.csv --arch dsslic --minutes 0.01 --out d.npz",
}
NEED_MANY_CAPTURES = ("calibrate", "train")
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
        "warm_ms": 1e3 * min(seconds[1:]),
        "peak_mb": peak_mb,
    }


def lay_out(size, templates, images, distractors):
    """Fill the working folder. The eyes are real, and resized."""
    listed = captures("lamp")
    for name, capture in [("again", listed[1]), *enumerate(listed[:: len(listed) // 4])]:
        Image.open(capture.path).resize(size, Image.Resampling.BICUBIC).save(f"{name}.jpg", quality=92)
    Path("0.irz").write_bytes(iriskit.compress("0.jpg"))
    chosen = [capture for capture in listed if capture.path.stem.endswith(("01", "02", "03", "04"))][:images]
    Path("set.csv").write_text("path,subject,eye\n" + "".join(f"{c.path},{c.subject},{c.eye}\n" for c in chosen))
    Path("honest.csv").write_text("path,subject,attack\n" + "".join(f"{c.path},{c.subject},no\n" for c in chosen))
    masked = (f"{c.path},{c.subject},{c.eye},{c.labels['mask']}\n" for c in captures("interval")[:images])
    Path("masks.csv").write_text("path,subject,eye,mask\n" + "".join(masked))
    Path("0.xml").write_bytes(iriskit.write_cbeff([iriskit.write_record("0.jpg", "left")]))
    Path("key").write_bytes(secrets.token_bytes(32))
    first, second = (Image.open(f"{n}.jpg") for n in range(2))
    Image.fromarray(np.hstack([first, second])).save("face.jpg", quality=92)
    first.save("b.tif", save_all=True, append_images=[first] * 9, compression="jpeg")
    with iriskit.Gallery("library.db") as many, iriskit.Gallery("few.db") as few, iriskit.Gallery("kept.db") as kept:
        many.import_templates(distractors(0, templates))
        few.import_templates(distractors(0, min(templates, 5000)))
        few.export("few.jsonl")
        kept.enroll_all([(c.subject, c.path, c.eye) for c in chosen])
    for name in ("command.db", "people.db"):
        shutil.copy("library.db", name)


def measure(verb, size, templates, service):
    details = [
        {"n": n, "last": templates + 1, "size": size, "sides": "--width {} --height {}".format(*size)}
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
    def is_wanted(verb):
        return not verbs or verb in verbs

    kept = HERE / "results" / "interfaces.json"
    results, distractors = json.loads(kept.read_text()) if verbs else {}, Distractors()
    os.environ["IRISKIT_GALLERY"] = "command.db"
    for name, (size, templates, images) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            lay_out(size, templates, images, distractors)
            with serving("people.db") as service:
                results.setdefault(name, {})["serve_seconds"] = service.start_seconds
                for verb in filter(is_wanted, VERBS):
                    results[name][verb] = measure(verb, size, templates, service)
            for verb in filter(is_wanted, LONG_VERBS):
                if name == "large" or not verb.startswith(NEED_MANY_CAPTURES):
                    results[name][verb] = process(*LONG_VERBS[verb].split(), runs=0)
                    save("interfaces", results)  # the whole takes long
    save("interfaces", results)


if __name__ == "__main__":
    main(sys.argv[1:])
