import json

import pytest
from made_up import code

from iriskit.api.images import write_png
from iriskit.datasets.captures import load_captures
from iriskit.evaluation.identification import identification_of, identification_report
from iriskit.support.errors import IrisWarning, NoIrisError


def test_a_gallery_s_life_by_command(command, tmp_path, eye, monkeypatch):
    for name, key in {
        "in/Zoë/L/1": (1, 0),
        "in/Zoë/R/1": (2, 0),
        "in/bob/1": (3, 0),
        "in/eve": (3, 1),
        "p": (1, 1),
        "s": (9, 0),
    }.items():
        write_png(tmp_path / f"{name}.png", eye(*key).image)
    monkeypatch.setenv("IRISKIT_GALLERY", "people.db")
    missing = command("identify", "p.png")
    assert (missing.returncode, "no gallery" in missing.stderr, (tmp_path / "people.db").exists()) == (2, True, False)
    enrolled = command("enroll", "in")
    assert (enrolled.returncode, enrolled.stdout) == (2, "3 enrolled, 0 there already, 1 refused\n")
    assert "eve.png: this eye is already enrolled as 'bob'" in enrolled.stderr
    found = command("identify", "p.png", "s.png", "--json")
    assert found.returncode == 1
    assert [[c["subject"] for c in record["candidates"]] for record in json.loads(found.stdout)] == [["Zoë"], []]
    assert command("verify", "p.png", "-s", "Zoë", "--eye", "L").returncode == 0
    assert command("enroll", "in/eve.png", "-s", "eve", "--allow-duplicate").returncode == 0
    pairs = command("gallery", "duplicates")
    assert (pairs.stdout.split()[5:7], "expected time" in pairs.stderr) == (["bob", "eve"], True)
    assert command("gallery", "remove", "eve", "nobody").returncode == 2
    assert command("gallery", "upgrade", "--encoder", "gabor").returncode == 0
    assert command("gallery", "export", "all.jsonl").returncode == 0
    assert "duplicate check was skipped" in command("gallery", "import", "all.jsonl", "-g", "copy.db").stderr
    listed = json.loads(command("gallery", "list", "-g", "copy.db", "--json").stdout)
    assert [list(row.values()) for row in listed] == [["Zoë", 1, 1, 0, {}], ["bob", 0, 0, 1, {}]]


def test_identification_figures_count_failures_as_misses(small_manifest):
    captures = load_captures(small_manifest)  # four eyes of two subjects, four captures each
    templates = [code(number // 4, number % 4) for number in range(16)]
    templates[1], templates[5] = NoIrisError("shut"), code(2, 1)  # a failure, and a capture of the other subject
    with pytest.warns(IrisWarning, match="strangers match"):
        result = identification_of(captures, templates, templates[0].scheme.impostors)
    assert (result.enrolled, len(result.mated), len(result.strangers)) == (4, 12, 11)
    assert (result.cmc(1), result.cmc(4)) == (10 / 12, 11 / 12)
    assert result.summary()["at_stated_fpir"][1e-3] == {"fnir": 2 / 12, "fpir": 1 / 11}
    assert b"Cumulative match" in identification_report(result)
