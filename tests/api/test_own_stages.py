"""A user's own function or network as a stage."""

import json
import pickle
import sys
from functools import partial
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import iriskit
from iriskit.core.impostors import ImpostorModel
from iriskit.encoding.own import sample_strips

MODULE = """
import numpy as np

STEP = 6

def encode(strip):
    small = strip.resized((8, 256))
    return small.pixels > np.roll(small.pixels, STEP // 2, axis=1), small.usable > 0.9

def segment(pixels):
    import iriskit
    return iriskit.segment(pixels).usable
"""
CALIBRATION = ImpostorModel(0.5, 0.025, 5000)


def slopes(strip, columns=256, step=4):
    small = strip.resized((8, columns))
    return small.pixels > np.roll(small.pixels, max(columns * step // 360, 1), axis=1), small.usable > 0.9


@pytest.fixture(scope="module")
def strip(eye):
    strips = {capture: iriskit.unwrap(eye(*capture).image) for capture in ((1, 0), (1, 1), (2, 0))}
    return lambda identity, capture=0: strips[identity, capture]


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(text=MODULE):
        sys.modules.pop("mine", None)
        (tmp_path / "mine.py").write_text(text)

    write()
    yield write
    sys.modules.pop("mine", None)


def test_the_strip_is_what_an_encoder_gets(strip, template):
    assert iriskit.load_encoder()(strip(1)) == template(1)


@pytest.mark.parametrize("form", [lambda m: m, lambda m: m * np.uint8(255), lambda m: m * 0.9, Image.fromarray])
def test_a_function_segments(eye, form):
    def segmenter(pixels):
        pixels[:] = 0
        return form(mask)

    image = eye(1).image.copy()
    mask = iriskit.segment(image).iris
    expected = iriskit.unwrap(image, iriskit.segmentation_from_mask(mask))
    assert np.array_equal(iriskit.unwrap(image, segmenter).pixels, expected.pixels)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda pixels: None, "NoneType"),
        (lambda pixels: pixels[::2] > 0, "shape"),
        (lambda pixels: pixels % 4, "no mask"),
        (lambda pixels: 1 / 0, r"ZeroDivisionError.*test_own_stages.py, line"),
    ],
)
def test_a_bad_segmenter_is_told_why(eye, function, message):
    with pytest.raises(iriskit.ModelError, match=message):
        iriskit.segment(eye(1).image, function)


@pytest.mark.parametrize("columns", [96, 200, 256, 360, 500])
def test_any_number_of_columns_matches_and_measures_rotation(strip, columns):
    encoder = iriskit.load_encoder(partial(slopes, columns=columns)).with_impostors(CALIBRATION)
    first = strip(1)
    turned = iriskit.Strip(np.roll(first.pixels, 16, 1), np.roll(first.usable, 16, 1), first.width)
    assert iriskit.compare(encoder(first), encoder(turned)).rotation == pytest.approx(11.25, abs=1)
    genuine, impostor = iriskit.distances(encoder(first), [encoder(strip(1, 1)), encoder(strip(2))])[0]
    assert genuine < impostor - 0.1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s: s.pixels > 0, r"return \(bits, mask\)"),
        (lambda s: (s.pixels, s.usable), "threshold"),
        (lambda s: (s.pixels > 0, s.usable[1:]), "shape"),
        (lambda s: (np.ones((16, 256, 2), bool),) * 2, "last axis"),
        (lambda s: (np.ones((128, 512), bool),) * 2, "65,535"),
    ],
)
def test_a_bad_encoder_is_told_why(function, message):
    with pytest.raises(iriskit.ModelError, match=message):
        iriskit.load_encoder(function)


def test_an_uncalibrated_encoder_decides_nothing(eye, strip, tmp_path, gallery):
    encoder = iriskit.load_encoder(slopes)
    stored = iriskit.Template.from_bytes(encoder(strip(1)).to_bytes())
    for decide in (
        lambda: iriskit.compare(eye(1).image, stored, encoder=slopes),
        lambda: iriskit.compare(stored, stored),
        lambda: iriskit.fuse([stored, stored]),
        lambda: iriskit.Gallery(tmp_path / "new.db", encoder=slopes),
        lambda: gallery.upgrade(slopes),
    ):
        with pytest.raises(iriskit.ModelError, match="not calibrated"):
            decide()


def test_identity_follows_the_code_and_its_settings():
    def rare_case(strip):
        return slopes(strip, step=9 if strip.width < 20 else 4)

    functions = slopes, rare_case, partial(slopes, step=8), partial(slopes, step=12)
    identities = [iriskit.load_encoder(function).scheme.identity for function in functions]
    assert len(set(identities)) == 4
    assert iriskit.load_encoder(slopes).scheme.identity == identities[0]


def test_the_sample_strips_never_change():
    assert [int(strip.pixels.astype(int).sum()) for strip in sample_strips()] == [4047775, 1664490]


def test_a_gallery_of_a_function_needs_it_again(location, eye, strip):
    encoder = iriskit.load_encoder(slopes).with_impostors(CALIBRATION)
    assert pickle.loads(pickle.dumps(encoder))(strip(1)) == encoder(strip(1))  # as it goes to a cluster
    with iriskit.Gallery(location, encoder=encoder) as gallery:
        gallery.enroll("ann", eye(1).image)
    with iriskit.Gallery(location) as gallery:
        assert gallery.verify("ann", encoder(strip(1, 1)))
        for needs_it in (
            lambda: gallery.verify("ann", eye(1).image),
            lambda: gallery.upgrade("gabor", allow_loss=True),
        ):
            with pytest.raises(iriskit.ModelError, match="give it too"):
                needs_it()
    with pytest.raises(iriskit.ModelError, match="not the one"):
        iriskit.Gallery(location, encoder=partial(slopes, step=8))
    with iriskit.Gallery(location, encoder=slopes) as gallery:
        assert [found.subject for found in gallery.identify(eye(1, 1).image)] == ["ann"]
        assert gallery.upgrade("gabor") == []


def test_the_command_calibrates_a_function_and_uses_it_again(verb, own_module, manifest, tmp_path):
    images = sorted(manifest.parent / line.split(",")[0] for line in manifest.read_text().splitlines()[1:])
    verb("calibrate", manifest, "--encoder", "mine:encode", "--segmenter", "masks", "--out", "mine.json")
    own = "--encoder", "mine:encode@mine.json", "--segmenter", "mine:segment"
    assert [verb("compare", images[0], other, *own).exit_code for other in (images[1], images[-1])] == [0, 1]

    own_module()
    with pytest.raises(iriskit.ModelError, match="give it too"):
        verb("compare", *images[:2], "--encoder", "mine.json")
    with pytest.raises(iriskit.ModelError, match="no such encoder"):
        iriskit.load_encoder("mine:encode")  # text that a program passes on is never imported
    assert "mine" not in sys.modules

    own_module(MODULE.replace("STEP = 6", "STEP = 10"))
    with pytest.raises(iriskit.ModelError, match="calibrate it again"):
        verb("compare", *images[:2], *own)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent:encode", MODULE, "no module absent"),
        ("mine:absent", MODULE, "has no absent"),
        ("mine.py:STEP", MODULE, "not a function"),
        ("mine:encode", "import absent", r"importing it failed.*mine.py, line 1"),
    ],
)
def test_a_wrong_name_is_told_why(verb, own_module, name, text, message):
    own_module(text)
    with pytest.raises(iriskit.ModelError, match=message):
        verb("encode", "eye.png", "--encoder", name)


@pytest.mark.parametrize("channels", [1, 2])
def test_an_onnx_encoder(tmp_path, strip, channels):
    onnx = pytest.importorskip("onnx")
    from onnx import helper, numpy_helper

    weights = np.zeros((channels, channels, 1, 3), np.float32)
    weights[0, 0, 0], weights[1:, 1:] = (1, 0, -1), 1
    graph = helper.make_graph(
        [helper.make_node("Conv", ["strip", "weights"], ["code"], pads=[0, 1, 0, 1])],
        "slopes",
        [helper.make_tensor_value_info("strip", onnx.TensorProto.FLOAT, ["N", channels, 8, 180])],
        [helper.make_tensor_value_info("code", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "e.onnx")
    bare = iriskit.load_encoder(tmp_path / "e.onnx")
    encoder = iriskit.Encoder.from_bytes(bare.with_impostors(CALIBRATION).to_bytes())
    assert not bare.calibrated
    assert encoder(strip(1)).packed == bare(strip(1)).packed
    assert [iriskit.compare(encoder(strip(1)), encoder(other)).match for other in (strip(1, 1), strip(2))] == [
        True,
        False,
    ]


def test_batch_verbs_take_a_manifest(verb, tmp_path, eye, strip):
    (tmp_path / "set/a").mkdir(parents=True)
    for capture, name in enumerate(["set/a/one.png", "two.png"]):
        Image.fromarray(eye(1, capture).image).save(tmp_path / name)
    (tmp_path / "set/list.csv").write_text("path\na/one.png\n../two.png\n")
    rows = json.loads(verb("segment", "set/list.csv", "--strips", "--json").stdout)
    assert [row["strip"] for row in rows] == ["segmented/a/one.strip.png", "segmented/two.strip.png"]
    assert np.array_equal(iriskit.read_image(rows[0]["strip"]), strip(1).pixels.round())
    assert np.array_equal(iriskit.read_image(rows[0]["strip_mask"]) > 0, strip(1).usable)
    verb("enroll", "two.png", "-s", "ann", "-g", "people.db")
    for line in (["encode"], ["quality"], ["compress", "--codec", "jpeg", "--bpp", 1], ["identify", "-g", "people.db"]):
        assert ["error" in row for row in json.loads(verb(*line, "set/list.csv", "--json").stdout)] == [False, False]
    with pytest.raises(iriskit.IrisError, match="leave --subject out"):
        verb("enroll", "set/list.csv", "-s", "bob", "-g", "people.db")


def test_results_draw_themselves(eye, strip, template):
    results = iriskit.segment(eye(1).image), strip(1), template(1), iriskit.compare(template(1), template(1, 1))
    for result in results:
        picture = Image.open(BytesIO(result._repr_png_()))
        assert picture.width == 512
        assert len(picture.getcolors(2**24)) > 2
    assert results[3]._repr_png_() != iriskit.compare(template(1), template(2))._repr_png_()


def test_calibrations_of_one_encoder_stay_apart():
    shipped = iriskit.load_encoder()
    first, second = (shipped.with_impostors(ImpostorModel(centre, 0.02, 5000)) for centre in (0.4, 0.5))
    assert (first.scheme.impostors.centre, second.scheme.impostors.centre) == (0.4, 0.5)
    assert first.training_state == shipped.training_state
