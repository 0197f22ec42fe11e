import os
from pathlib import Path

import numpy as np
import pytest

import iriskit
from iriskit.api.images import png_bytes
from iriskit.datasets.captures import Capture, hold_out, load_captures

SAVED = {
    "clean": "path,subject,eye\na/1.png,007,L\na/2.png,Zoë,R\n",
    "spreadsheet": "\ufeffPath;Subject;Eye;;\r\na\\1.png;007;Left;;\r\n;;;;\r\na\\2.png;Zoë;right;;\r\n",
    "notes": 'path,subject,eye,note\na/1.png,"007" ,L,"dark,\nblurred, shut, redo"\na/2.png,Zoe\u0308,R,at 5"',
    "titled": 'Our eyes, 2027\n\nnote\teye\tsubject\tpath\nx\tl\t 007 \t"a/1.png"\ny\tOD\tZoë\ta/2.png',
}


@pytest.mark.parametrize("form", SAVED)
def test_manifests_as_people_save_them(tmp_path, form):
    (tmp_path / "m.csv").write_bytes(SAVED[form].encode())
    expected = [Capture(tmp_path / "a/1.png", "007", "left"), Capture(tmp_path / "a/2.png", "Zoë", "right")]
    assert load_captures(tmp_path / "m.csv") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,who\n", "no header"),
        (b"path,subject,eye\n", "no images"),
        (b"path,subject,eye\na,1,up", "line 2: eye is 'up'"),
        (b"path,subject,eye\na,,L", "line 2 has no subject"),
        (b"path,subject,eye\na,Doe, Jo,L", "line 2 has more cells"),
        (b"path,subject,eye\na,1,L\na,1,L", "listed twice"),
        (b"path,subject,eye\na,Zo\xeb,L", "UTF-8"),
        (b'path,subject,eye,note\na.png,A,L,"blurred\nb.png,B,L,ok\n', "line 2 opens a quote"),
        (b'path,subject,eye,note\na.png,A,L,"blurred\nb.png,B,L,at 5"\nc.png,C,L,ok', "line 2 opens a quote"),
        (b'path,subject,eye,note\na.png,A,L,"blurred\nb.png,B,L,"ok"\n', "line 2 opens a quote"),
        (b'path,subject,eye,note\na.png,A,L,ok\nb.png,B,L,"ok', "line 3 opens a quote"),
        (b'path,subject,eye,"note\na.png,A,L,5"\nb.png,B,L,ok', "line 1 opens a quote"),
        pytest.param(b'path,subject,eye\n"' + b"a.png,A,L\n" * 20_000, "line 2 opens a quote", id="long"),
    ],
)
def test_bad_manifests_name_their_cause(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(iriskit.DataSetError, match=rf"m\.csv: .*{cause}"):
        load_captures(tmp_path / "m.csv")


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("name", "subject", "eye"),
    [
        ("012/R/S1012R01.jpg", "012", "right"),
        ("S1012R01.jpg", "S1012", "right"),
        ("012/06_R.BMP", "012", "right"),
        ("012/right/aevar1.bmp", "012", "right"),
        ("012/2/012_2_4.bmp", "012", ""),
        ("012/012_1_1.bmp", "012", ""),
        ("07/2L/S3072L01.jpg", "07-2", "left"),
        ("Sessao_2/12/Img_12_2_5.jpg", "12", ""),
        ("CLASSES_400_300_Part1/C23_S1_I4.tiff", "12", "right"),
        ("C24_S2_I15.tiff", "12", "left"),
        ("012L_3.png", "012", "left"),
        ("012/012_left.png", "012", "left"),
        ("ann_lee_Right_2.png", "ann_lee", "right"),
        ("012/session1/L/1.png", "012", "left"),
        ("train/Session 2/012/OD/1.png", "012", "right"),
        ("left/ann/2026-03-01/1.png", "ann", "left"),
        ("ann/L/gaze_right.png", "ann", "left"),
    ],
)
def test_layouts(tmp_path, name, subject, eye):
    assert load_captures(lay_out(tmp_path, name)) == [Capture(tmp_path / name, subject, eye)]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["ann/indoors/L/1.png"], "could be 'ann' or 'indoors'"),
        (["001/2/L/1.png"], "could be '001' or '2'"),
        (["upol/012L_3.png"], "could be 'upol' or '012'"),
        (["people/ann_left.png", "people/bob_left.png"], "one person's or two"),
        (["ann/L/01_R.bmp"], "its folder for the other"),
        (["train/L/1.png", "test/L/1.png"], "names nobody"),
        (["ann/1.png"], "which eye ann/1.png"),
    ],
)
def test_an_ambiguous_layout_is_refused_by_name(tmp_path, names, cause):
    with pytest.raises(iriskit.DataSetError, match=cause):
        load_captures(lay_out(tmp_path, *names))


def test_a_person_may_be_called_as_a_split_is(tmp_path):
    assert [c.subject for c in load_captures(lay_out(tmp_path, "Ann/L/1.png", "Val/L/1.png"))] == ["Ann", "Val"]


def test_a_scan_follows_links_reads_contents_and_lists_the_rest(tmp_path):
    litter = "set/1/L/Thumbs.db", "set/1/L/._1.png", "set/.DS_Store", "set/__MACOSX/1/L/1.png"
    lay_out(tmp_path, "set/1/L/1.png", "elsewhere/L/1.png", "set/notes.txt", "set/.old/L/1.png", *litter)
    folder = tmp_path / "set"
    for name, target in {"0": "1", "2": "../elsewhere", "1/loop": "..", "up": ".."}.items():
        (folder / name).symlink_to(target)
    (folder / "1/L/2").write_bytes(png_bytes(np.zeros((4, 4), np.uint8)))
    (folder / "1/L/3.bin").write_bytes(b"IIR\0")
    os.mkfifo(folder / "pipe.png")
    with pytest.warns(iriskit.IrisWarning) as caught:
        found = [str(capture.path.relative_to(folder)) for capture in load_captures(folder)]
    assert found == ["1/L/1.png", "1/L/2", "1/L/3.bin", "2/L/1.png"]
    listed = {str(warning.message).removeprefix(f"left out {folder}/").split(":")[0] for warning in caught}
    assert listed == {".old", "notes.txt", "0", "1/loop", "up", "pipe.png"}


def test_what_cannot_be_read_is_an_error(tmp_path, monkeypatch):
    def iterdir(path, real=Path.iterdir):  # permissions would not stop root
        if path.name == "2":
            raise PermissionError(13, "Permission denied")
        return real(path)

    lay_out(tmp_path, "1/L/1.png", "2/L/1.png")
    (tmp_path / "3").symlink_to("gone")
    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.raises(iriskit.DataSetError, match="2: cannot be read: Permission denied"):
        load_captures(tmp_path)
    errors = {}
    assert len(load_captures(tmp_path, on_unreadable=errors.__setitem__)) == 1
    assert [path.name for path in errors] == ["2", "3"]


def test_holding_out_keeps_subjects_whole_and_reaches_the_minimum():
    captures = [Capture(Path(f"{s}{eye}"), str(s), eye) for s in range(30) for eye in ("left", "right")]
    kept, held = hold_out(captures, 0.1, min_eyes=20)
    assert (len(kept), len(held)) == (40, 20)
    assert not {c.subject for c in kept} & {c.subject for c in held}


@pytest.mark.parametrize(
    ("file", "labels"),
    [
        ("ann/Left.png", ("ann", "left")),
        ("ann/1.png", ("ann", "")),
        ("ann.b.png", ("ann.b", "")),
        ("L/1.png", None),
        ("04_R.bmp", None),
        ("right.png", None),
    ],
)
def test_a_folder_to_enrol_is_read_unless_it_is_one_subject_s(tmp_path, file, labels):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    if labels:
        assert load_captures(tmp_path, need_eyes=False)[0].identity == labels
    else:
        with pytest.raises(iriskit.DataSetError, match="one subject's folder"):
            load_captures(tmp_path, need_eyes=False)
