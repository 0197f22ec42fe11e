import contextlib
import os
import struct
import warnings
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import iriskit
from iriskit.api.images import png_bytes, write_png

SAMPLES = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser() / "records"
needs_samples = pytest.mark.skipif(not SAMPLES.exists(), reason="no sample records at IRISKIT_DATA")
TINY = np.arange(24, dtype=np.uint8).reshape(4, 6)


def record_2005(eyes, code=2, depth=8, properties=5, polar=0):
    body = b"".join(struct.pack(">BHHBHHI", eye, 1, 1, 80, 0xFFFF, 0xFFFF, len(data)) + data for eye, data in eyes)
    header = struct.pack(">IHBHHHHHHBB16x", 45 + len(body), 0, len(eyes), 45, properties, 0, code, 6, 4, depth, polar)
    return b"IIR\x00010\x00" + header + body


def record_2011(data, code, depth=8):
    fields = struct.pack(">I14xBHBBBBHHB18xI", 52 + len(data), 0, 1, 2, 1, code, 5, 6, 4, depth, len(data))
    return b"IIR\x00020\x00" + struct.pack(">IHBB", 68 + len(data), 1, 0, 1) + fields + data


@pytest.mark.parametrize(
    "data",
    [
        record_2005([(2, TINY.tobytes())]),
        record_2005([(2, TINY[:, ::-1].tobytes())], properties=6),
        record_2005([(2, TINY[::-1].tobytes())], properties=9),
        record_2005([(2, (TINY * np.uint16(16)).astype(">u2").tobytes())], depth=12),
        record_2005([(2, (TINY * np.uint16(2)).astype(">u2").tobytes())], depth=9),
        record_2005([(2, (TINY * np.uint16(16)).repeat(3).astype(">u2").tobytes())], code=4, depth=36),
        record_2011(png_bytes(TINY * np.uint16(16)), 14, depth=12),
        record_2011(png_bytes(TINY * np.uint16(256)), 14, depth=12),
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
        (record_2011(b"\xff\x4f\xff\x51" + struct.pack(">4x8IHB", 2040, 2040, 0, 0, 8, 8, 0, 0, 4, 7), 10), "tiles"),
        (record_2011(png_bytes(TINY.T), 14), "says 6x4"),
        (record_2011(TINY.tobytes(), 2)[:-1], "truncated"),
        (record_2011(TINY.tobytes(), 2).replace(b"020", b"015"), "015, a draft"),
    ],
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(iriskit.ImageError if cause == "tiles" else iriskit.RecordError, match=cause):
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


def test_a_rewritten_record_keeps_its_eye_and_time(eye, tmp_path):
    time = datetime(2024, 3, 1, 1, 2, 3, 456000, timezone(timedelta(hours=2)))
    (path := tmp_path / "eye.bin").write_bytes(data := iriskit.write_record(eye(1).image, "right", captured_at=time))
    assert struct.unpack_from(">H5BH", data, 20) == (2024, 2, 29, 23, 2, 3, 456)
    again = iriskit.write_record(path)
    (image,) = iriskit.read_record(again).images
    assert (image.eye, image.captured_at, again[15]) == ("right", time, 1)
    later = datetime(2025, 1, 1, tzinfo=UTC)
    assert iriskit.read_record(iriskit.write_record(data, captured_at=later)).images[0].captured_at == later
    for contrary in ((data, "left"), ({"left": path},)):
        with pytest.raises(iriskit.RecordError, match="says that this is the right eye"):
            iriskit.write_record(*contrary)


def test_an_unknown_time_is_a_valid_constant(eye):
    data = iriskit.write_record(eye(1).image)
    assert struct.unpack_from(">H5BH", data, 20) == (1970, 1, 1, 0, 0, 0, 0)
    for stored in (data, data[:20] + b"\xff" * 9 + data[29:]):
        assert iriskit.read_record(stored).images[0].captured_at is None


@pytest.mark.parametrize(("options", "bits"), [({}, 1), ({"codec": "png"}, 1), ({"max_bytes": 4000}, 2)])
def test_the_compression_bits_tell_of_the_stored_image(eye, options, bits):
    assert iriskit.write_record(eye(1).image, **options)[16 + 5 + 24] == bits << 6 | 5
