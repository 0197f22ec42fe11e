"""Runs open-iris, in its own environment (it pins an old NumPy). `peer.py` calls this.

usage: open_iris_peer.py encode|time FOLDER

FOLDER holds an .npz for each image, with iriskit's masks and boundaries. Validators are off throughout.
"""

import json
import statistics
import sys
import time
from pathlib import Path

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


def encode(folder):
    """Give its normalisation, filter bank and encoder our segmentation. Save codes, and some of its distances."""
    config = configuration(folder)
    config["pipeline"][0]["algorithm"] = {"class_name": "iris.NoiseMaskUnion", "params": {}}  # never run
    nodes, templates = iris.IRISPipeline(config).nodes, []
    for file in sorted(folder.glob("*.npz")):
        given = np.load(file)
        image = iris.IRImage(img_data=given["image"], eye_side="left")
        outlines = GeometryPolygons(pupil_array=given["pupil"], iris_array=given["iris"], eyeball_array=given["iris"])
        strip = nodes["normalization"](image, NoiseMask(mask=~given["usable"]), outlines, EyeOrientation(angle=0))
        templates.append(nodes["encoder"](nodes["iris_response_refinement"](nodes["filter_bank"](strip))))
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
