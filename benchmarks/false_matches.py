"""Whether the stated false match rates hold: on untouched images, and when every image has the same flaw.

usage: python benchmarks/false_matches.py
"""

import zlib
from functools import cache, partial

import numpy as np
from common import ALL_SETS, ENCODERS, captures, save

import iriskit
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.geometry import pixel_grid
from iriskit.datasets.captures import numbered
from iriskit.evaluation.pairs import REPLICATES, different_eyes, distance_matrix
from iriskit.evaluation.recognition import encode_with_each
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.lenses import TRAINING_PRINTS, Lens

RATES = (1e-3, 1e-4, 1e-6)
SMALL_SET = 150  # images; of a larger set, every second one is given the flaws


def half_hidden(eye, strength, rng):
    _, y = pixel_grid(eye.image.shape)
    return eye.showing(np.where(y < eye.iris.y, eye.image.mean(), eye.image))


def speckled(eye, strength, rng):
    """Twelve small reflections, at the same places on every iris."""
    image = eye.image.astype(np.float32)
    for offset in rng.uniform(-0.75, 0.75, (12, 2)):
        size = 0.04 * eye.iris.radius
        image += 120 * iriskit.Ellipse(*(eye.iris.centre + offset * eye.iris.radius), size, size).disc(
            image.shape, size
        )
    return eye.showing(image)


@cache
def lens(kinds):
    return Lens.random(np.random.default_rng(0), kinds)


def in_lens(kinds, eye, strength, rng):
    """One print for everybody, sitting as it happens to on each eye."""
    return lens(kinds).worn(eye.close_up(), np.random.default_rng(zlib.crc32(eye.image)))[0]


def square_bands(eye, strength, rng):
    """Hard-edged, slanted, and a gain in place of an offset."""
    x, y = pixel_grid(eye.image.shape)
    return eye.showing(eye.image * np.where((0.8 * x + 0.6 * y) % 23 < 9, 1.06, 0.94))


# Lace, square bands and column noise are in no training.
FLAWS = {
    "blurred": conditions.defocus,
    "half hidden": half_hidden,
    "same glare": conditions.glare,
    "same reflections": speckled,
    "same lashes": conditions.lashes,
    "JPEG blocks": conditions.jpeg_blocks,
    "printed lens": partial(in_lens, TRAINING_PRINTS),
    "lace lens": partial(in_lens, ("lace",)),
    "bands": lambda eye, strength, rng: cameras.bands(eye, 7, period=14, degrees=90),
    "square bands": square_bands,
    "column noise": lambda eye, strength, rng: cameras.fixed_noise(eye, 5, (1, 1024), rng),
    "pixel noise": lambda eye, strength, rng: cameras.fixed_noise(eye, 5, (600, 800), rng),
}


def flawed_templates(capture):
    """Return flaws x encoders. The seed is the same for every image, so the flaw is too."""
    image = iriskit.read_image(capture.path)
    eye = LabelledEye.from_segmentation(image, iriskit.segment(image))
    rows = []
    for flaw in FLAWS.values():
        changed = flaw(eye, 0.8, np.random.default_rng(0)).image
        strip = keeping_errors(lambda image: segment_and_unwrap(image)[1])(changed)
        failed = isinstance(strip, iriskit.IrisError)
        rows.append([strip if failed else keeping_errors(iriskit.load_encoder(name))(strip) for name in ENCODERS])
    return rows


def counts(listed, templates, model):
    """A count that is over twice its stated rate is measurably so if it stays there in 95% of draws of subjects."""
    matrix = distance_matrix(templates, templates)
    strangers, subjects = different_eyes(listed, listed, matrix), np.array(numbered(c.subject for c in listed))
    result = {"refused": sum(isinstance(t, iriskit.IrisError) for t in templates), "pairs": int(strangers.sum())}
    count = subjects.max() + 1
    copies = (
        np.random.default_rng(0).multinomial(count, np.ones(count) / count, REPLICATES)[:, subjects].astype(np.float32)
    )
    drawn_pairs, over = ((copies @ strangers) * copies).sum(axis=1), []
    for rate in RATES:
        first, second = np.nonzero(strangers & (matrix <= model.threshold(rate)))
        result[f"{rate:.0e}"] = len(first)
        if np.mean((copies[:, first] * copies[:, second]).sum(axis=1) > 2 * rate * drawn_pairs) >= 0.95:
            over.append(f"{rate:.0e}")
    return result | ({"measurably_over_twice": over} if over else {})


def main():
    results = {name: {flaw: {} for flaw in ("untouched", *FLAWS)} for name in ENCODERS}
    for data_set in ALL_SETS:
        listed = captures(data_set)
        untouched = encode_with_each(listed, list(ENCODERS))
        chosen = listed[:: 1 if len(listed) <= SMALL_SET else 2]
        attempts = zip(chosen, map_batch(keeping_errors(flawed_templates), chosen, progress=data_set), strict=True)
        chosen, rows = zip(*(pair for pair in attempts if isinstance(pair[1], list)), strict=True)
        for e, encoder in enumerate(ENCODERS):
            model = iriskit.load_encoder(encoder).scheme.impostors
            results[encoder]["untouched"][data_set] = counts(listed, untouched[e], model)
            for f, flaw in enumerate(FLAWS):
                results[encoder][flaw][data_set] = counts(chosen, [row[f][e] for row in rows], model)
    totals = "refused", "pairs", *(f"{rate:.0e}" for rate in RATES)
    for by_set in (by_set for flaws in results.values() for by_set in flaws.values()):
        by_set["pooled"] = {key: sum(by_set[name][key] for name in ALL_SETS) for key in totals}
    save("false_matches", results)


if __name__ == "__main__":
    main()
