"""Checks on real eyes, where the research data is laid out. They use validation subjects only."""

import os
from pathlib import Path

import pytest

import iriskit
from iriskit.datasets.captures import hold_out, load_captures
from iriskit.evaluation.segmentation import evaluate_segmentation

DATA = Path(os.environ.get("IRISKIT_DATA", "~/iris-data")).expanduser()
pytestmark = pytest.mark.skipif(not (DATA / "lamp-train.csv").exists(), reason="no research data at IRISKIT_DATA")


def validation(name):
    return hold_out(load_captures(DATA / f"{name}-train.csv"))[1]


def test_recognition_on_lamp():
    summary = iriskit.evaluate(validation("lamp")).summary()
    assert summary["fnmr_at_default"]["value"] < 0.01
    assert (summary["failures_to_encode"], summary["false_matches_at_default"]) == (0, 0)


def test_segmentation_on_interval():
    summary = evaluate_segmentation(validation("interval"), lightings=["clean"]).summary()
    assert summary["clean"]["classes"]["iris"]["iou"] > 0.955


def test_compressed_close_ups_are_still_found():
    """In Interval the iris fills the frame, which is where a plain drawing of it is hardest to locate."""
    paths = [capture.path for capture in validation("interval")[::4]]
    assert [path for path in paths if not iriskit.compare(iriskit.compress(path, 500), path)] == []
