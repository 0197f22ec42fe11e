import json
import subprocess
import sys

import numpy as np
import pytest

import iriskit
from iriskit.api.images import write_png


@pytest.fixture
def folder(tmp_path, eye):
    for name, identity, capture in (("a/1", 1, 0), ("a/2", 1, 1), ("b/1", 2, 0)):
        write_png(tmp_path / "eyes" / f"{name}.png", eye(identity, capture).image)
    return tmp_path / "eyes"


def test_demo(command, tmp_path):
    lines = command("demo").stdout.splitlines()
    assert ": match" in lines[0]
    assert ": no match" in lines[1]
    assert iriskit.read_image(tmp_path / "iriskit-demo.png").std() > 10


def test_compare_exit_codes(command, folder):
    same, other, missing = (
        command("compare", "eyes/a/1.png", f"eyes/{name}.png", "--json") for name in ("a/2", "b/1", "c")
    )
    assert (same.returncode, other.returncode, missing.returncode) == (0, 1, 2)
    assert json.loads(same.stdout)["match"] is True
    assert missing.stderr == "iriskit: eyes/c.png: cannot be read: No such file or directory\n"


def test_a_batch_goes_past_bad_files_and_ignores_the_worker_count(command, folder, tmp_path, template):
    (folder / "a" / "0.jpg").write_bytes(b"junk")
    for workers in (1, 3):
        result = command("encode", folder, "-o", workers, "--workers", workers)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "0.jpg" in result.stderr
        assert (tmp_path / f"{workers}/b/1.irt").read_bytes() == template(2).to_bytes()
    assert (tmp_path / "1/a/1.irt").stat().st_mode & 0o077 == 0
    assert command("compare", "1/a/1.irt", "eyes/a/2.png").returncode == 0


def test_equal_names_do_not_overwrite_each_other(command, folder):
    records = json.loads(command("encode", "eyes/a/1.png", "eyes/b/1.png", "--json").stdout)
    assert len({record["template"] for record in records}) == 2


def test_an_empty_folder_is_an_error(command, tmp_path):
    result = command("encode", tmp_path)
    assert (result.returncode, "holds no images" in result.stderr) == (2, True)


def test_segment_writes_the_library_s_masks(command, folder, tmp_path, eye):
    assert command("segment", "eyes/a/1.png").returncode == 0
    assert np.array_equal(
        iriskit.read_image(tmp_path / "segmented/1.usable.png") > 0, iriskit.segment(eye(1).image).usable
    )


def test_fuse_says_what_it_dropped(command, folder):
    result = command("fuse", folder, "-o", "one.irt")
    assert (result.returncode, "b/1.png" in result.stderr) == (0, True)


def test_synth_then_evaluate(command, tmp_path):
    assert command("synth", "set", "--subjects", 2, "--captures", 2).returncode == 0
    assert command("synth", "set").returncode == 2
    summary = json.loads(command("evaluate", "set/images", "--json", "--report", "r.html").stdout)
    assert (summary["genuine_pairs"], summary["eer"]["value"]) == (4, 0)
    assert "eyelashes" in command("evaluate", "segmentation", "set/manifest.csv", "--report", "s.html").stdout
    assert all("data:image/png" in (tmp_path / name).read_text() for name in ("r.html", "s.html"))


def test_help_loads_nothing_heavy():
    code = "import sys, iriskit.cli; print({'numpy', 'cv2', 'numba', 'onnxruntime', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_version(verb):
    assert verb("--version").stdout == f"iriskit {iriskit.__version__}\n"


@pytest.mark.parametrize(
    "line",
    [
        "encode a.png --encoder gabor --encoder=learned",
        "encode a.png -o one --out two",
        "evaluate m.csv --report a --report b",
        "gallery list -g a.db -g b.db",
        "train segmenter m.csv --out x --frame 64 64 --frame 96 96",
    ],
)
def test_an_option_given_twice_is_refused(verb, line):
    result = verb(*line.split())
    assert (result.exit_code, "is given 2 times" in result.output) == (2, True)


def test_record_keeps_a_record_s_eye_and_takes_a_time(verb, tmp_path, eye):
    (tmp_path / "in.iso").write_bytes(iriskit.write_record(eye(1).image, "right", codec="png"))
    assert verb("record", "in.iso", "--codec", "png", "--captured-at", "2026-03-01T14:30+01:00").exit_code == 0
    written = iriskit.read_record(tmp_path / "records/in.iso").only_eye()
    assert (written.eye, written.captured_at.isoformat()) == ("right", "2026-03-01T13:30:00+00:00")
    assert "not an ISO 8601 time" in verb("record", "in.iso", "--captured-at", "01/03/2026").output


def test_enrolment_goes_past_a_broken_link_and_reads_sides_from_names(verb, tmp_path, eye):
    write_png(tmp_path / "in/ann/ann_left.png", eye(1).image)
    write_png(tmp_path / "in/ann/ann_right.png", eye(2).image)
    (tmp_path / "in/bob").symlink_to("gone")
    for number, arguments in enumerate((["in"], ["in", "-s", "ann"])):
        result = verb("enroll", "-g", f"{number}.db", *arguments)
        assert (result.exit_code, result.stdout) == (2, "2 enrolled, 0 there already, 1 refused\n")
        assert verb("gallery", "list", "-g", f"{number}.db").stdout.split()[-4:] == ["ann", "1", "1", "0"]
