import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import code

import iriskit
from iriskit.datasets.captures import Capture, load_captures
from iriskit.evaluation import pairs as pairs_module
from iriskit.evaluation import recognition
from iriskit.evaluation.metrics import ErrorCurve
from iriskit.evaluation.results import pooled

pytestmark = pytest.mark.filterwarnings("error::iriskit.IrisWarning")
PEOPLE, CAPTURES = 4, 3
NAMES = [f"{person}/{person}{capture}.irt" for person in range(PEOPLE) for capture in range(CAPTURES)]
VECTORS = np.repeat(np.eye(PEOPLE), CAPTURES, 0) + np.random.default_rng(0).normal(0, 0.5, (len(NAMES), PEOPLE))


@pytest.fixture(autouse=True)
def templates(tmp_path, monkeypatch):
    """`m.csv` lists these, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pairs_module, "REPLICATES", 20)
    made = [code(*divmod(number, CAPTURES)) for number in range(len(NAMES))]
    for name, template in zip(NAMES, made, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(template.to_bytes())
    write("m.csv", "path,subject,eye,Site", *(f"{name},{name[0]},L,{'ab'[name > '2']}" for name in NAMES))
    return made


def write(name, *lines):
    Path(name).write_text("\n".join(lines))
    return name


def test_a_protocol_reads_and_scores_only_its_pairs(templates, monkeypatch):
    monkeypatch.setattr(pairs_module, "MAX_IMAGES", 2)
    Path(NAMES[2]).unlink()
    protocol = write("p.csv", "A;B", "1/10.irt;0\\01.irt", "00;01.irt", f"{Path(NAMES[3]).absolute()};11")
    result = iriskit.evaluate("m.csv", pairs=protocol)
    expected = iriskit.distances(templates, templates)[[3, 0, 3], [1, 1, 4]]
    assert result.scores.distance.tolist() == expected.tolist()
    assert [result.summary()[key] for key in ("images", "failures", "genuine_pairs", "rank_1")] == [4, [], 2, None]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a,b", "00,99"], "p.csv: line 2: 99 is not in the data set"),
        (["a,b", "00,"], "line 2 needs"),
        (["a,b", "00,01"], "one kind"),
        (["a,b"], "no pairs"),
        (["a,b,genuine", "00,10,1"], "marked genuine"),
    ],
)
def test_a_bad_protocol_is_refused(lines, cause):
    with pytest.raises(iriskit.DataSetError, match=cause):
        iriskit.evaluate("m.csv", pairs=write("p.csv", *lines))


def test_repeats_count_once():
    with pytest.warns(iriskit.IrisWarning, match="left out 2 rows"):
        result = iriskit.evaluate("m.csv", pairs=[("00", "01"), ("00", "01"), ("00", "00"), ("00", "10")])
    assert len(result.scores.distance) == 2


def test_stated_rates_follow_the_calibration(templates):
    system = iriskit.evaluate("m.csv").first
    between = np.mean([system.stated_threshold(1e-6), system.stated_threshold(1e-9)])
    values = system.scores.values.copy()
    values[0, 1] = between
    figures = replace(system, scores=replace(system.scores, values=values)).figures
    assert figures["fnmr_at_stated_1e-6"].value == figures["fnmr_at_default"].value == 0
    assert figures["fnmr_at_stated_1e-9"].value == pytest.approx(1 / 12)


def test_embeddings_are_compared_by_cosine_and_may_fail():
    vectors = VECTORS.copy()
    vectors[2], vectors[5] = np.nan, 0
    np.save("e.npy", vectors)
    result = iriskit.evaluate("m.csv", embeddings="e.npy")
    a, b = vectors[:2]
    assert result.scores.genuine[:3] == pytest.approx([1 - a @ b / np.sqrt(a @ a * (b @ b)), np.inf, np.inf], abs=1e-6)
    assert (result.summary()["failures_to_encode"], result.summary()["fnmr_at_stated_1e-9"]) == (2, None)
    listed = iriskit.evaluate("m.csv", embeddings=vectors, pairs=[(NAMES[a], NAMES[b]) for a, b in result.scores.pairs])
    assert listed.scores.distance == pytest.approx(result.scores.distance, abs=1e-6)


@pytest.mark.parametrize("content", [VECTORS[1:], VECTORS[0], np.array([{}] * 12)])
def test_bad_embeddings_are_refused(content):
    np.save("e.npy", content)
    with pytest.raises(iriskit.DataSetError, match=r"e\.npy"):
        iriskit.evaluate("m.csv", embeddings="e.npy")


def test_the_direction_of_scores_is_never_guessed():
    rows = "00,01,9", "00,10,2", "10,11,"
    with pytest.raises(iriskit.DataSetError, match="which way"):
        iriskit.evaluate("m.csv", score_files=write("s.csv", "a,b,score", *rows))
    said = iriskit.evaluate("m.csv", score_files="s.csv", scores_are="similarities")
    named = iriskit.evaluate("m.csv", score_files=write("t.csv", "a,b,Similarity", *rows))
    assert said.scores.distance.tolist() == named.scores.distance.tolist() == [-9, -2, np.inf]
    with pytest.warns(iriskit.IrisWarning, match="mixed up"):
        iriskit.evaluate("m.csv", score_files="s.csv", scores_are="distances")
    with pytest.raises(iriskit.DataSetError, match="no row for 1 of the pairs"):
        iriskit.evaluate("m.csv", score_files=["t.csv", write("u.csv", "a,b,similarity", *rows[:2])])


def test_scores_come_back_whole_and_names_stay_text():
    names = ["=1+1", "@x", "007", "-a", "'q", 'a,"b', *"cdefgh"]
    captures = [Capture(Path(name), str(number // CAPTURES), "") for number, name in enumerate(names)]
    result = iriskit.evaluate(captures, embeddings={"+mine": VECTORS, "short": VECTORS[:, :3]})
    result.write_scores("s.csv")
    rows = list(csv.DictReader(Path("s.csv").read_text().splitlines()))
    assert {row["a"] for row in rows} >= {"'=1+1", "'@x", "'007", "'-a", "''q", 'a,"b'}
    assert {row["system"] for row in rows} == {"'+mine", "short"}
    for data in (captures, ()):
        again = iriskit.evaluate(data, score_files="s.csv")
        assert again.difference("short", "+mine")["eer"] == result.difference("short", "+mine")["eer"]
        assert again.figures["eer"] == result.figures["eer"]


def test_the_files_for_other_tools_give_our_rates(templates):
    result = iriskit.evaluate("m.csv", templates=[None, *templates[1:]])
    labels, values = np.loadtxt(*result.write_scores("s.txt", "bob")).T
    genuine, impostor = (np.loadtxt(path)[:, -1] for path in result.write_scores("s.txt", "pyeer"))
    assert (values[labels == 1].tolist(), values[labels == -1].tolist()) == (genuine.tolist(), impostor.tolist())
    assert np.isfinite(values).all()
    assert ErrorCurve.of(-genuine, -impostor).fnmr_at(1e-3) == pytest.approx(2 / 12)
    with pytest.warns(iriskit.IrisWarning, match="too narrow"):
        again = iriskit.evaluate(score_files="s.txt", scores_are="similarities")
    assert again.figures["eer"].value == result.figures["eer"].value


@pytest.mark.parametrize("pairs", [None, [(a, b) for a in NAMES for b in NAMES if a < b]])
def test_groups_equal_their_own_evaluations(pairs):
    groups = iriskit.evaluate("m.csv", embeddings=VECTORS, by="site", pairs=pairs).summary()["by"]["site"]
    alone = iriskit.evaluate(load_captures("m.csv")[6:], embeddings=VECTORS[6:]).summary()
    for figure in ("eer", "d_prime"):
        assert groups["b"][figure] == pytest.approx(alone[figure])
    assert [(g["genuine_pairs"], g["impostor_pairs"]) for g in groups.values()] == [(6, 9), (6, 9), (0, 36)]
    with pytest.raises(iriskit.DataSetError, match="use one of eye, path, site, subject"):
        iriskit.evaluate("m.csv", by="age")


def test_det_points_are_the_rates_at_their_thresholds():
    result = iriskit.evaluate("m.csv", embeddings=VECTORS)
    genuine, impostor = result.scores.genuine.astype(float), result.scores.impostor.astype(float)
    points = result.summary()["det"]
    assert len(points) > 20
    for point in points:
        rates = np.mean(impostor <= point["threshold"]), np.mean(genuine > point["threshold"])
        assert (point["fmr"], point["fnmr"]) == pytest.approx(rates)


def test_pooling_adds_no_pairs_between_sets(templates):
    captures = load_captures("m.csv")
    parts = [iriskit.evaluate(captures[half], templates=templates[half]) for half in (slice(6), slice(6, None))]
    summary = pooled(parts).summary()
    assert (summary["genuine_pairs"], summary["impostor_pairs"], summary["rank_1"]["value"]) == (12, 18, 1)


def test_an_asymmetric_matrix_counts_both_ways(templates):
    matrix = iriskit.distances(templates, templates)
    assert len(iriskit.evaluate("m.csv", distances=matrix).scores.genuine) == 12
    matrix[1, 0] = np.nan
    assert iriskit.evaluate("m.csv", distances=matrix).figures["fnmr_at_1e-3"].value == pytest.approx(1 / 24)


def test_the_command_compares_systems_and_guards_its_outputs(verb):
    np.save("e.npy", VECTORS)
    write("p.csv", "a,b", "00,01", "00,10", "10,11")
    line = ["evaluate", "m.csv", "--pairs", "p.csv", "--encoder", "learned", "--embeddings", "e.npy", "--by", "site"]
    for _ in range(2):  # the same results may be written again
        output = verb(*line, "--scores", "s.csv", "--plot", "det.pdf").stdout
    assert "e.npy minus learned" in output
    assert Path("det.pdf").read_bytes().startswith(b"%PDF")
    assert list(json.loads(verb("evaluate", "--score-file", "s.csv", "--json").stdout)["systems"]) == [
        "learned",
        "e.npy",
    ]
    for name in ("m.csv", "p.csv", "e.npy", NAMES[0]):
        with pytest.raises(iriskit.IrisError, match="replace the input"):
            verb(*line, "--scores", name, "--overwrite")
    with pytest.raises(iriskit.IrisError, match="two outputs"):
        verb(*line, "--scores", "x.svg", "--plot", "x.svg")


def test_a_function_has_stated_rates_once_calibrated(verb, small_manifest, manifest, monkeypatch):
    write(
        "own_slopes.py",
        "import numpy as np",
        "def encode(strip):",
        "    small = strip.resized((8, 256))",
        "    return small.pixels > np.roll(small.pixels, 3, axis=1), small.usable > 0.9",
    )
    unwrapped, unwrap = [], recognition.segment_and_unwrap
    write(fifty := manifest.with_name("fifty.csv"), *manifest.read_text().splitlines()[:53])
    assert verb("calibrate", fifty, "--encoder", "own_slopes:encode", "--out", "own.json").exit_code == 0
    monkeypatch.setattr(recognition, "segment_and_unwrap", lambda *given: unwrapped.append(1) or unwrap(*given))
    encoders = "--encoder", "own_slopes:encode", "--encoder", "own_slopes:encode@own.json"
    bare, calibrated = json.loads(verb("evaluate", small_manifest, *encoders, "--json").stdout)["systems"].values()
    assert (bare["eer"], len(unwrapped)) == (calibrated["eer"], 16)
    assert (bare["fnmr_at_stated_1e-6"], calibrated["false_matches_at_default"]) == (None, 0)
