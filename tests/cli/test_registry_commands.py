import json

import pytest
from made_up import code

import iriskit
from iriskit.api.images import write_png


def test_a_registry_is_run_from_the_command_line(verb, tmp_path, monkeypatch, eye):
    def answer(*arguments):
        return json.loads(verb(*arguments, "--json").stdout)

    for name, key in {"a": (1, 0), "b": (2, 0), "b2": (2, 1), "c": (3, 0)}.items():
        write_png(tmp_path / f"{name}.png", eye(*key).image)
    monkeypatch.setenv("IRISKIT_GALLERY", "people.db")
    verb("enroll", "-s", "P-1", "--both-eyes", "a.png", "b.png", "-a", "name=Ann Lea")
    verb("gallery", "new-key", "key")
    verb("gallery", "change-key", "--new-key-file", "key")
    with pytest.raises(iriskit.WrongKeyError):
        verb("gallery", "list")
    monkeypatch.setenv("IRISKIT_KEY_FILE", "key")
    refused = answer("enroll", "-s", "P-2", "--both-eyes", "c.png", "b2.png")
    assert [row["duplicates"][0]["first"] for row in refused] == ["P-1", "P-1"]
    assert answer("verify", "-s", "P-1", "a.png", "b2.png")["right"]["match"]
    for line in (
        ("set", "P-1", "name=Ann Lee"),
        ("rename", "P-1", "P-7"),
        ("distinct", "P-7", "P-2"),
        ("image", 1, "-o", "1.png"),
    ):
        assert verb("gallery", *line).exit_code == 0
    (tmp_path / "m.csv").write_text("path,subject,eye,Born\nc.png,P-2,L,1990\nb2.png,P-2,R,\n")
    assert verb("enroll", "m.csv", "--attribute-column", "Born").exit_code == 0
    assert [[s["name"] for s in answer("gallery", "list", "--search", text)] for text in ("lee", "1990")] == [
        ["P-7"],
        ["P-2"],
    ]
    verb("gallery", "remove-capture", 3)
    verb("gallery", "merge", "P-2", "--into", "P-7")
    verb("gallery", "remove", "P-7", "--eye", "left")
    assert [capture["id"] for capture in answer("gallery", "show", "P-7")["captures"]] == [2, 4]
    (tmp_path / "P-7").mkdir()
    (tmp_path / "P-7/right.irt").write_bytes(code(9).to_bytes())
    (tmp_path / "t.csv").write_text("path,subject,eye\nP-7/right.irt,P-7,right\n")
    assert verb("gallery", "import", "t.csv", "--dry-run").exit_code == 1
    assert len(verb("gallery", "token", "add", "desk", "--role", "station").stdout.strip()) == 43
    verb("gallery", "token", "revoke", "desk")
    verb("gallery", "backup", "monday.db")
    verb("gallery", "restore", "monday.db", "-g", "again.db")
    monkeypatch.setenv("IRISKIT_GALLERY", "again.db")
    assert answer("gallery", "token", "list")[0]["revoked"] and answer("gallery", "check")["captures"] == 2
    assert [event["action"] for event in answer("gallery", "audit", "--limit", 3)] == ["check", "restore", "backup"]
    assert answer("gallery", "info")["encrypted"] and "merge" in verb("gallery", "audit", "-s", "P-7").stdout
    with pytest.raises(iriskit.IrisError, match="never replaced"):
        verb("gallery", "new-key", "key")
