"""A new row in a table is all that a new encoder or codec needs."""

import re
from dataclasses import replace

import numpy as np
import pytest

import iriskit
from iriskit.api.encoders import has_custom_calibration
from iriskit.api.names import SHIPPED_ENCODERS
from iriskit.api.segmenters import SEGMENTERS
from iriskit.compression.codecs import CODECS, Codec
from iriskit.formats.container import Container


def test_a_second_shipped_encoder_of_a_kind_is_found_by_identity(tmp_path, monkeypatch, eye):
    first = iriskit.load_encoder("gabor")
    second = iriskit.Encoder(
        "gabor", {**first.parameters, "fragile": 0.1}, 500, replace(first.scheme.impostors, pairs=7)
    )
    templates = [iriskit.encode(eye(1).image, encoder) for encoder in (first, second)]
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.compare(templates[1], eye(1, 1).image)
    assert has_custom_calibration(second.scheme)

    (tmp_path / "second.json").write_bytes(second.to_bytes())
    monkeypatch.setitem(SHIPPED_ENCODERS, "second", tmp_path / "second.json")
    assert all(iriskit.compare(template, eye(1, 1).image).match for template in templates)
    assert not has_custom_calibration(second.scheme)


def test_templates_of_an_unlisted_kind_still_match(template):
    first, second = (replace(t, scheme=replace(t.scheme, kind="later")) for t in (template(1), template(1, 1)))
    assert iriskit.compare(first, second) == iriskit.compare(template(1), template(1, 1))


def test_a_codec_is_one_row(monkeypatch, eye):
    raw = Codec(
        lambda job: Container(15, 0, job.pixels.shape, job.pixels.tobytes()).to_bytes(),
        number=15,
        decompress=lambda file, *_: np.frombuffer(file.payload, np.uint8).reshape(file.shape),
    )
    with monkeypatch.context() as patch:
        patch.setitem(CODECS, "raw", raw)
        data = iriskit.compress(eye(1).image, codec="raw", bpp=9)
        assert np.array_equal(iriskit.read_image(data), eye(1).image)
    with pytest.raises(iriskit.CodecError, match="newer iriskit"):
        iriskit.read_image(data)


@pytest.mark.parametrize(("name", "table"), [("compress", CODECS), ("segment", SEGMENTERS)])
def test_the_help_names_every_row(verb, name, table):
    """The help cannot read these tables, which would load NumPy."""
    assert set(table) <= set(re.findall(r"\w+", verb(name, "--help").stdout))
