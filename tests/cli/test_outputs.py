"""No write destroys a file unasked, or leaves half of one."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import iriskit
from iriskit.api.images import write_png
from iriskit.support import files
from iriskit.support.files import write_file


@pytest.fixture(params=["unnamed drafts", "named drafts", "no links"])
def file_system(request, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no links here")

    if request.param != "unnamed drafts":
        monkeypatch.setattr(files, "_OPEN_FILES", Path(os.devnull))
    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)


@pytest.fixture
def data(tmp_path, eye):
    """Two people's images under one name, a manifest, and an encoder file."""
    write_png(tmp_path / "alice/left.png", eye(1).image)
    write_png(tmp_path / "bob/left.png", eye(2).image)
    (tmp_path / "mask.png").write_text("a mask")
    (tmp_path / "m.csv").write_text("path,subject,eye,mask\nalice/left.png,A,L,mask.png\nbob/left.png,B,L,\n")
    (tmp_path / "code.json").write_bytes(iriskit.load_encoder("gabor").to_bytes())
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("file_system")
def test_other_content_needs_overwrite(tmp_path):
    write_file(path := tmp_path / "file", b"ab")
    write_file(path, iter([b"a", b"b"]), private=True)
    assert path.stat().st_mode & 0o077 == 0
    for other in (b"a", b"abc", iter([b"a", b"c"])):
        with pytest.raises(iriskit.IrisError, match="--overwrite"):
            write_file(path, other)
    assert contents(tmp_path) == {path: b"ab"}
    write_file(path, b"new", overwrite=True)
    assert contents(tmp_path) == {path: b"new"}


@pytest.mark.usefixtures("file_system")
def test_a_file_that_appears_during_a_write_is_kept(tmp_path):
    def lines():
        (tmp_path / "file").write_bytes(b"theirs")
        yield b"ours"

    with pytest.raises(iriskit.IrisError, match="--overwrite"):
        write_file(tmp_path / "file", lines())
    assert contents(tmp_path) == {tmp_path / "file": b"theirs"}


def test_a_gallery_or_a_pipe_is_never_replaced(tmp_path):
    iriskit.Gallery(tmp_path / "people.html").close()
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("people.html", "gallery"), ("pipe", "device")):
        with pytest.raises(iriskit.IrisError, match=cause):
            write_file(tmp_path / name, b"new", overwrite=True)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_durable_file_is_synced_and_then_its_folders(tmp_path, monkeypatch, platform):
    fcntl, path, synced = pytest.importorskip("fcntl"), tmp_path / "new/file", []

    def note(descriptor, how="fsync"):
        synced.append((os.fstat(descriptor).st_ino, how, path.exists()))

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(os, "fsync", note)
    monkeypatch.setattr(fcntl, "fcntl", note)
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    write_file(path, b"data", durable=True)
    how = "full" if platform == "darwin" else "fsync"
    assert synced == [(place.stat().st_ino, how, place != path) for place in (path, path.parent, tmp_path)]


STOPPED_WRITE = """
import pathlib, signal, sys
from iriskit import cli
from iriskit.support import files

def lines():
    yield b"names"
    signal.raise_signal({number})

def write(**_):
    files.write_file(pathlib.Path("out"), lines())

"""


@pytest.mark.parametrize(
    ("number", "call"),
    [
        (signal.SIGTERM, "files._OPEN_FILES = pathlib.Path('none'); cli.app = write; cli.main()"),
        (signal.SIGHUP, "files._OPEN_FILES = pathlib.Path('none'); cli.app = write; cli.main()"),
        pytest.param(signal.SIGTERM, "write()", marks=pytest.mark.skipif(sys.platform != "linux", reason="O_TMPFILE")),
    ],
)
def test_a_stopped_write_leaves_nothing(tmp_path, number, call):
    code = f"import signal; signal.signal({number}, signal.SIG_DFL)" + STOPPED_WRITE.format(number=number) + call
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == -number
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["segment", "encode", "compress", "decompress", "record"])
def test_a_batch_repeats_but_keeps_another_s_results(verb, data, name):
    assert verb(name, "alice", "-o", "out").exit_code == 0
    first = contents(data / "out")
    assert all(path.stat().st_mode & 0o077 == 0 for path in first)
    assert verb(name, "alice", "-o", "out").exit_code == 0
    refused = verb(name, "bob", "-o", "out")
    assert (refused.exit_code, "--overwrite" in refused.output, contents(data / "out")) == (2, True, first)
    assert verb(name, "bob", "-o", "out", "--overwrite").exit_code == 0
    assert contents(data / "out") != first


@pytest.mark.parametrize("name", ["segment", "compress"])
def test_a_batch_repeats_beside_its_inputs(verb, data, name):
    assert verb(name, "alice", "-o", "alice").exit_code == 0
    first = contents(data)
    with pytest.warns(iriskit.IrisWarning, match="the result of alice/left\\.png goes there"):
        assert (verb(name, "alice", "-o", "alice").exit_code, contents(data)) == (0, first)
    with pytest.raises(iriskit.IrisError, match="would replace this input"):
        verb(name, "alice", "-o", "alice", "--overwrite")


def test_segment_writes_all_of_an_image_s_files_or_none(verb, data):
    (data / "left.pupil.png").write_text("drawn by hand")
    before = contents(data)
    assert (verb("segment", "alice", "-o", ".").exit_code, contents(data)) == (2, before)


REPORTS = [
    f"evaluate {kind} m.csv --report" for kind in ("", "identification", "segmentation", "quality", "compression")
]
LONG_WORK = [*REPORTS, "calibrate m.csv --out", "train ordinal m.csv --out"]


@pytest.mark.parametrize("line", LONG_WORK)
def test_long_work_is_refused_before_it_starts(verb, data, line):
    iriskit.Gallery(data / "g.db").close()
    (data / "soft").symlink_to("alice/left.png")
    (data / "hard").hardlink_to(data / "mask.png")
    (data / "notes").write_text("mine")
    before = contents(data)
    causes = {"m.csv": "input", "soft": "input", "hard": "input", "g.db": "gallery", "notes/x": "cannot be written"}
    for name, cause in causes.items():
        with pytest.raises(iriskit.IrisError, match=cause):
            verb(*line.split(), name, "--overwrite")
    with pytest.raises(iriskit.IrisError, match="--overwrite"):
        verb(*line.split(), "notes")
    assert contents(data) == before


@pytest.mark.parametrize(
    "line",
    [
        "calibrate m.csv --encoder code.json --out code.json",
        "decompress alice -o alice",
        "fuse a.irt alice/left.png -o a.irt",
        "train encoder m.csv --start code.json --out code.json",
        "train quality m.csv --out mask.png",
        "train codec m.csv --arch cpdic --out m.csv",
        "train segmenter m.csv --teacher old --out old",
    ],
)
def test_an_input_is_never_replaced(verb, data, line):
    if line.startswith("train"):
        pytest.importorskip("torch")
    for name in ("a.irt", "old/labeller.onnx"):
        write_file(data / name, b"precious")
    with pytest.raises(iriskit.IrisError, match="would replace the input"):
        verb(*line.split(), "--overwrite")


def test_synth_resumes_and_a_report_repeats(verb, tmp_path):
    line = ["synth", "set", "--subjects", 1, "--captures", 2, "--width", 320, "--height", 240]
    assert verb(*line).exit_code == 0
    whole = contents(tmp_path)
    shutil.rmtree(tmp_path / "set/labels/0001/R")
    (tmp_path / "set/manifest.csv").unlink()
    with pytest.raises(iriskit.IrisError, match="--overwrite"):
        verb(*line[:-1], 260)
    assert verb(*line).exit_code == 0
    assert contents(tmp_path) == whole
    for _ in range(2):
        assert verb("evaluate", "segmentation", "set/manifest.csv", "--report", "r.html").exit_code == 0


def test_an_export_needs_overwrite(verb, tmp_path):
    iriskit.Gallery(tmp_path / "g.db").close()
    (tmp_path / "all.jsonl").write_text("last year's")
    with pytest.raises(iriskit.IrisError, match="overwrite"):
        verb("gallery", "export", "all.jsonl", "-g", "g.db")
    assert verb("gallery", "export", "all.jsonl", "-g", "g.db", "--overwrite").exit_code == 0
