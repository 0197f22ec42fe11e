"""Whether the stated false match rates hold: on untouched images, and when every image has the same flaw.

usage: python benchmarks/false_matches.py
"""

import numpy as np
from common import SETS, captures, save

import iriskit
from iriskit.api.names import SHIPPED_ENCODERS
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.geometry import pixel_grid
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.synthesis import conditions
from iriskit.synthesis.labelled import LabelledEye

RATES = (1e-3, 1e-4, 1e-6)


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


FLAWS = {
    "untouched": lambda eye, strength, rng: eye,
    "blurred": conditions.defocus,
    "half hidden": half_hidden,
    "same glare": conditions.glare,
    "same reflections": speckled,
    "same lashes": conditions.lashes,
    "JPEG blocks": conditions.jpeg_blocks,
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
        rows.append(
            [strip if failed else keeping_errors(iriskit.load_encoder(name))(strip) for name in SHIPPED_ENCODERS]
        )
    return rows


def counts(listed, templates):
    system = iriskit.evaluate(listed, templates=templates).first
    return {"pairs": system.pairs.impostor.count} | {f"{rate:.0e}": system.false_matches(rate) for rate in RATES}


def main():
    results = {name: {flaw: {} for flaw in FLAWS} for name in SHIPPED_ENCODERS}
    for data_set in SETS:
        attempts = map_batch(keeping_errors(flawed_templates), captures(data_set), progress=data_set)
        listed, rows = zip(
            *(pair for pair in zip(captures(data_set), attempts, strict=True) if isinstance(pair[1], list)),
            strict=True,
        )
        for e, encoder in enumerate(SHIPPED_ENCODERS):
            for f, flaw in enumerate(FLAWS):
                results[encoder][flaw][data_set] = counts(listed, [row[f][e] for row in rows])
    for by_set in (by_set for flaws in results.values() for by_set in flaws.values()):
        by_set["pooled"] = {key: sum(by_set[name][key] for name in SETS) for key in by_set["lamp"]}
    save("false_matches", results)


if __name__ == "__main__":
    main()
