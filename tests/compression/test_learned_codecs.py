"""The published codecs, with their shipped weights."""

import contextlib
import hashlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iriskit
from iriskit.compression import cpdic
from iriskit.compression.budget import best_that_fits
from iriskit.compression.weights import padded, to_unit, weights_of
from iriskit.evaluation.compression import psnr
from iriskit.formats.container import Container

GOLDEN = Path(__file__).parent.with_name("golden")
STORED = {
    codec: Container.from_bytes((GOLDEN / f"compressed-v1-{codec}.irz").read_bytes()) for codec in ("dsslic", "cpdic")
}
CPDIC_SYMBOLS = "34a0a89c9cea852e"
_ELSEWHERE = """
import os, sys
threads, level, golden = sys.argv[1:]
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = threads
import onnxruntime, iriskit, test_learned_codecs as tests
session = onnxruntime.InferenceSession
def configured(model, options, **more):
    options.intra_op_num_threads = int(threads)
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    return session(model, options, **more)
onnxruntime.InferenceSession = configured
for codec in ("iris", "dsslic", "cpdic"):
    decoded, expected = (iriskit.read_image(f"{golden}/compressed-v1-{codec}.{kind}") for kind in ("irz", "png"))
    print(abs(decoded.astype(int) - expected).max())
print(tests.symbols_hash())
"""


def symbols_hash():
    symbols = cpdic.decode_symbols(STORED["cpdic"], weights_of("cpdic", STORED["cpdic"], None))
    return hashlib.sha256(symbols.astype(np.uint8).tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("threads", "level"), [("1", "ORT_DISABLE_ALL"), ("3", "ORT_ENABLE_BASIC"), ("4", "ORT_ENABLE_ALL")]
)
def test_golden_files_decode_under_other_settings(threads, level):
    line = [sys.executable, "-c", _ELSEWHERE, threads, level, GOLDEN]
    *differences, symbols = subprocess.check_output(line, cwd=Path(__file__).parent, text=True).split()
    assert (max(map(int, differences)) <= 1, symbols) == (True, CPDIC_SYMBOLS)


@pytest.mark.parametrize("shape", [(301, 403), (9, 5)])
def test_dsslic_s_residual_improves_on_its_preview_at_any_size(eye, shape):
    image = eye(1).image[100:, 120:][: shape[0], : shape[1]]
    data = iriskit.compress(image, 5000, "dsslic")
    whole, preview = (iriskit.decompress(data, preview=flag) for flag in (False, True))
    assert len(data) <= 5000
    assert psnr(image, whole) > max(psnr(image, preview) + 3, 33)


@pytest.mark.parametrize("shape", [(64, 80), (5, 9)])
def test_cpdic_decodes_the_symbols_that_it_coded(eye, shape):
    image = eye(1).image[200:, 280:][: shape[0], : shape[1]].copy()
    image[-4:, -4:] = 255  # far from any prediction, so it needs escapes
    container = Container.from_bytes(iriskit.compress(image, 5000, "cpdic"))
    packed = weights_of("cpdic", container, None)
    latents = packed.network("analysis")(padded(to_unit(image), cpdic.STRIDE))[0] * cpdic._GAINS[container.payload[0]]
    assert np.array_equal(cpdic.decode_symbols(container, packed), np.rint(latents).clip(-cpdic.LARGEST, cpdic.LARGEST))


def test_cpdic_fills_a_larger_budget_with_a_better_picture_and_refuses_a_tiny_one(eye):
    image = eye(1).image[120:360, 200:440]
    files = [iriskit.compress(image, budget, "cpdic") for budget in (1200, 2000, 4000)]
    assert [len(data) for data in files] == pytest.approx([1200, 2000, 4000], rel=0.02)
    assert 28 < (fidelity := [psnr(image, iriskit.decompress(data)) for data in files])[0] < fidelity[1] < fidelity[2]
    with pytest.raises(iriskit.CodecError, match="cannot make this image smaller"):
        iriskit.compress(image, 200, "cpdic")


@given(st.integers(1, 12_000), st.sampled_from([None, 3, 20, 500]))
def test_aiming_well_or_badly_finds_the_largest_file_that_fits(budget, aim):
    sizes = [round(10_000 / 2 ** (setting / 20)) for setting in range(100)]
    found = best_that_fits(lambda setting: bytes(sizes[setting]), range(100), budget, aim)
    assert len(found) == max((size for size in sizes if size <= budget), default=sizes[-1])


@pytest.mark.parametrize("codec", STORED)
@pytest.mark.parametrize(
    "change", [{"model": 7}, {"shape": (40, 48)}, {"shape": (7000, 7000)}, {"payload": b"12345678"}]
)
def test_lies_are_refused(codec, change):
    with pytest.raises(iriskit.CodecError):
        iriskit.decompress(replace(STORED[codec], **change).to_bytes())


@given(st.sampled_from(list(STORED.values())), st.integers(0, 400), st.integers(1, 255))
def test_any_payload_decodes_or_is_refused(container, position, change):
    payload = bytearray(container.payload)
    payload[position] ^= change
    with contextlib.suppress(iriskit.CodecError):
        assert iriskit.decompress(replace(container, payload=bytes(payload)).to_bytes()).shape == container.shape
