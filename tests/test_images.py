import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

import iriskit


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def colour(grey):
    return np.dstack([grey, grey // 3, 255 - grey])


@pytest.mark.parametrize("kind", ["BMP", "PNG", "TIFF", "PPM", "JPEG2000", "WEBP"])
@pytest.mark.parametrize("as_colour", [False, True])
def test_lossless_files_give_the_same_pixels(eye, kind, as_colour):
    grey = eye(1).image
    data = saved(Image.fromarray(colour(grey) if as_colour else grey), kind, lossless=True)
    assert np.array_equal(iriskit.read_image(data), grey)


FORMS = {
    "16-bit": lambda g: saved(Image.fromarray(g.astype(np.uint16) * 257), "PNG"),
    "12-bit": lambda g: saved(Image.fromarray(g.astype(np.uint16) << 4), "TIFF"),
    "10-bit": lambda g: saved(Image.fromarray(g.astype(np.uint16) << 2), "PPM"),
    "10-bit colour PNG": lambda g: cv2.imencode(".png", colour(g)[..., ::-1].astype(np.uint16) << 2)[1].tobytes(),
    "12-bit colour TIFF": lambda g: cv2.imencode(".tif", colour(g)[..., ::-1].astype(np.uint16) << 4)[1].tobytes(),
    "palette": lambda g: saved(Image.fromarray(g).convert("P"), "PNG"),
    "alpha": lambda g: saved(Image.fromarray(colour(g)).convert("RGBA"), "PNG"),
    "float file": lambda g: saved(Image.fromarray(g / np.float32(255)), "TIFF"),
    "unit floats": lambda g: g / 255,
    "level floats": lambda g: g.astype(np.float32),
    "integers": lambda g: g.astype(np.int64),
    "one channel": lambda g: g[..., None],
    "column-major": np.asfortranarray,
    "Pillow": Image.fromarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_other_depths_and_types_give_the_same_pixels(eye, form):
    assert np.array_equal(iriskit.read_image(FORMS[form](eye(1).image)), eye(1).image)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(eye, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = saved(Image.fromarray(np.rot90(eye(1).image)), kind, exif=exif)
    assert np.abs(iriskit.read_image(data).astype(int) - eye(1).image).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "PPM", "JPEG2000", "WEBP"])
def test_truncated_files_are_refused_by_name(eye, tmp_path, kind):
    data = saved(Image.fromarray(eye(1).image), kind)
    (tmp_path / "cut").write_bytes(data[: len(data) // 2])
    with pytest.raises(iriskit.ImageError, match=r"cut: .*truncated"):
        iriskit.read_image(tmp_path / "cut")


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"hello", "not a BMP")])
def test_bad_files_name_their_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "eye.png").write_bytes(content)
    with pytest.raises(iriskit.ImageError, match=f"eye.png: .*{cause}"):
        iriskit.read_image(tmp_path / "eye.png")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8000, 11_000, 60_000])
def test_the_pixel_limit_is_read_from_the_header(side):
    data = bytearray(saved(Image.new("L", (4, 4)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(iriskit.ImageError, match="limit of 50,000,000 pixels"):
        iriskit.read_image(data)


@pytest.mark.parametrize("value", [np.zeros((0, 4)), np.zeros(9), np.zeros((3, 99, 99)), np.full((9, 9), np.nan), None])
def test_impossible_arrays_are_refused(value):
    with pytest.raises(iriskit.ImageError):
        iriskit.read_image(value)
