from pathlib import Path

import pytest

import iriskit
from iriskit.datasets import Capture, hold_out, load_captures

SAVED = {
    "clean": "path,subject,eye\na/1.png,007,L\na/2.png,Zoë,R\n",
    "spreadsheet": "\ufeffPath;Subject;Eye;;\r\na\\1.png;007;Left;;\r\n;;;;\r\na\\2.png;Zoë;right;;\r\n",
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
    ],
)
def test_bad_manifests_name_their_cause(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(iriskit.DataSetError, match=rf"m\.csv: .*{cause}"):
        load_captures(tmp_path / "m.csv")


@pytest.mark.parametrize("name", ["012/R/S1012R01.jpg", "012/06_R.BMP", "012/right/aevar1.bmp"])
def test_native_layouts(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True)
    for file in (
        tmp_path / name,
        (tmp_path / name).with_name("Thumbs.db"),
        (tmp_path / name).with_name("._x.jpg"),
    ):
        file.touch()
    assert load_captures(tmp_path) == [Capture(tmp_path / name, "012", "right")]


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
