"""What `learned-1` wrote, when it was named `learned`, still works under that name."""

from pathlib import Path

import pytest
from made_up import code

import iriskit

STORED = Path(__file__).parent.with_name("golden") / "eye-1-learned-1.irt"


@pytest.mark.parametrize("named", [None, "learned", "learned-1"])
def test_a_stored_template_compares_with_a_fresh_image(eye, named):
    assert iriskit.compare(STORED, eye(1, 1).image, encoder=named)
    assert not iriskit.compare(eye(2).image, STORED, encoder=named)


def test_templates_of_the_two_codes_are_not_compared(template):
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.compare(STORED, template(1))


@pytest.mark.parametrize("named", [None, "learned"])
def test_an_old_gallery_works_as_it_is_and_upgrade_moves_it(location, eye, template, named):
    with iriskit.Gallery(location, encoder="learned-1") as gallery:
        gallery.enroll("Ann", eye(1).image)
    with iriskit.Gallery(location, encoder=named) as gallery:
        assert gallery.identify(STORED)[0].subject == gallery.identify(eye(1, 1).image)[0].subject == "Ann"
        assert gallery.upgrade(named) == []
        assert gallery.encoder.scheme == template(1).scheme
        assert gallery.verify("Ann", eye(1, 1).image)


def test_a_data_set_of_old_templates_is_evaluated_and_calibrated(tmp_path):
    rows = ["path,subject,eye"]
    for number in range(60):
        (tmp_path / f"{number}.irt").write_bytes(code(number // 2, number % 2, encoder="learned-1").to_bytes())
        rows.append(f"{number}.irt,{number // 2},L")
    (manifest := tmp_path / "old.csv").write_text("\n".join(rows))
    assert not iriskit.evaluate(manifest).first.failures
    assert iriskit.calibrate(manifest).scheme.identity == iriskit.load_encoder("learned-1").scheme.identity
