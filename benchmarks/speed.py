"""Speed beside open-iris and FAISS, in one run. Leave the machine otherwise idle.

usage: python benchmarks/speed.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import faiss
import numpy as np
from common import captures, median_seconds, process, save, timed
from peer import card_network, open_iris_times
from PIL import Image

import iriskit
from iriskit.api.names import OPEN, SHIPPED_ENCODERS
from iriskit.api.segmenters import LoadedSegmenter
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.matching.scores import search_shifts
from iriskit.support.parallel import core_count, keeping_errors, map_batch
from iriskit.support.runtime import Network

REFERENCES = 100_000


def encoding(paths, peer):
    strips = [segment_and_unwrap(iriskit.read_image(path))[1] for path in paths]
    results = {}
    for name in SHIPPED_ENCODERS:
        segmenter = OPEN if name == OPEN else "compact"
        seconds = median_seconds(partial(iriskit.encode, encoder=name, segmenter=segmenter), paths)
        extraction = median_seconds(iriskit.load_encoder(name), strips)
        results[name] = {
            "ms": 1e3 * seconds,
            "times_open_iris": peer["encode_seconds"] / seconds,
            "extraction_ms": 1e3 * extraction,
        }
    for function in (iriskit.assess, iriskit.encode_and_assess):
        results[f"{function.__name__}_ms"] = 1e3 * median_seconds(function, paths)
    start = time.perf_counter()
    map_batch(iriskit.encode, paths * 5)
    return results | {"batch_images_per_second": 5 * len(paths) / (time.perf_counter() - start)}


def segmentation(paths):
    ours = median_seconds(iriskit.segment, [iriskit.read_image(path) for path in paths])
    theirs = median_seconds(Network(card_network()), [np.zeros((1, 3, 480, 640), np.float32)] * 7)
    return {"ms": 1e3 * ours, "unet_plus_plus_ms": 1e3 * theirs, "times_unet_plus_plus": theirs / ours}


def matching(paths, name, peer):
    """The references are separate copies of a few real codes: only the probe's mask affects the time."""
    probes = [iriskit.encode(path, name) for path in paths]
    references = [iriskit.Template.from_bytes(probes[i % len(probes)].to_bytes()) for i in range(REFERENCES)]
    index, probes = iriskit.TemplateIndex(references), probes[::7]
    bits = probes[0].bits.size
    flat = faiss.IndexBinaryFlat(bits)
    flat.add(np.array([np.frombuffer(template.packed[: bits // 8], np.uint8) for template in references]))
    queries = [
        np.array([np.packbits(np.roll(p.bits, s, axis=1), bitorder="little") for s in search_shifts(p.scheme)])
        for p in probes
    ]
    theirs = median_seconds(lambda query: flat.search(query, 1), queries)
    results = {"bits": bits, "rotations": len(queries[0]), "faiss_ms": 1e3 * theirs}
    for kind, searched in (("index", index), ("list", references)):
        seconds = median_seconds(lambda probe, searched=searched: iriskit.distances([probe], searched), probes)
        ratio = REFERENCES / seconds / peer["comparisons_per_second"]
        results[kind] = {"ms": 1e3 * seconds, "times_faiss": theirs / seconds, "times_open_iris": ratio}
    return results | {
        "one_pair_ms": 1e3 * median_seconds(lambda other: iriskit.compare(probes[0], other), references[:200])
    }


def sizes(folder):
    """Time rendered eyes, from a tight crop to a 12-megapixel frame."""
    results = {}
    for size, radius in (((200, 200), 80), ((1280, 960), 210), ((4000, 3000), 500), ((4000, 3000), 100)):
        path = folder / "eye.jpg"
        Image.fromarray(iriskit.render_eye(1, size=size, radius=radius, defocus=radius / 150).image).save(
            path, quality=90
        )
        results[f"{size[0]}x{size[1]}, iris radius {radius}"] = 1e3 * median_seconds(iriskit.encode, [path] * 9)
    return results


def stream(paths):
    """Return the frames a second, with quality and advice on each. The eye drifts, and is another every 25 frames."""
    frames = [
        np.roll(image, (step // 2, step), (0, 1)) for image in map(iriskit.read_image, paths[::5]) for step in range(25)
    ]
    list(iriskit.assess_frames(frames[:9]))
    return len(frames) / timed(list, iriskit.assess_frames(frames))


def attack_check(listed):
    """Identify enrolled eyes in a small gallery, with the attack detector and without."""
    with tempfile.TemporaryDirectory() as folder, iriskit.Gallery(Path(folder) / "people.db") as gallery:
        gallery.enroll_all([(str(capture.identity), capture.path) for capture in listed[::20]])
        probes = [capture.path for capture in listed[1::10]]
        checked, unchecked = (
            median_seconds(keeping_errors(partial(gallery.identify, allow_attack=allow)), probes)
            for allow in (False, True)
        )
        with patch.object(LoadedSegmenter, "_with_roll", lambda _, pixels, found: found):
            neither = median_seconds(keeping_errors(partial(gallery.identify, allow_attack=True)), probes)
    return {"ms": 1e3 * checked, "without_detector_ms": 1e3 * unchecked, "without_that_or_roll_ms": 1e3 * neither}


def main():
    faiss.omp_set_num_threads(core_count())
    paths = [capture.path for capture in captures("lamp")[::8]]
    peer = open_iris_times(paths[::8])
    with tempfile.TemporaryDirectory() as folder:
        results = {
            "open_iris": peer,
            "file_to_template": encoding(paths, peer),
            "file_to_template_ms_by_size": sizes(Path(folder)),
            "segment": segmentation(paths),
            "stream_frames_per_second": stream(paths),
            "identify": attack_check(captures("lamp")),
            "one_against_100000": {name: matching(paths, name, peer) for name in ("learned", "learned-1", "gabor")},
            "command": {
                "help": process("--help"),
                "compare": process("compare", *paths[:2]),
                "quality": process("quality", paths[0]),
            },
        }
    save("speed", results)


if __name__ == "__main__":
    main()
