"""open-iris as a peer. OPEN_IRIS_PYTHON names a Python that has open-iris 1.11.2."""

import hashlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, HERE

import iriskit
from iriskit.segmentation.compact import LABELLER_FILE, LOCATOR_FILE
from iriskit.support.parallel import keeping_errors, map_batch
from iriskit.support.runtime import SHIPPED_MODELS


def open_iris_distances(paths):
    """Return its default matcher's distances, on the research segmentation. Where that fails they are infinite."""
    # It is slow, so its result is kept beside the data until the images or the segmenter change.
    key = hashlib.sha256()
    for file in (*(SHIPPED_MODELS / "segmenter" / name for name in (LOCATOR_FILE, LABELLER_FILE)), *paths):
        key.update(file.read_bytes())
    kept = DATA / "open-iris" / f"{key.hexdigest()[:16]}.npy"
    if kept.exists():
        return np.load(kept)
    with tempfile.TemporaryDirectory() as folder:
        done = _hand_over(paths, Path(folder), classes=False)
        _run("encode", folder)
        with np.load(Path(folder) / "codes.npz") as codes:
            between = _all_pairs(codes["bits"], codes["masks"])
            np.testing.assert_allclose(between[0, :60], codes["first_row"], atol=1e-5)
    matrix = np.full((len(paths), len(paths)), np.inf, np.float32)
    matrix[np.ix_(done, done)] = between
    kept.parent.mkdir(exist_ok=True)
    np.save(kept, matrix)
    return matrix


def open_iris_templates(paths):
    """Return its serialised templates by position, and its simple matcher's distances from the first to the next."""
    with tempfile.TemporaryDirectory() as folder:
        _hand_over(paths, Path(folder), classes=False)
        _run("encode", folder)
        templates = {int(file.stem): file.read_bytes() for file in sorted(Path(folder).glob("*.json"))}
        with np.load(Path(folder) / "codes.npz") as codes:
            return templates, codes["simple_row"].tolist()


def open_iris_times(paths):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "network.onnx").write_bytes(card_network())
        _hand_over(paths, Path(folder), classes=True)
        return json.loads(_run("time", folder))


def card_network():
    """Return its segmentation network at 640x480, untrained: the time does not depend on the weights."""
    import onnx
    import segmentation_models_pytorch as smp

    from iriskit.training.loop import export

    network = smp.UnetPlusPlus(
        "mobilenet_v2", encoder_weights=None, decoder_attention_type="scse", classes=4, activation="sigmoid"
    )
    model = onnx.load_from_string(export(network, (3, 480, 640)))
    # open-iris insists that all initialisers are floats.
    for tensor in [tensor for tensor in model.graph.initializer if tensor.data_type != onnx.TensorProto.FLOAT]:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor))
        model.graph.initializer.remove(tensor)
    return model.SerializeToString()


def _hand_over(paths, folder, classes):
    angles = np.radians(np.arange(360))

    def write(position):
        image = iriskit.read_image(paths[position])
        found = iriskit.segment(image, "compact")
        arrays = {"pupil": found.pupil_boundary.points(angles), "iris": found.iris_boundary.points(angles)}
        if classes:
            arrays["classes"] = [found.eyeball, found.iris | found.pupil, found.pupil, found.eyelashes]
        np.savez(folder / f"{position:06}", path=str(paths[position]), image=image, usable=found.usable, **arrays)

    return [i for i, error in enumerate(map_batch(keeping_errors(write), range(len(paths)))) if error is None]


def _run(mode, folder):
    command = [os.environ["OPEN_IRIS_PYTHON"], HERE / "open_iris_peer.py", mode, folder]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def _all_pairs(bits, masks):
    """Its matcher's formula as matrix products, since the matcher itself would need an hour. The caller checks it."""

    def adjusted(differing, overlap):
        raw = differing / np.maximum(overlap, 1)
        return np.where(overlap > 0, np.maximum(0.45 - (0.45 - raw) * (0.00005 * overlap + 0.5), 0), 0.45)

    def halves(values):  # axes: template, filter, row, column, real or imaginary
        return [half.reshape(len(half), -1).astype(np.float32) for half in np.split(values, 2, axis=3)]

    signs = np.where(bits, np.int8(1), np.int8(-1)) * masks
    fixed, best = (halves(signs), halves(masks)), 1
    for shift in range(-15, 16):
        turned = halves(np.roll(signs, shift, axis=3)), halves(np.roll(masks, shift, axis=3))
        agreement, overlap = (
            [2 * a @ b.T for a, b in zip(*both, strict=True)] for both in zip(turned, fixed, strict=True)
        )
        differing, total = [(n - s) / 2 for n, s in zip(overlap, agreement, strict=True)], sum(overlap)
        by_half = sum(adjusted(d, n) * n for d, n in zip(differing, overlap, strict=True)) / np.maximum(total, 1)
        by_half = np.where(overlap[1] > 0, by_half, 0.45)  # it drops both halves if the second is empty
        best = np.minimum(best, np.where(total > 0, (adjusted(sum(differing), total) + by_half) / 2, 1))
    return best
