"""Recognition against bytes on lamp: the `iris` codec, ISO's cropped-and-masked JPEG 2000, and cropped HEVC.

usage: python benchmarks/compression.py

Compressed probes are decoded, segmented afresh, and matched against every other intact image.
"""

import cropped_hevc
import numpy as np
from common import ENCODERS, captures, median_seconds, save
from false_matches import counts

import iriskit
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.compression.hevc import intra_frame
from iriskit.compression.ordinary import jpeg2000
from iriskit.evaluation.pairs import distance_matrix
from iriskit.formats.records.kinds import stored_pixels, window_for
from iriskit.support.parallel import keeping_errors, map_batch

BUDGETS = {"iris": (250, 500, 2000), "jpeg2000": (2000,), "hevc": (500, 1000)}
BASELINE = "jpeg2000 2000"


def templates_of(image):
    _, strip = segment_and_unwrap(iriskit.read_image(image))
    return [iriskit.load_encoder(name)(strip) for name in ENCODERS]


def versions(capture):
    """Return (bytes, a template for each encoder) by version. A failure is an error in place of either."""
    image = iriskit.read_image(capture.path)
    eye = iriskit.segment(image)
    masked = stored_pixels("masked", image, eye, window_for("masked", eye))

    def sized(data):
        return len(data), data

    makers = {
        "iris": lambda size: sized(iriskit.compress(image, size, segmenter=eye)),
        "jpeg2000": lambda size: sized(jpeg2000(masked, size)),
        "hevc": lambda size: cropped_hevc.round_trip(image, eye, size, cropped_hevc.best_reduction(size)),
    }
    files = {"intact": sized(capture.path.read_bytes())}
    files |= {
        f"{codec} {size}": keeping_errors(makers[codec])(size) for codec, sizes in BUDGETS.items() for size in sizes
    }
    return {
        name: (np.nan, made)
        if isinstance(made, iriskit.IrisError)
        else (made[0], keeping_errors(templates_of)(made[1]))
        for name, made in files.items()
    }


def main():
    listed = captures("lamp")
    rows = map_batch(versions, listed, progress="Compressing")
    results = {name: {"mean_bytes": float(np.nanmean([row[name][0] for row in rows]))} for name in rows[0]}
    for number, encoder in enumerate(ENCODERS):
        templates = {
            name: [t[number] if isinstance(t := row[name][1], list) else t for row in rows] for name in results
        }
        matrices = {name: distance_matrix(own, templates["intact"]) for name, own in templates.items()}
        evaluation = iriskit.evaluate(listed, distances=matrices)
        for name, own in templates.items():
            results[name]["failures"] = sum(isinstance(template, iriskit.IrisError) for template in own)
            same_size = name.replace("iris", "hevc")
            baselines = [BASELINE, same_size] if same_size != name and same_size in results else [BASELINE]
            results[name][encoder] = {
                "fnmr_at_1e-4": evaluation.systems[name].figures["fnmr_at_1e-4"].value,
                **{f"minus {other}": evaluation.difference(name, other)["fnmr_at_1e-4"] for other in baselines},
                "false matches, both compressed": counts(listed, own, iriskit.load_encoder(encoder).scheme.impostors),
            }
    images = [iriskit.read_image(capture.path) for capture in listed[::20]]
    results["ms"] = {
        "compress": 1e3 * median_seconds(iriskit.compress, images),
        "decompress": 1e3 * median_seconds(iriskit.decompress, [iriskit.compress(image) for image in images]),
        "hevc at one quality": 1e3 * median_seconds(lambda image: intra_frame(image, 35), images),
    }
    save("compression", results)


if __name__ == "__main__":
    main()
