"""Speed beside open-iris and FAISS, in one run. Leave the machine otherwise idle.

usage: python benchmarks/speed.py
"""

import tempfile
import time
from pathlib import Path

import faiss
import numpy as np
from common import captures, median_seconds, process, save
from peer import card_network, open_iris_times
from PIL import Image

import iriskit
from iriskit.api.names import SHIPPED_ENCODERS
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.matching.scores import search_shifts
from iriskit.support.parallel import map_batch
from iriskit.support.runtime import Network

REFERENCES = 100_000


def encoding(paths, peer):
    strips = [segment_and_unwrap(iriskit.read_image(path))[1] for path in paths]
    results = {}
    for name in SHIPPED_ENCODERS:
        seconds = median_seconds(lambda path, name=name: iriskit.encode(path, name), paths)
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


def main():
    paths = [capture.path for capture in captures("lamp")[::8]]
    peer = open_iris_times(paths[::8])
    with tempfile.TemporaryDirectory() as folder:
        results = {
            "open_iris": peer,
            "file_to_template": encoding(paths, peer),
            "file_to_template_ms_by_size": sizes(Path(folder)),
            "segment": segmentation(paths),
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
