"""What identity systems put around an eye. The files are built here from the layouts, around rendered eyes."""

import base64
import contextlib
import os
import tracemalloc
import warnings
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import lxml.etree
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iriskit
from iriskit.api.images import png_bytes

WRAPPED = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser() / "wrapped"
CODES = {"right": 1, "left": 2}


@cache
def picture(side):
    return iriskit.render_eye(CODES[side], size=(240, 200), radius=60).image


@cache
def record(side):
    return iriskit.write_record(picture(side), side, kind="uncropped", codec="png")


def tlv(tag, *parts):
    content = b"".join(parts)
    return bytes.fromhex(tag) + b"\x83" + len(content).to_bytes(3) + content


def iris_block(*sides):
    def representation(side):
        time = tlv("a7", tlv("80", b"\x07\xe3"), tlv("81", b"\x09"), tlv("82", b"\x12"))
        numbers = (
            tlv("80", bytes([CODES[side]])),
            tlv("a1", tlv("80", b"\1")),
            tlv("82", b"\x08"),
            tlv("a3", tlv("80", b"\2")),
        )
        upside_down = tlv("84", b"\1"), tlv("85", b"\2")
        return tlv("30", *numbers, *upside_down, time, tlv("88", png_bytes(picture(side)[::-1])))

    return tlv("66", tlv("a0", tlv("80", b"\3"), tlv("81", b"\x07\xe3")), tlv("a1", *map(representation, sides)))


def data_group(*blocks):
    templates = (tlv("7f60", tlv("a1", tlv("82", bytes([CODES[side]]))), block) for side, block in blocks)
    return tlv("76", tlv("7f61", tlv("02", b"\2"), *templates)) + bytes(7)


def ansi_nist():
    def tagged(kind, fields, data=b""):
        rest = b"".join(b"\x1d%d.%03d:%s" % (kind, number, value) for number, value in fields.items())
        rest += (b"\x1d%d.999:" % kind + data if data else b"") + b"\x1c"
        return b"%d.001:%08d" % (kind, len(b"%d.001:" % kind) + 8 + len(rest)) + rest

    size, finger = {6: b"240", 7: b"200", 12: b"8"}, (30).to_bytes(4) + b"\x1c\x1d17.999:".ljust(26)
    records = [
        tagged(1, {3: b"1\x1f5\x1e4\x1f1\x1e10\x1f2\x1e17\x1f3\x1e17\x1f4\x1e17\x1f5"}),
        finger,
        tagged(10, {3: b"FACE"}, png_bytes(picture("left"))),
        tagged(17, {3: b"1", **size, 11: b"NONE"}, picture("right").tobytes()),
        tagged(17, {3: b"2", **size, 11: b"PNG"}, png_bytes(picture("left"))),
        tagged(17, {3: b"2", 28: b"MA"}),
    ]
    return b"".join(records)


def cbeff():
    finger = b"<BIR><BDBInfo><Type>Finger</Type><Subtype>Left Thumb</Subtype></BDBInfo><BDB>RklS</BDB></BIR></BIR>"
    return iriskit.write_cbeff([record("right"), record("left")]).removesuffix(b"</BIR>") + finger


WRAPPERS = {
    "39794-6": lambda: iris_block("right", "left"),
    "dg4": lambda: data_group(
        ("right", tlv("5f2e", record("right"))), ("left", tlv("7f2e", tlv("a1", iris_block("left"))))
    ),
    "cbeff": cbeff,
    "cbeff in UTF-16": lambda: cbeff().decode().replace("UTF-8", "UTF-16").encode("utf-16"),
    "ansi-nist": ansi_nist,
}
ARMOURS = {
    "bare": bytes,
    "base64": base64.b64encode,
    "in lines": lambda data: b"\xef\xbb\xbf" + base64.encodebytes(data).replace(b"\n", b"\r\n"),
    "url-safe": lambda data: base64.urlsafe_b64encode(data).rstrip(b"="),
    "data URL": lambda data: b"data:application/octet-stream;base64," + base64.b64encode(data),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_each_wrapper_gives_both_eyes_under_any_armour(wrapper):
    for armour in ARMOURS.values():
        eyes = iriskit.read_eyes(data := armour(WRAPPERS[wrapper]()))
        assert [image.eye for image in eyes] == ["left", "right"]
        assert all(np.array_equal(image.pixels, picture(image.eye)) for image in eyes)
        assert len(iriskit.read_record(data).images) == 2
    with pytest.raises(iriskit.RecordError, match="two eyes"):
        iriskit.read_image(data)


def test_images_come_as_text_or_as_a_bare_frame(eye):
    image = eye(1).image.copy()
    image[0, :2] = list(b"BM")
    for armour in ARMOURS.values():
        assert all(
            np.array_equal(iriskit.read_image(armour(data)), image) for data in (png_bytes(image), image.tobytes())
        )
    assert np.array_equal(iriskit.read_image(base64.b64encode(eye(1).image.tobytes())), eye(1).image)
    assert iriskit.read_eyes(ARMOURS["data URL"](record("left")).decode())[0].eye == "left"
    assert iriskit.read_eyes(iris_block("left"))[0].captured_at == datetime(2019, 9, 18, tzinfo=UTC)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), "HEIC"),
        (base64.b64encode(b"GIF89a" + bytes(99)), "GIF"),
        (b"%PDF-1.7 ...", "PDF"),
        (b"<html></html>", "not CBEFF"),
        (b"<BIR><BIR><BDBInfo><Type>Face</Type></BDBInfo></BIR></BIR>", "no iris"),
        (b'<!DOCTYPE BIR [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><BIR>&b;</BIR>', "entities"),
        (b"<BIR>" * 500_000, "too deeply"),
        (b"<BIR>" + b"<a/>" * 500_000, "too many"),
        (b"\x66\x84\x7f\xff\xff\xff\xa0\0", "damaged"),
        (b"\x66\x80" + b"\xa0\x80" * 500_000, "damaged"),
        (tlv("76", tlv("7f61", b"\2\0" * 500_000)), "too many"),
        (b"1.001:9999999999\x1d1.003:1", "damaged"),
        (b"1.001:1000020\x1d1.003:" + b"\x1e" * 999_999 + b"\x1c", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named_in_little_memory(data, words):
    tracemalloc.start()
    with pytest.raises(iriskit.ImageError, match=words):
        iriskit.read_image(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000


def test_a_wrapper_that_contradicts_its_record_is_refused():
    for data in (data_group(("left", tlv("5f2e", record("right")))), cbeff().replace(b">Right<", b">Left<")):
        with pytest.raises(iriskit.RecordError, match="says right"):
            iriskit.read_eyes(data)


@given(
    st.sampled_from(list(WRAPPERS)),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4),
    st.integers(1, 10**5),
)
def test_a_damaged_wrapper_reads_or_is_an_image_error(wrapper, changes, length):
    data = bytearray(WRAPPERS[wrapper]())
    for place, value in changes:
        data[place] = value
    for damaged in (data, data[:length]):
        with contextlib.suppress(iriskit.ImageError), warnings.catch_warnings(action="ignore"):
            assert all(image.pixels.ndim == 2 for image in iriskit.read_record(damaged).images)


@pytest.mark.skipif(not WRAPPED.is_dir(), reason="needs the research data")
def test_other_programs_files_read_and_ours_fits_the_schema():
    sides = {"Datagroup4.bin": 2, "cbeff-sample.xml": 2, "sample-39794-6-ed-1-v1.der": 1}
    for path in (*map(WRAPPED.joinpath, sides), *WRAPPED.glob("*.an2")):
        assert len({image.eye for image in iriskit.read_eyes(path)} - {None}) == sides.get(path.name, 1), path
    with pytest.raises(iriskit.RecordError, match="damaged"):
        iriskit.read_eyes(WRAPPED / "createCbeff.xml")
    dated = iriskit.write_record(picture("left"), captured_at=datetime.now(UTC))
    schema = lxml.etree.XMLSchema(file=str(WRAPPED / "cbeff.xsd"))
    schema.assertValid(lxml.etree.fromstring(iriskit.write_cbeff([record("right"), dated])))
