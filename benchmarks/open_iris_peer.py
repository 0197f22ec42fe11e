"""Runs open-iris, in its own environment (it pins an old NumPy). `peer.py` calls this.

usage: open_iris_peer.py encode|time FOLDER

FOLDER holds an .npz for each image, with iriskit's masks and boundaries. Validators are off throughout.
"""

import json
import statistics
import sys
import time
from copy import copy
from pathlib import Path
from unittest.mock import patch

import cv2
import iris
import numpy as np
from iris.io.dataclasses import EyeOrientation, GeometryPolygons, NoiseMask


def configuration(folder):
    config = iris.IRISPipeline.load_config(None)
    for node in config["pipeline"]:
        node["callbacks"] = None
    first = config["pipeline"][0]["algorithm"]
    first["class_name"] = "iris.nodes.segmentation.onnx_multilabel_segmentation.ONNXMultilabelSegmentation"
    first["params"]["model_path"] = str(folder / "network.onnx")
    return config


def convolve_by_rows(image_filter, probes, strip):
    """Its filter bank's sums, a row of probes at a time, which is many times quicker. The caller checks it."""
    kernel, (rows, columns) = image_filter.kernel_values, strip.normalized_image.shape
    reach, margin = kernel.shape[0] // 2, kernel.shape[1] // 2
    planes = np.pad([strip.normalized_image, strip.normalized_mask], ((0, 0), (0, 0), (margin, margin)), "wrap")
    windows = np.lib.stride_tricks.sliding_window_view(planes.astype(float), kernel.shape[1], axis=2)
    at_rows, at_columns = (
        np.minimum(np.rint(shares * size), size - 1).astype(int).reshape(probes.params.n_rows, -1)
        for shares, size in ((probes.rhos, rows), (probes.phis, columns))
    )
    responses, masks = np.zeros((2, *at_rows.shape), np.complex64)
    for number, (row, places) in enumerate(zip(at_rows[:, 0], at_columns, strict=True)):
        patches, clear = windows[:, max(row - reach, 0) : row + reach + 1, places].transpose(0, 2, 1, 3)
        weights = kernel[reach - patches.shape[1] // 2 :][: patches.shape[1]]
        for unit, part, norm in (
            (1, weights.real, image_filter.kernel_norm.real),
            (1j, weights.imag, image_filter.kernel_norm.imag),
        ):
            responses[number] += unit * np.tensordot(patches, part) / weights.size / norm
            masks[number] += unit * np.tensordot(clear, abs(part)) / abs(part).sum()
    return responses, masks * (responses != 0)


def sample_at_once(image, iris_mask, src_points):
    """Its `normalize_all`, without the loop over pixels. The caller checks this too."""
    x, y = src_points.transpose(2, 0, 1)
    inside = (x >= 0) & (y >= 0) & (x < image.shape[1]) & (y < image.shape[0])
    return image[y * inside, x * inside] * inside / 255.0, iris_mask[y * inside, x * inside] & inside


def encode(folder):
    """Give its normalisation, filter bank and encoder our segmentation. Save codes, and some of its distances."""
    config = configuration(folder)
    config["pipeline"][0]["algorithm"] = {"class_name": "iris.NoiseMaskUnion", "params": {}}  # never run
    nodes, templates = iris.IRISPipeline(config).nodes, []
    quick_bank = copy(nodes["filter_bank"])
    quick_bank._convolve = convolve_by_rows

    def template_of(strip, filter_bank):
        return nodes["encoder"](nodes["iris_response_refinement"](filter_bank.run(strip)))

    for file in sorted(folder.glob("*.npz")):
        given = np.load(file)
        image = iris.IRImage(img_data=given["image"], eye_side="left")
        outlines = GeometryPolygons(pupil_array=given["pupil"], iris_array=given["iris"], eyeball_array=given["iris"])
        inputs = image, NoiseMask(mask=~given["usable"]), outlines, EyeOrientation(angle=0)
        with patch("iris.nodes.normalization.linear_normalization.normalize_all", sample_at_once):
            strip = nodes["normalization"](*inputs)
        templates.append(template_of(strip, quick_bank))
        if len(templates) % 100 == 1:
            ours, theirs = templates[-1], template_of(nodes["normalization"](*inputs), nodes["filter_bank"])
            assert np.mean(np.not_equal(ours.mask_codes, theirs.mask_codes)) < 1e-3
            assert np.mean(np.not_equal(ours.iris_codes, theirs.iris_codes) & theirs.mask_codes) < 1e-3
        file.with_suffix(".json").write_text(json.dumps(templates[-1].serialize()))
    matcher, simple = iris.HammingDistanceMatcher(), iris.SimpleHammingDistanceMatcher()
    np.savez(
        folder / "codes",
        bits=[template.iris_codes for template in templates],
        masks=[template.mask_codes for template in templates],
        first_row=[matcher.run(templates[0], template) for template in templates[:60]],
        simple_row=[simple.run(templates[0], template) for template in templates[:200]],
    )


def measure_time(folder):
    """Time the whole pipeline. The untrained network runs; our masks then replace its output."""
    pipeline, seconds, network_seconds, templates = iris.IRISPipeline(configuration(folder)), [], [], []
    node, current = pipeline.nodes["segmentation"], {}
    forward = node._forward

    def forward_then_replace(network_input):
        start = time.perf_counter()
        forward(network_input)
        network_seconds.append(time.perf_counter() - start)
        return [current["classes"]]

    node._forward = forward_then_replace
    for file in sorted(folder.glob("*.npz")):
        given = np.load(file)
        current["classes"], path = given["classes"][None].astype(np.float32), str(given["path"])
        start = time.perf_counter()
        result = pipeline(iris.IRImage(img_data=cv2.imread(path, cv2.IMREAD_GRAYSCALE), eye_side="left"))
        if result["error"] is None:
            seconds.append(time.perf_counter() - start)
            templates.append(result["iris_template"])
    matcher, start = iris.HammingDistanceMatcher(), time.perf_counter()
    for template in templates * 20:
        matcher.run(templates[0], template)
    rate = 20 * len(templates) / (time.perf_counter() - start)
    medians = {
        "encode_seconds": statistics.median(seconds[1:]),
        "network_seconds": statistics.median(network_seconds[1:]),
    }
    print(json.dumps({**medians, "comparisons_per_second": rate, "images": len(seconds)}))


if __name__ == "__main__":
    {"encode": encode, "time": measure_time}[sys.argv[1]](Path(sys.argv[2]))
