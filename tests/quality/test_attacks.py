"""Simulated attacks prove the plumbing. benchmarks/attacks.py measures real ones."""

import json

import numpy as np
import pytest
from made_up import attack

import iriskit
from iriskit.api.images import write_png
from iriskit.datasets.presentations import load_presentations


@pytest.mark.parametrize(("species", "kind"), [("laser", "print"), ("lcd", "screen"), ("lens", "lens")])
def test_quality_names_the_kind(eye, species, kind):
    quality = iriskit.assess(attack(eye(1), species))
    assert (quality.attack, quality.attack_score >= 0.5) == (kind, True)


def test_what_the_docs_show_is_no_attack(eye):
    for identity in range(1, 7):
        image = eye(identity).image
        masked = iriskit.write_record(image, kind="masked", max_bytes=3000)
        for form in (image, iriskit.compress(image, 350), iriskit.compress(image), masked):
            assert iriskit.assess(form).attack is None


def test_a_gallery_refuses_an_attack_unless_told(tmp_path, eye):
    printed = attack(eye(1, 1), "laser")
    with iriskit.Gallery(tmp_path / "g") as gallery:
        gallery.enroll("Ann", eye(1).image)
        for call in (gallery.identify, lambda *a, **k: gallery.verify("Ann", *a, **k)):
            with pytest.raises(iriskit.AttackError, match="printed") as refusal:
                call(printed)
            assert refusal.value.kind == "print"
            assert call(printed, allow_attack=True)
        (refused,), (unknown,) = (
            gallery.enroll_all([("Ann", printed)], allow_poor=True),
            gallery.identify_all([printed]),
        )
        assert (refused.kind, unknown.kind) == ("print", "print")
        assert gallery.enroll("Ann", printed, allow_attack=True, allow_poor=True).added


def test_a_badly_blurred_eye_is_refused_but_not_accused(tmp_path, eye):
    blurred, suspicious = eye(2, defocus=10).image, lambda pixels, found: 1.0
    assert iriskit.assess(blurred, detector=suspicious).attack is None
    with iriskit.Gallery(tmp_path / "g", detector=suspicious) as gallery:
        assert gallery.enroll_all([("Ann", blurred)], allow_poor=True)[0].advice[0] == "out of focus"


def test_a_site_s_own_detector_takes_its_place(tmp_path, eye):
    with iriskit.Gallery(tmp_path / "g", detector=lambda pixels, found: {"glass eye": 0.9}) as gallery:
        assert gallery.enroll_all([("Ann", eye(1).image)])[0].kind == "glass eye"
    assert iriskit.assess(attack(eye(1), "laser"), detector=lambda pixels, found: 0.25).attack is None


@pytest.mark.parametrize("answer", [np.nan, -1, 2, None, {}, "yes", {"print": None}])
def test_a_detector_that_answers_nonsense_lets_nothing_in(eye, answer):
    with pytest.raises(iriskit.ModelError, match="from 0 to 1"):
        iriskit.assess(eye(1).image, detector=lambda pixels, found: answer)


def test_the_command_refuses_overrides_and_evaluates(verb, tmp_path, eye):
    images = {"honest/a": eye(1).image, "Bona_Fide/b": attack(eye(2), "lcd"), "print/a": attack(eye(1, 1), "laser")}
    images |= {"print/b": eye(3).image, "print/c": eye(3).image * 0, "print/d": attack(eye(4), "laser")}
    for name, image in images.items():
        write_png(tmp_path / f"set/{name}.png", image)
    assert verb("enroll", "-g", "g", "-s", "Ann", "set/honest/a.png").exit_code == 0
    with pytest.raises(iriskit.AttackError):
        verb("verify", "-g", "g", "-s", "Ann", "set/print/a.png")
    assert verb("verify", "-g", "g", "-s", "Ann", "set/print/a.png", "--allow-attack").exit_code == 0
    (tmp_path / "m.csv").write_text("path;Attack\n" + "".join(f"set/{n}.png;{n.split('/')[0]}\n" for n in images))
    for source in ("set", "m.csv"):
        summary = json.loads(verb("evaluate", "attacks", source, "--json").stdout)
        assert (summary["honest"]["bpcer"], summary["worst_apcer"]) == (0.5, 0.25)
        assert summary["attacks"]["print"]["apnrr"] == 0.25


def test_a_column_of_flags_is_not_taken_for_kinds_of_attack(tmp_path):
    rows = [f"{number}.png,{label}" for number, label in enumerate(("0", "FALSE", "Bona-fide", "1"))]
    (tmp_path / "shots.csv").write_text("\n".join(["path,attack", *rows]))
    assert [each.attack for each in load_presentations(tmp_path / "shots.csv")] == [None, None, None, "1"]
