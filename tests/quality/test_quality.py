import csv
import json

import cv2
import numpy as np
import pytest

import iriskit
from iriskit.api.images import write_png
from iriskit.core.geometry import Ellipse, pixel_grid
from iriskit.datasets.captures import load_captures
from iriskit.evaluation.quality import evaluate_quality, quality_report, rank_correlation
from iriskit.evaluation.true_templates import true_templates
from iriskit.quality.advice import advice_for
from iriskit.quality.degradations import DEGRADATIONS
from iriskit.quality.measures import MEASURES, measure
from iriskit.segmentation.compact import CompactSegmenter
from iriskit.synthesis.labelled import LabelledEye, as_labels

PUPIL, IRIS = Ellipse(205, 150, 40, 40), Ellipse(200, 150, 100, 100)


def measured(pupil=PUPIL, iris=IRIS, lid=0, width=400):
    """Measure a flat drawing: pupil 20, iris 100, sclera 180, under a straight lid."""
    shape = (300, width)
    opening = np.broadcast_to(pixel_grid(shape)[1] >= lid, shape)
    image = np.rint(180 - 80 * iris.disc(shape) - 80 * pupil.disc(shape)).astype(np.uint8)
    ring = opening * iris.disc(shape) * (1 - pupil.disc(shape))
    drawn = LabelledEye(image, as_labels(np.dstack([opening, ring, 0 * ring, 0 * ring])), pupil, iris)
    return measure(image, drawn.segmentation())


def test_measures_of_a_drawing_with_known_answers():
    expected = {
        "usable_area": 100,
        "iris_sclera_contrast": 100 * 80 / 240,
        "iris_pupil_contrast": 100 * 2 / 2.75,
        "pupil_circularity": 100,
        "iris_radius": 100,
        "dilation": 40,
        "concentricity": 95,
        "margin_adequacy": 100,
        "off_angle": 0,
    }
    assert {name: measured()[name] for name in expected} == pytest.approx(expected, abs=0.3)
    assert measured(lid=150)["usable_area"] == pytest.approx(50, abs=1)
    assert measured(width=330)["margin_adequacy"] == pytest.approx(50)
    # Radii of 10 +- 0.5 have a second harmonic of 256 / 4, which costs 16 points.
    assert measured(pupil=Ellipse(200, 150, 42, 38))["pupil_circularity"] == pytest.approx(84, abs=2)


def test_measures_of_a_rendered_eye_through_the_segmenter():
    measures = iriskit.assess(iriskit.render_eye(2, radius=110, dilation=0.5, gaze=28, openness=1).image).measures
    assert measures["off_angle"] == pytest.approx(28, abs=4)
    assert measures["dilation"] == pytest.approx(50, abs=2)
    assert measures["iris_radius"] == pytest.approx(110 * np.cos(np.radians(28)) ** 0.5, rel=0.03)


def test_entropy_and_sharpness_follow_their_formulas(eye):
    assert measure(np.arange(256, dtype=np.uint8).reshape(16, 16), None)["grey_scale_utilisation"] == 8
    quarter = np.array([[0, 1, 1, 2, 2], [1, 2, 4, 5, 5], [1, 4, 5, 3, 0], [2, 5, 3, -12, -24], [2, 5, 0, -24, -40]])
    kernel = quarter[np.ix_(*[[0, 1, 2, 3, 4, 3, 2, 1, 0]] * 2)].astype(float)
    power = (cv2.filter2D(eye(1).image.astype(float), -1, kernel)[4:-4:4, 4:-4:4] ** 2).mean()
    assert measure(eye(1).image, None)["sharpness"] == pytest.approx(100 * power**2 / (power**2 + 1.8e6**2), rel=1e-4)


def test_no_iris_scores_zero_and_unmeasured_is_not_zero():
    quality = iriskit.assess(np.full((480, 640), 90, np.uint8))
    assert (quality.score, quality.advice) == (0, ("no iris found",))
    assert (quality.measures["iris_radius"], quality.measures["sharpness"]) == (None, 0)
    assert measured(lid=170)["pupil_circularity"] is None


def test_thresholds_flag_but_do_not_gate(eye):
    usual, strict = iriskit.assess(eye(1).image), iriskit.assess(eye(1).image, thresholds={"iris_radius": (500, None)})
    assert set(strict.flagged) - set(usual.flagged) == {"iris_radius"}
    assert (strict.score, strict.advice) == (usual.score, ())
    with pytest.raises(iriskit.IrisError, match="unknown measure"):
        iriskit.assess(eye(1).image, thresholds={"size": (1, 2)})


@pytest.mark.parametrize("kind", ["defocus", "motion", "noise", "underexposure", "occlusion", "compression"])
def test_the_score_falls_with_severity(eye, kind):
    images = [DEGRADATIONS[kind].apply(eye(1), severity, np.random.default_rng(0)) for severity in (0.5, 1)]
    intact, worse, worst = (iriskit.assess(image).score for image in (eye(1).image, *images))
    assert intact > worse > worst


@pytest.mark.parametrize(("kind", "severity"), [("defocus", 1.2), ("underexposure", 1), ("visible_light", 0.9)])
def test_advice_names_the_cause(eye, kind, severity):
    image = DEGRADATIONS[kind].apply(eye(1), severity, np.random.default_rng(0))
    assert iriskit.assess(image).advice[0] == DEGRADATIONS[kind].advice


def test_measures_settle_a_doubt_between_causes():
    causes = np.array([{"compression": 0.5, "off_angle": 0.4, "occlusion": 0.1}.get(kind, 0) for kind in DEGRADATIONS])
    measures = {"usable_area": 90, "off_angle": 40, "iris_radius": 100, "iris_sclera_contrast": None}
    assert advice_for(causes, measures) == ("too strongly compressed", "look at the camera")
    assert advice_for(causes, measures | {"usable_area": 45, "off_angle": 15}) == ("open the eye wider",)


def test_encoding_and_assessing_segment_once(eye, template, monkeypatch):
    expected, calls, original = (template(1), iriskit.assess(eye(1).image)), [], CompactSegmenter.__call__
    monkeypatch.setattr(CompactSegmenter, "__call__", lambda *a, **k: calls.append(1) or original(*a, **k))
    assert iriskit.encode_and_assess(eye(1).image) == expected
    assert calls == [1]


def test_the_true_template_leaves_the_capture_out(small_manifest, template):
    captures, templates = load_captures(small_manifest)[:3], [template(1, i) for i in range(3)]
    assert true_templates(captures, [template(2), *templates[1:]])[0] == true_templates(captures, templates)[0]
    assert true_templates(captures[:2], templates[:2]) == [None, None]


def test_rank_correlation_handles_ties():
    assert rank_correlation(np.array([1, 2, 2, 9]), np.array([1, 2, 3, 4])) == pytest.approx(0.9**0.5)


def test_rejecting_by_the_predictor_removes_misses(manifest):
    study = evaluate_quality(load_captures(manifest)[:48], degraded=0.5)
    assert study.after_rejecting("predictor", 0.5)["misses"] < study.after_rejecting("predictor", 0)["misses"] / 2
    assert b"fitted fusion" in quality_report(study)


def test_the_command_picks_the_best_and_writes_safe_csv(command, tmp_path, eye):
    write_png(tmp_path / "=sharp.png", eye(1).image)
    write_png(tmp_path / "blurred.png", cv2.GaussianBlur(eye(1).image, (0, 0), 4))
    assert [r["path"] for r in json.loads(command("quality", ".", "--best", 1, "--json").stdout)] == ["=sharp.png"]
    rows = list(csv.DictReader(command("quality", ".", "--csv", "--threshold", "dilation=:1").stdout.splitlines()))
    assert (rows[0]["path"], "dilation" in rows[0]["flagged"]) == ("./=sharp.png", True)
    assert MEASURES.keys() <= rows[0].keys()
