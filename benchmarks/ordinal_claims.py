"""The ordinal paper's claims: accuracy against the number of units, against the best single units, and without masks.

usage: python benchmarks/ordinal_claims.py
"""

import numpy as np
from common import SETS, captures, save

import iriskit
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.training.calibrated import split_for_calibration
from iriskit.training.ordinal import describe, select_units, unit_distances


def strip_of(capture):
    return segment_and_unwrap(iriskit.read_image(capture.path))[1]


def main():
    measured = unit_distances(split_for_calibration([captures(name, "train") for name in SETS])[0])
    variants = {
        f"programme, {count} units": {"units": describe(select_units(measured, count))} for count in (4, 8, 16, 32)
    }
    variants["programme, 32 units, no masks"] = variants["programme, 32 units"] | {"masks": False}
    for count in (8, 32):
        best = np.argsort(-measured.separation())[:count].tolist()
        variants[f"best single, {count} units"] = {"units": describe(dict.fromkeys(best, 1.0))}
    results = {name: {"units": len(parameters["units"])} for name, parameters in variants.items()}
    for data_set in ("lamp", "interval"):
        listed = captures(data_set)
        strips = map_batch(keeping_errors(strip_of), listed)
        for name, parameters in variants.items():
            encode = keeping_errors(iriskit.Encoder("ordinal", parameters, 10_000))
            templates = [strip if isinstance(strip, iriskit.IrisError) else encode(strip) for strip in strips]
            curve = iriskit.evaluate(listed, templates=templates).first.pairs.curve()
            results[name][data_set] = {"eer": curve.eer(), "fnmr_at_1e-4": curve.fnmr_at(1e-4)}
    save("ordinal_claims", results)


if __name__ == "__main__":
    main()
