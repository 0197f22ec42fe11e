"""Encryption, backups, and checking."""

import gzip
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
from made_up import code, crowd

import iriskit
from iriskit import Gallery

KEY, OTHER_KEY = bytes(range(32)), bytes(range(1, 33))
GOLDEN = Path(__file__).parent.with_name("golden")


def fill(gallery, eye):
    gallery.import_templates(crowd(300))
    gallery.enroll("Rumpelstiltskin", eye(1).image, attributes={"town": "Llanfairpwll"})
    gallery.mark_distinct("Rumpelstiltskin", "Rapunzel Hexenturm")
    return [b"Rumpelstiltskin", b"Llanfairpwll", b"Rapunzel", b"person 1299", code(1000).packed[:32], b"ftypjp2"]


def is_whole(gallery, eye):
    assert gallery.identify(eye(1, 1).image)[0].subject == gallery.subjects(search="llanfairpwll")[0].name
    assert gallery.verify("person 1299", code(1299, 1)) and gallery.image(301).size
    return bool(gallery.check()) and len(gallery) == 301


def test_a_key_can_be_set_changed_and_taken_off(location, eye):
    with Gallery(location) as gallery, Gallery(location) as stale:
        fill(gallery, eye)
        stale.load()
        for key in (KEY, OTHER_KEY):
            gallery.change_key(key)
            assert gallery.encrypted and is_whole(gallery, eye)
        for use in (lambda: stale.enroll("late", code(1)), lambda: stale.identify(code(1000)), lambda: list(stale)):
            with pytest.raises(iriskit.WrongKeyError):
                use()
        for key in (None, KEY):
            with pytest.raises(iriskit.WrongKeyError):
                Gallery(location, key=key)
        gallery.change_key(None)
        assert is_whole(stale, eye)
    with pytest.raises(iriskit.WrongKeyError, match="not encrypted"):
        Gallery(location, key=KEY)


@pytest.mark.parametrize("from_the_start", [True, False])
def test_nothing_is_left_in_the_clear(tmp_path, eye, from_the_start):
    with Gallery(path := tmp_path / "people.db", key=KEY if from_the_start else None) as gallery:
        traces = fill(gallery, eye)
        assert from_the_start or all(trace in path.read_bytes() for trace in traces)
        gallery.change_key(OTHER_KEY)
        gallery.export(tmp_path / "all.jsonl")
        gallery.backup(tmp_path / "backup.db")
    for file in tmp_path.iterdir():
        assert (file.stat().st_mode & 0o777, [t for t in [*traces, b'"template"'] if t in file.read_bytes()]) == (
            0o600,
            [],
        )
    before = path.read_bytes()
    for key in (KEY, b"short", "text" * 8):
        with pytest.raises(iriskit.IrisError, match="key"):
            Gallery(path, key=key)
    assert path.read_bytes() == before
    with Gallery(tmp_path / "copy.db") as copy:
        with pytest.raises(iriskit.WrongKeyError):
            copy.import_templates(tmp_path / "all.jsonl")
        copy.import_templates(tmp_path / "all.jsonl", key=OTHER_KEY)
        assert is_whole(copy, eye)


def test_sealed_rows_and_lines_cannot_be_swapped(tmp_path):
    with Gallery(path := tmp_path / "people.db", key=KEY) as gallery:
        gallery.import_templates(crowd(2))
        gallery.export(export := tmp_path / "all.jsonl")
        lines = export.read_bytes().splitlines(keepends=True)
        for content in (lines[:1], lines[:-1], [*lines[:2], lines[3], lines[2]]):
            export.write_bytes(b"".join(content))
            with pytest.raises(iriskit.GalleryError, match=r"cut short|altered"):
                gallery.import_templates(export)
        with closing(sqlite3.connect(path, isolation_level=None)) as raw:
            raw.execute("UPDATE iriskit_people SET name = (SELECT name FROM iriskit_people WHERE id = 1) WHERE id = 2")
        with pytest.raises(iriskit.GalleryError, match="damaged"):
            gallery.identify(code(1001, 1))


def test_corrections_leave_no_trace(tmp_path, eye):
    with Gallery(path := tmp_path / "people.db") as gallery:
        traces = fill(gallery, eye)
        gallery.set_attributes("Rumpelstiltskin", {"town": "Ely", "note": "x" * 900 + "Secretive"})
        gallery.rename("Rumpelstiltskin", "Somebody Else Entirely")
        gallery.merge("Somebody Else Entirely", into="person 1299", allow_mismatch=True)
        for name in ("person 1299", "person 1000"):
            gallery.remove(name)
    assert [trace for trace in [*traces, b"Secretive", b"Entirely"] if trace in path.read_bytes()] == []


def test_a_backup_under_load_is_whole_and_restores(location, tmp_path, eye):
    source, stop = tmp_path / "source.db", threading.Event()
    with Gallery(source, key=KEY) as gallery:
        fill(gallery, eye)
        secret = gallery.add_token("desk", "station")
        gallery.backup(tmp_path / "quiet.db")
    Gallery.restore(tmp_path / "quiet.db", location, KEY)
    with Gallery(location, key=KEY) as gallery:
        assert is_whole(gallery, eye) and gallery.audit(action="restore") and gallery.tokens()[0].name == "desk"
        assert secret.encode() not in source.read_bytes()

        def enrol():
            for person in range(0, 900, 2):
                if not stop.is_set():
                    gallery.enroll(str(person), {"left": code(person), "right": code(person + 1)})

        (load := threading.Thread(target=enrol)).start()
        for number in range(3):
            gallery.backup(tmp_path / f"{number}.db")
        stop.set()
        load.join()
    for number in range(3):
        with Gallery(tmp_path / f"{number}.db", key=KEY) as backup:
            found = backup.check()
            assert (
                found and found.captures - 300 == len(backup.audit(action="enroll")) == 2 * (found.subjects - 301) + 1
            )
    for place in (location, source):
        with pytest.raises(iriskit.IrisError, match="never replaced"):
            Gallery.restore(tmp_path / "quiet.db", place, KEY)
    assert not list(tmp_path.glob("*.part"))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE iriskit_images SET record = substr(record, 1, 500)", "images"),
        ("UPDATE iriskit_people SET attributes = x'7b' WHERE id = 301", "subjects: 301"),
        ("UPDATE iriskit_enrolled SET subject = 5 WHERE id = 6", "blocks"),
        ("DELETE FROM iriskit_words WHERE subject = 9", "subjects: 9"),
        ("DELETE FROM iriskit_events WHERE id = 2", "audit trail"),
    ],
)
def test_a_check_finds_damage_and_a_restore_refuses_it(tmp_path, eye, statement, words):
    with Gallery(path := tmp_path / "people.db") as gallery:
        fill(gallery, eye)
        with closing(sqlite3.connect(path, isolation_level=None)) as raw:
            raw.execute(statement)
        assert words in " ".join(gallery.check().faults)
    with pytest.raises(iriskit.GalleryError, match="damaged"):
        Gallery.restore(path, tmp_path / "restored.db")
    assert not (tmp_path / "restored.db").exists()


def test_a_file_that_is_moved_or_replaced_is_noticed(tmp_path):
    path, other = tmp_path / "people.db", tmp_path / "other.db"
    for place, person in ((path, 1), (other, 2), (tmp_path / "third.db", 3)):
        with Gallery(place) as gallery:
            gallery.enroll(f"person {person}", code(person))
    with Gallery(path, audit_reads=False) as gallery:
        assert gallery.identify(code(1))
        path.rename(tmp_path / "moved.db")
        with pytest.raises(iriskit.GalleryError, match="moved"):
            gallery.identify(code(1))
        other.rename(path)
        assert (gallery.identify(code(1)), list(gallery)) == ([], ["person 2"])
        path.write_bytes((tmp_path / "third.db").read_bytes())
        assert (gallery.identify(code(2)), list(gallery)) == ([], ["person 3"])


def test_version_2_galleries_and_exports_open(tmp_path, eye):
    (tmp_path / "old.db").write_bytes(gzip.decompress((GOLDEN / "gallery-v2.db.gz").read_bytes()))
    with Gallery(tmp_path / "old.db", create=False, key=KEY) as old, Gallery(tmp_path / "new.db") as new:
        new.import_templates(GOLDEN / "gallery-v2.jsonl", key=KEY)
        for gallery in (old, new):
            assert gallery.subjects(search="zoe") == [iriskit.Subject("P-17", 1, 0, 0, {"name": "Zoë"})]
            assert gallery.captures("P-17")[0].enrolled_by == "desk" and gallery.check().images == 1
            assert gallery.enroll("twin", eye(1, 1).image).added
        assert old.tokens()[0].role == "station"
