from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import iriskit
from iriskit.api.images import write_png
from iriskit.datasets.captures import Capture, load_captures
from iriskit.evaluation import pairs as pairs_module
from iriskit.evaluation.compression import evaluate_compression
from iriskit.evaluation.identification import evaluate_identification
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.evaluation.pairs import Pairs
from iriskit.evaluation.quality import evaluate_quality
from iriskit.evaluation.recognition import calibrate
from iriskit.evaluation.segmentation import boundary_confidence, chamfer, evaluate_segmentation, iou


def test_rates_of_a_worked_example():
    curve = ErrorCurve.of(np.array([0.1, 0.2, 0.35, np.inf]), np.arange(3, 13) / 10)
    assert (curve.fnmr_at(0.05), curve.fnmr_at(0.1), curve.eer()) == (0.5, 0.25, 0.25)
    assert curve.fmr(curve.threshold(0.3)) == 0.3


def test_rates_of_two_normal_distributions():
    rng = np.random.default_rng(0)
    curve = ErrorCurve.of(rng.normal(0, 1, 50_000), rng.normal(2, 1, 50_000))
    assert (curve.eer(), curve.decidability()) == pytest.approx((0.1587, 2), rel=0.02)


def test_ties_are_not_split_in_our_favour():
    assert ErrorCurve.of(np.full(5, 0.5), np.full(5, 0.5)).fnmr_at(0.5) == 1


def test_thinning_impostors_keeps_counts_and_tails(monkeypatch):
    captures = [Capture(Path(str(i)), str(i // 4), "left") for i in range(200)]
    matrix = np.random.default_rng(0).random((200, 200)).astype(np.float32)
    full = Pairs.of_matrix(captures, matrix)
    monkeypatch.setattr(pairs_module, "_EXACT_IMPOSTORS", 1000)
    thin = Pairs.of_matrix(captures, matrix)
    assert len(thin.impostor.first) < 2100
    assert thin.impostor.count == full.impostor.count == 200 * 196 // 2
    assert thin.curve().threshold(1e-2) == full.curve().threshold(1e-2)


@pytest.mark.filterwarnings("error::iriskit.IrisWarning")
def test_a_failed_image_counts_as_missed(small_manifest, tmp_path):
    captures = load_captures(small_manifest)
    write_png(tmp_path / "blank.png", np.zeros((300, 400), np.uint8))
    captures[1] = replace(captures[1], path=tmp_path / "blank.png")
    summary = iriskit.evaluate(captures).summary()
    assert (summary["failures_to_encode"], summary["genuine_pairs"], summary["impostor_pairs"]) == (1, 24, 84)
    assert summary["fnmr_at_1e-3"]["value"] == 3 / 24
    assert summary["rank_1"]["value"] == pytest.approx(11 / 12)


def test_masks_replace_the_segmenter_and_names_stay_text(small_manifest, tmp_path):
    captures = [replace(c, subject=f"<script>{c.subject}") for c in load_captures(small_manifest)]
    result = iriskit.evaluate(captures, segmenter="masks")
    assert result.figures["eer"].value == 0
    result.write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_bytes()
    assert b"<script" not in page
    assert b"&lt;script&gt;" in page


def test_mask_measures_of_two_shifted_bands():
    first, second = np.zeros((2, 20, 30), bool)
    first[:, :10], second[:, :12] = True, True
    assert (iou(first, second), chamfer(first, second)) == (10 / 12, 2)
    assert boundary_confidence(np.where(first, 0.9, 0.1), first) == pytest.approx(0.9)


def test_segmentation_scores_the_classes_that_are_labelled(manifest):
    captures = [
        replace(c, labels={k: c.labels[k] for k in ("iris", "eyelashes")}) for c in load_captures(manifest)[::8]
    ]
    classes = evaluate_segmentation(captures).summary()["relit"]["classes"]
    assert set(classes) == {"iris", "eyelashes", "eyelashes_inside_iris"}
    assert classes["iris"]["iou"] > 0.9


def test_calibration_keeps_templates_comparable(manifest, template, tmp_path):
    (tmp_path / "camera.json").write_bytes(calibrate([load_captures(manifest)]).to_bytes())
    refitted = iriskit.load_encoder(tmp_path / "camera.json").scheme
    assert (refitted.identity, refitted.impostors.pairs) == (template(1).encoder, 96 * 92 // 2)
    result = iriskit.compare(template(1), template(2), encoder=tmp_path / "camera.json")
    assert result.fmr == refitted.impostors.fmr(result.distance)


def test_calibration_refuses_too_little_or_mislabelled_data(manifest):
    captures = load_captures(manifest)
    with pytest.raises(iriskit.DataSetError, match="50 usable captures of 10 eyes"):
        calibrate([captures[:16]])
    twins = [replace(c, subject=c.subject + "ab"[i % 2]) if i < 16 else c for i, c in enumerate(captures)]
    with pytest.raises(iriskit.DataSetError, match="one eye under two names"):
        calibrate([twins])


@pytest.mark.parametrize(
    "evaluate",
    [
        iriskit.evaluate,
        evaluate_identification,
        evaluate_quality,
        lambda captures: evaluate_compression(captures[:3], ["jpeg"], [0.6]),
    ],
)
def test_strangers_who_match_overwhelmingly_are_named(small_manifest, evaluate):
    captures = load_captures(small_manifest)[:12]
    captures[1] = replace(captures[1], subject="alias")
    with pytest.warns(iriskit.IrisWarning, match=r"strangers match overwhelmingly.*02\.png \(alias left\)"):
        evaluate(captures)
