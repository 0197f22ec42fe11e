import json

import pytest
from made_up import code, crowd

import iriskit
from iriskit.gallery import all_pairs
from iriskit.gallery.index import Snapshot

PAIRS = {("person 1003", "again 1003"), ("person 1700", "again 1700"), ("person 3390", "again 3390")}


@pytest.fixture(scope="module")
def people():
    return [*crowd(2400), *((f"again {person}", code(person, 1, turn=5)) for person in (1003, 1700, 3390))]


@pytest.fixture
def gallery(tmp_path, people):
    with iriskit.Gallery(tmp_path / "people.db") as opened:
        opened.import_templates(people)
        yield opened


@pytest.fixture
def blocks_asked(monkeypatch):
    """Count the blocks that are compared, saving after each. The fifth is interrupted, once."""
    asked, ask = [], Snapshot.ask

    def counting(snapshot, queries):
        asked.extend(queries)
        if len(asked) == 5:
            raise KeyboardInterrupt
        return ask(snapshot, queries)

    monkeypatch.setattr(Snapshot, "ask", counting)
    monkeypatch.setattr(all_pairs, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(all_pairs, "_MOST_IN_A_ROUND", 1)
    return asked


def names(pairs):
    return {(pair.first, pair.second) for pair in pairs}


def test_the_fast_comparison_finds_what_the_exact_one_does(gallery):
    assert names(found := gallery.duplicates(fast=True)) == PAIRS
    assert found == gallery.duplicates()


def test_a_run_resumes_and_follows_later_changes(gallery, tmp_path, blocks_asked):
    checkpoint = tmp_path / "progress.json"
    with pytest.raises(KeyboardInterrupt):
        gallery.duplicates(fast=True, checkpoint=checkpoint)
    assert names(gallery.duplicates(fast=True, checkpoint=checkpoint)) == PAIRS
    assert len(blocks_asked) == 5 + 6
    assert "person" not in checkpoint.read_text()

    gallery.remove("person 1003")
    gallery.import_templates([("late", code(2500, 1))])  # which takes the freed place, in the first block
    found = gallery.duplicates(fast=True, checkpoint=checkpoint)
    assert names(found) == PAIRS - {("person 1003", "again 1003")} | {("person 2500", "late")}
    assert len(blocks_asked) <= 11 + 2


def test_a_checkpoint_serves_only_its_own_run(tmp_path):
    checkpoint, notes = tmp_path / "progress.json", tmp_path / "notes.json"
    notes.write_text(text := json.dumps({"my": "notes"}))
    with iriskit.Gallery(tmp_path / "a.db") as first, iriskit.Gallery(tmp_path / "b.db") as second:
        first.import_templates([("ann", code(1)), ("anne", code(1, 1))])
        assert len(first.duplicates(fast=True, checkpoint=checkpoint)) == 1
        with pytest.warns(iriskit.IrisWarning, match="starts again"):
            assert len(first.duplicates(checkpoint=checkpoint)) == 1
        with pytest.raises(iriskit.GalleryError, match="another gallery"):
            second.duplicates(checkpoint=checkpoint)
        for other in (notes, tmp_path / "b.db"):
            with pytest.raises(iriskit.GalleryError, match="not a checkpoint"):
                first.duplicates(checkpoint=other)
    assert notes.read_text() == text


def test_the_command_takes_both_options(gallery, command, tmp_path):
    found = command("gallery", "duplicates", "-g", "people.db", "--fast", "--checkpoint", "progress.json", "--json")
    assert {(pair["first"], pair["second"]) for pair in json.loads(found.stdout)} == PAIRS
    assert (tmp_path / "progress.json").stat().st_mode & 0o077 == 0
