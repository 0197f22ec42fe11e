import base64
import io
import json
import struct
import traceback
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import iriskit
from iriskit.formats.raster import decode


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


def ten_bit(samples):
    return samples.astype(np.uint16) << 2


def tiff(samples, **options):
    tifffile.imwrite(buffer := io.BytesIO(), samples, **options)
    return buffer.getvalue()


def planar(samples, **options):
    return tiff(samples.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", **options)


def ppm(samples, white):
    return b"P6 %d %d %d\n" % (*samples.shape[1::-1], white) + samples.astype(">u2").tobytes()


DEEP_COLOUR = {
    "PNG": imagecodecs.png_encode,
    "PPM": lambda c: ppm(c, 65535),
    "JP2": lambda c: imagecodecs.jpeg2k_encode(c, level=0),
    "J2K": lambda c: imagecodecs.jpeg2k_encode(c, level=0, codecformat="j2k"),
    "TIFF": lambda c: tiff(c, photometric="rgb"),
    "planar TIFF": planar,
    "planar, tiled BigTIFF": lambda c: planar(c, tile=(16, 16), bigtiff=True),
    "planar, big-endian TIFF": lambda c: planar(c, byteorder=">"),
    "planar LZW TIFF": lambda c: planar(c, compression="lzw"),
}


@pytest.mark.parametrize("form", DEEP_COLOUR)
def test_deep_colour_keeps_every_channel_whole(eye, form):
    grey = eye(1).image[200:280, 250:350]
    data = DEEP_COLOUR[form](ten_bit(colour(grey)))
    assert np.array_equal(decode(data), ten_bit(colour(grey)))
    assert np.array_equal(iriskit.read_image(data), grey)
    with pytest.raises(iriskit.ImageError, match="truncated"):
        iriskit.read_image(data[: len(data) // 2])


FORMS = {
    "PPM that says 10 bits": lambda g: ppm(ten_bit(colour(g)), 1023),
    "JP2 that says 10 bits": lambda g: imagecodecs.jpeg2k_encode(ten_bit(colour(g)), level=0, bitspersample=10),
    "deep PNG with alpha": lambda g: imagecodecs.png_encode(ten_bit(np.dstack([g, g // 2]))),
    "deep TIFF with alpha": lambda g: tiff(ten_bit(np.dstack([g, g // 2])), photometric="minisblack", extrasamples=[2]),
    "float colour TIFF": lambda g: tiff(colour(g) / np.float32(255), photometric="rgb"),
    "8-bit negative": lambda g: tiff(~g, photometric="miniswhite"),
    "16-bit negative": lambda g: tiff(~(g * np.uint16(257)), photometric="miniswhite"),
    "big-endian negative": lambda g: tiff(~(g * np.uint16(257)), photometric="miniswhite", byteorder=">"),
    "negative of 10 bits in 16": lambda g: tiff(~ten_bit(g), photometric="miniswhite", compression="zlib"),
    "negative within 10 bits": lambda g: tiff(1023 - ten_bit(g), photometric="miniswhite"),
    "float negative": lambda g: tiff(1 - g / np.float32(255), photometric="miniswhite"),
    "negative in Pillow": lambda g: Image.open(io.BytesIO(tiff(~ten_bit(g), photometric="miniswhite"))),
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


@pytest.mark.parametrize("place", [np.s_[5, 5], np.s_[::97, ::83], np.s_[0], np.s_[:, 77], np.s_[9:14, 9:14]])
@pytest.mark.parametrize(
    ("scale", "stuck"), [(np.uint16(4), 65535), (np.int16(16), -32768), (1 / 255, 65535), (1.0, 1e9), (1 / 255, -9999)]
)
def test_stuck_pixels_change_only_themselves(eye, place, scale, stuck):
    frame = eye(1).image * scale
    frame[place] = stuck
    assert np.array_equal(iriskit.read_image(frame)[frame != stuck], eye(1).image[frame != stuck])


def test_a_highlight_is_not_taken_for_stuck_pixels(eye):
    dark = eye(1).image // 5
    dark[200:206, 300:306] = 255
    assert np.array_equal(iriskit.read_image(ten_bit(dark)), dark)


def test_data_centred_on_zero_is_stretched_despite_a_stuck_pixel(eye):
    grey = eye(1).image.copy()
    grey[0, :3] = 0, 255, 255
    centred = grey / 127.5 - 1
    centred[0, 2] = 65535
    assert np.array_equal(iriskit.read_image(centred), grey)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_are_turned_as_others_are(eye, orientation):
    samples, turn = colour(eye(1).image[200:280, 250:350]), {"extratags": [(274, "H", 1, orientation)]}
    exif = Image.Exif()
    exif[274] = orientation
    expected = iriskit.read_image(saved(Image.fromarray(samples), "PNG", exif=exif))
    for data in (planar(ten_bit(samples), **turn), tiff(ten_bit(samples), photometric="rgb", **turn)):
        assert np.array_equal(iriskit.read_image(data), expected)


def finely_cut(boxed, tile=2040, precincts=None):
    """A few hundred bytes that claim 2040x2040 pixels."""
    data = bytearray(saved(Image.new("RGBA", (64, 64)), "JPEG2000", no_jp2=not boxed, precinct_size=(32, 32)))
    start = data.index(b"\xff\x4f\xff\x51")
    struct.pack_into(">6I", data, start + 8, 2040, 2040, 0, 0, tile, tile)
    if precincts:
        style = data.index(b"\xff\x52", start)
        data[style + 14 + data[style + 9]] = precincts
    return bytes(data)


@pytest.mark.parametrize("boxed", [False, True])
def test_finely_cut_jpeg_2000_is_refused_from_its_header(boxed):
    with pytest.raises(iriskit.ImageError, match="65,025 tiles"):
        iriskit.read_image(finely_cut(boxed, tile=8))
    with pytest.raises(iriskit.ImageError, match="code blocks"):
        iriskit.read_image(finely_cut(boxed, precincts=0x11))


@pytest.mark.parametrize(("image", "tile", "cause"), [(32, 32768, "far larger"), (7000, 1, "tiles or strips")])
def test_outlandish_tiff_tiles_are_refused_from_the_header(image, tile, cause):
    file = io.BytesIO(tiff(np.zeros((32, 32), np.uint8), tile=(16, 16), compression="zlib"))
    with tifffile.TiffFile(file) as opened:
        for name, value in {"ImageWidth": image, "ImageLength": image, "TileWidth": tile, "TileLength": tile}.items():
            opened.pages.first.tags[name].overwrite(value)
    with pytest.raises(iriskit.ImageError, match=cause):
        iriskit.read_image(file.getvalue())


def test_ordinary_tiles_are_read(eye):
    grey = eye(1).image
    for data in (saved(Image.fromarray(grey), "JPEG2000", tile_size=(32, 32)), tiff(grey, tile=(1024, 1024))):
        assert np.array_equal(iriskit.read_image(data), grey)


@pytest.mark.parametrize("size", [120, 3000])
@pytest.mark.parametrize("wrap", [str, "data:image/png;base64,{}".format, lambda text: json.dumps({"image": text})])
@pytest.mark.parametrize("use", ["read_image", "read_record", "write_record", "decompress", "assess", "compare"])
def test_data_given_as_a_path_stays_out_of_errors(size, wrap, use):
    text = base64.b64encode(np.random.default_rng(0).bytes(size)).decode()
    with pytest.raises(iriskit.IrisError, match=r"text of .* characters") as refusal:
        getattr(iriskit, use)(*[wrap(text)] * (2 if use == "compare" else 1))
    assert text[:12] not in "".join(traceback.format_exception(refusal.value))


def test_a_long_path_is_still_named(tmp_path):
    (path := tmp_path / ("a" * 200)).write_text("hello")
    with pytest.raises(iriskit.ImageError, match="a" * 200):
        iriskit.read_image(path)
