import contextlib
import os
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import iriskit
from iriskit.images import png_bytes, write_png

SAMPLES = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser() / "records"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason="no sample records at IRISKIT_DATA")
TINY = np.arange(24, dtype=np.uint8).reshape(4, 6)


def record_2005(eyes, code=2, depth=8, properties=5, polar=0):
    body = b"".join(struct.pack(">BHHBHHI", eye, 1, 1, 80, 0xFFFF, 0xFFFF, len(data)) + data for eye, data in eyes)
    header = struct.pack(">IHBHHHHHHBB16x", 45 + len(body), 0, len(eyes), 45, properties, 0, code, 6, 4, depth, polar)
    return b"IIR\x00010\x00" + header + body


def record_2011(data, code):
    fields = struct.pack(">I14xBHBBBBHHB18xI", 52 + len(data), 0, 1, 2, 1, code, 5, 6, 4, 8, len(data))
    return b"IIR\x00020\x00" + struct.pack(">IHBB", 68 + len(data), 1, 0, 1) + fields + data


@pytest.mark.parametrize(
    "data",
    [
        record_2005([(2, TINY.tobytes())]),
        record_2005([(2, TINY[:, ::-1].tobytes())], properties=6),
        record_2005([(2, TINY[::-1].tobytes())], properties=9),
        record_2005([(2, (TINY.astype(">u2") * 1).astype(">u2").tobytes())], depth=12),
        record_2005([(2, TINY.repeat(3).tobytes())], code=4, depth=24),
        record_2011(TINY.tobytes(), 2),
        record_2011(png_bytes(TINY), 14),
    ],
)
def test_both_editions_read_as_images(data):
    assert np.array_equal(iriskit.read_image(data), TINY)
    assert iriskit.read_record(data).images[0].eye == "left"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (record_2005([(1, TINY.tobytes()), (2, TINY.tobytes())]), "two eyes"),
        (record_2005([(1, TINY.tobytes())], polar=1), "polar"),
        (record_2005([(1, b"x")], code=10), "JPEG-LS"),
        (record_2005([(1, b"short")]), "no raw image of 6x4"),
        (record_2011(png_bytes(TINY.T), 14), "says 6x4"),
        (record_2011(TINY.tobytes(), 2)[:-1], "truncated"),
        (record_2011(TINY.tobytes(), 2).replace(b"020", b"015"), "015, a draft"),
    ],
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(iriskit.RecordError, match=cause):
        iriskit.read_image(data)


@settings(max_examples=400)
@given(
    st.sampled_from(
        [record_2005([(2, TINY.tobytes())]), record_2011(png_bytes(TINY), 14), record_2011(TINY.tobytes(), 2)]
    ),
    st.lists(st.tuples(st.integers(4, 82), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_altered_headers_give_a_clear_error_or_the_stored_pixels(data, changes):
    altered = bytearray(data)
    for position, value in changes:
        altered[position % 59] = value  # within the shorter edition's headers
    with contextlib.suppress(iriskit.IrisError), warnings.catch_warnings(action="ignore"):
        assert sorted(iriskit.read_image(altered).ravel()) == list(range(24))


@pytest.mark.parametrize("kind", ["uncropped", "vga", "cropped", "masked"])
@pytest.mark.parametrize("codec", ["png", "jpeg2000"])
def test_written_records_match_their_eye(template, kind, codec):
    source = iriskit.render_eye(1, size=(500, 400)).image
    data = iriskit.write_record(source, "right", kind=kind, codec=codec)
    (image,) = iriskit.read_record(data).images
    assert (image.eye, image.kind, image.format) == ("right", kind, codec)
    assert image.quality == pytest.approx(iriskit.assess(source).score, abs=5)
    assert iriskit.compare(data, template(1, 1)).match
    if kind == "uncropped":
        assert np.array_equal(image.pixels, source)
    else:
        assert image.size[0] / image.size[1] == pytest.approx(4 / 3, abs=0.02)
    if kind == "masked":
        assert set(np.bincount(image.pixels.ravel()).argsort()[-2:]) == {128, 200}


def test_written_fields_stand_where_the_standard_puts_them(eye):
    data, radius = iriskit.write_record(eye(1).image, "left", codec="png"), eye(1).iris.radius
    assert struct.unpack_from(">8sIHBBI", data) == (b"IIR\x00020\x00", len(data), 1, 0, 1, len(data) - 16)
    eye_code, kind, code, _, width, _, depth = struct.unpack_from(">BBBBHHB", data, 16 + 5 + 21)
    assert (eye_code, kind, code, depth, data[73:77]) == (2, 3, 14, 8, b"\x89PNG")
    assert (width, *struct.unpack_from(">H", data, 16 + 5 + 44)) == pytest.approx((3.2 * radius, 2 * radius), rel=0.03)


@pytest.mark.parametrize("budget", [900, 2000, 8000])
def test_the_budget_is_a_ceiling_for_both_eyes(eye, budget):
    data = iriskit.write_record({"left": eye(1).image, "right": eye(2).image}, kind="masked", max_bytes=budget)
    assert 0.85 * budget < len(data) <= budget
    assert [image.eye for image in iriskit.read_record(data).images] == ["left", "right"]


@pytest.mark.parametrize("codec", ["png", "jpeg2000"])
def test_an_impossible_budget_names_one_that_works(eye, codec):
    with pytest.raises(iriskit.RecordError, match="smaller than") as refusal:
        iriskit.write_record(eye(1).image, codec=codec, max_bytes=16)
    least = int(str(refusal.value).split("than ")[1].split()[0].replace(",", ""))
    assert len(iriskit.write_record(eye(1).image, codec=codec, max_bytes=least)) == least


@needs_samples
def test_nist_s_record_is_read_despite_its_length_field():
    with pytest.warns(iriskit.IrisWarning, match="length"):
        (image,) = iriskit.read_record(SAMPLES / "iris01.iso2011").images
    assert (image.eye, image.pixels.shape) == ("left", image.size[::-1])


@needs_samples
def test_mosip_s_eyes_are_encoded():
    templates = [iriskit.encode(path) for path in sorted(SAMPLES.glob("*.iso"))]
    assert [template.mask.mean() > 0.2 for template in templates] == [True] * 3


@needs_samples
@pytest.mark.parametrize("name", ["IREX-Sample.raw", "Sample-2Eyes.raw"])
def test_drafts_are_refused_by_name(name):
    with pytest.raises(iriskit.RecordError, match=r"version 01[35], a draft"):
        iriskit.read_image(SAMPLES / name)


def test_the_command_writes_records(command, tmp_path, eye):
    write_png(tmp_path / "eye.png", eye(1).image)
    assert command("record", "eye.png", "--eye", "R", "--kind", "masked", "--max-bytes", 3000).returncode == 0
    (image,) = iriskit.read_record(path := tmp_path / "records/eye.iso").images
    assert (image.eye, image.kind, path.stat().st_size <= 3000) == ("right", "masked", True)
