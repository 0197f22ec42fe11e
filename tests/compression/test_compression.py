import contextlib
import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import iriskit
from iriskit.api.images import write_png
from iriskit.compression.codecs import CODECS
from iriskit.compression.iris import transform
from iriskit.datasets.captures import load_captures
from iriskit.evaluation.compression import evaluate_compression, ms_ssim
from iriskit.evaluation.compression_report import compression_report
from iriskit.formats.container import Container

GOLDEN = Path(__file__).parent.with_name("golden")
STORED = (GOLDEN / "compressed-v1-iris.irz").read_bytes()


@pytest.mark.parametrize("codec", CODECS)
def test_the_budget_is_a_ceiling_and_the_eye_survives(eye, template, codec):
    image = eye(1).image[100:400, 150:500]
    data = iriskit.compress(image, codec=codec, bpp=0.3 if codec != "iris" else 0.04)
    assert 0.8 < len(data) / (image.size * (0.3 if codec != "iris" else 0.04) / 8) <= 1
    assert iriskit.decompress(data).shape == image.shape
    assert iriskit.compare(data, template(1, 1)).match
    assert not iriskit.compare(data, template(2, 1)).match


@pytest.mark.parametrize("codec", CODECS)
def test_an_impossible_budget_names_one_that_works(eye, codec):
    with pytest.raises(iriskit.CodecError) as refusal:
        iriskit.compress(eye(1).image, 20, codec)
    least = int(re.search(r"than ([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))
    assert len(iriskit.compress(eye(1).image, least, codec)) <= least


def test_more_bytes_keep_more_of_the_pattern(eye, template):
    distances = [
        iriskit.compare(iriskit.compress(eye(1).image, size), template(1)).raw_distance for size in (250, 500, 2000)
    ]
    assert distances == sorted(distances, reverse=True)


@pytest.mark.parametrize(
    "options", [{"max_bytes": 0}, {"max_bytes": 900, "bpp": 1}, {"bpp": np.nan}, {"codec": "gif"}, {"weights": "."}]
)
def test_impossible_options_are_refused(eye, options):
    with pytest.raises(iriskit.CodecError):
        iriskit.compress(eye(1).image, **options)


def test_a_classical_segmenter_finds_the_iris_codec_s_eye(eye, template):
    assert iriskit.compare(iriskit.encode(iriskit.compress(eye(1).image), segmenter="hough"), template(1, 1)).match


def test_a_missing_library_stops_the_study(small_manifest, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(iriskit.CodecError, match="PyAV"):
        evaluate_compression(load_captures(small_manifest))


def test_the_iris_codec_needs_an_iris():
    with pytest.raises(iriskit.NoIrisError):
        iriskit.compress(np.zeros((480, 640), np.uint8))


@given(st.integers(0, 1000), st.integers(1, transform.ROWS))
def test_the_transform_is_orthonormal(seed, depth):
    pattern, depths = np.random.default_rng(seed).normal(size=transform.SHAPE), np.full(transform.SECTORS, depth)
    coefficients = transform.forward(pattern, depths)
    assert np.linalg.norm(coefficients) == pytest.approx(np.linalg.norm(pattern[:depth]))
    assert np.allclose(transform.inverse(coefficients, depths)[:depth], pattern[:depth])


@pytest.mark.parametrize("codec", ["iris", "hevc"])
def test_version_1_files_decode(codec):
    decoded, expected = (iriskit.read_image(GOLDEN / f"compressed-v1-{codec}{suffix}") for suffix in (".irz", ".png"))
    assert np.abs(decoded.astype(int) - expected).max() <= 1


@given(st.integers(0, len(STORED) - 1), st.integers(1, 255))
def test_any_damage_is_noticed(position, change):
    flipped = bytearray(STORED)
    flipped[position] ^= change
    for damaged in (flipped, STORED[:position]):
        with pytest.raises(iriskit.ImageError):
            iriskit.decompress(damaged)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": 1}, "written with model 0001"),
        ({"shape": (60_000, 60_000)}, "limit"),
        ({"shape": (0, 0)}, "0x0"),
        ({"payload": b"abc"}, "damaged"),
        ({"codec": CODECS["hevc"].number}, "HEVC"),
    ],
)
def test_lies_under_a_good_checksum_are_refused(change, cause):
    with pytest.raises(iriskit.CodecError, match=cause):
        iriskit.decompress(replace(Container.from_bytes(STORED), **change).to_bytes())


@settings(max_examples=200)
@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 255)), min_size=1, max_size=6))
def test_any_outline_draws_or_is_refused(changes):
    container = Container.from_bytes(STORED)
    payload = bytearray(container.payload)
    for position, value in changes:
        payload[position] = value
    with contextlib.suppress(iriskit.CodecError):
        assert iriskit.decompress(replace(container, payload=bytes(payload)).to_bytes()).shape == container.shape


def test_the_commands_round_trip_and_spare_their_inputs(command, tmp_path, eye):
    write_png(tmp_path / "eye.png", eye(1).image)
    (record,) = json.loads(command("compress", "eye.png", "--max-bytes", 500, "--json").stdout)
    assert record["bytes"] == (tmp_path / "compressed/eye.irz").stat().st_size <= 500
    assert command("decompress", "compressed", "-o", "back.png").returncode == 0
    assert command("compare", "back.png", "eye.png").returncode == 0
    assert "would replace the input" in command("decompress", "eye.png", "-o", ".").stderr


def test_the_study_counts_real_bytes_and_ranks_rates(small_manifest):
    study = evaluate_compression(load_captures(small_manifest)[2:6], ["jpeg2000", "iris"])
    rows = {(row["codec"], row["max_bytes"]): row for row in study.summary()["settings"]}
    low, high = rows["jpeg2000", 4915], rows["jpeg2000", 9830]
    assert 0.28 < low["bpp"] <= 0.3
    assert (low["psnr"] < high["psnr"], low["ms_ssim"] < high["ms_ssim"]) == (True, True)
    assert (rows["iris", 500]["eer"]["network"], high["eer"]["manual"]) == (0, 0)
    assert b"Rate curves" in compression_report(study)


def test_ms_ssim_agrees_with_what_torchmetrics_gives(eye):
    image = eye(1).image
    assert ms_ssim(image, cv2.blur(image, (9, 9))) == pytest.approx(0.9185, abs=0.005)
    assert ms_ssim(image, image // 32 * 32) == pytest.approx(0.8755, abs=0.005)
