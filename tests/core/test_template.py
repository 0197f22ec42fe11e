import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iriskit
from iriskit import Template

GOLDEN = Path(__file__).parent.with_name("golden")


def sealed(body):
    return body + zlib.crc32(body).to_bytes(4, "little")


@pytest.mark.parametrize("encoder", ["learned", "learned-1", "gabor", "ordinal"])
def test_round_trip(template, encoder):
    assert Template.from_bytes(template(1, 0, encoder).to_bytes()) == template(1, 0, encoder)


def test_the_default_template_fits_in_4_kb(template):
    assert len(template(1).to_bytes()) <= 4000


def test_version_1_files_open_and_match_without_their_encoder():
    first, second = (GOLDEN / f"template-v1-{name}.irt" for name in "ab")
    stored = Template.from_bytes(first.read_bytes())
    assert stored.to_bytes() == first.read_bytes()
    assert np.array_equal(stored.bits, (np.arange(8 * 128).reshape(8, 128) ** 3 % 1021 % 2 == 1) & stored.mask)
    result = iriskit.compare(first, second)
    assert (result.match, result.raw_distance, result.rotation) == (True, 0, pytest.approx(8.4375, abs=0.05))


def test_a_version_2_file_opens_whole():
    data = (GOLDEN / "eye-1-learned.irt").read_bytes()
    stored = Template.from_bytes(data)
    assert (data[4], stored.scheme.channels, stored.to_bytes()) == (2, 9, data)
    assert Template.from_bits(stored.scheme, stored.bits, stored.mask).redundancy == pytest.approx(stored.redundancy)


@given(st.data())
def test_any_damage_is_noticed(template, data):
    intact = template(1).to_bytes()
    position = data.draw(st.integers(0, len(intact) - 1))
    flipped = bytearray(intact)
    flipped[position] ^= data.draw(st.integers(1, 255))
    for damaged in (flipped, intact[:position], intact + b"\0"):
        with pytest.raises(iriskit.TemplateError):
            Template.from_bytes(damaged)


@pytest.mark.parametrize("offset", [38, 40, 42])
def test_lying_sizes_are_refused_even_under_a_good_checksum(template, offset):
    body = bytearray(template(1).to_bytes()[:-4])
    body[offset : offset + 2] = b"\0\0"
    with pytest.raises(iriskit.TemplateError, match="damaged"):
        Template.from_bytes(sealed(bytes(body)))


def test_a_newer_version_says_so(template):
    body = template(1).to_bytes()[:-4]
    with pytest.raises(iriskit.TemplateError, match=r"version 3.*upgrade"):
        Template.from_bytes(sealed(body[:4] + b"\3\0" + body[6:]))


@pytest.mark.parametrize("encoder", ["learned", "learned-1", "gabor", "ordinal"])
def test_one_identity_always_means_the_same_bits(template, encoder):
    """If an extractor's code changes its bits, change a parameter too, so that old templates are refused."""
    assert iriskit.compare(GOLDEN / f"eye-1-{encoder}.irt", template(1, 0, encoder)).raw_distance < 0.03
