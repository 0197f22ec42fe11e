"""The SQLite file: who can read it, what stays in it, and what is made of a bad one."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from made_up import code, crowd

import iriskit
from iriskit import Gallery

GOLDEN = Path(__file__).parent.with_name("golden")


def test_nothing_of_removed_people_remains(tmp_path, eye):
    rng, path = np.random.default_rng(0), tmp_path / "people.db"
    # Names of many lengths, added and removed in rounds, are what makes SQLite move rows about.
    people = [(rng.bytes(rng.integers(8, 300)).hex(), code(number)) for number in range(450)]
    with Gallery(path) as gallery:
        gallery.enroll("Rumpelstiltskin", eye(1).image)
        with closing(sqlite3.connect(path)) as raw:
            (record,) = raw.execute("SELECT record FROM iriskit_images").fetchone()
        traces = [b"Rumpelstiltskin", record[200:232], record[-32:], iriskit.encode(eye(1).image).packed[:32]]
        assert all(trace in path.read_bytes() for trace in traces)
        gallery.upgrade("gabor")
        gallery.upgrade()
        for start in range(0, len(people), 150):
            gallery.import_templates(people[start : start + 150])
            for name, template in people[start : start + 110]:
                gallery.remove(name)
                traces += [name.encode()[:16], template.packed[:32]]
        gallery.remove("Rumpelstiltskin")
        gallery.export(tmp_path / "rest.jsonl")
        assert sorted(file.name for file in tmp_path.iterdir()) == ["people.db", "rest.jsonl"]
        for file in tmp_path.iterdir():
            content = file.read_bytes()
            assert (file.stat().st_mode & 0o777, [trace for trace in traces if trace in content]) == (0o600, [])
        assert len(gallery) == 120


def altered(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as raw:
        raw.execute(statement)


def replaced(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"name,eye\n" * 500), "not a gallery"),
        (lambda path: altered(path, "ALTER TABLE iriskit_settings RENAME TO invoices"), "not a gallery"),
        (lambda path: altered(path, "UPDATE iriskit_settings SET version = 3"), "version 3"),
        (lambda path: path.write_bytes(path.read_bytes()[:500_000]), "damaged"),
        (lambda path: altered(path, "DELETE FROM iriskit_blocks"), "damaged"),
        (lambda path: altered(path, "DROP TABLE iriskit_enrolled"), "damaged"),
        (lambda path: replaced(path, code(1000).packed[:16], bytes(16)), "damaged"),
        (lambda path: replaced(path, b"person 1001", b"person 1009"), "damaged"),
        (lambda path: replaced(path, b'"typical_bits": 1', b'"typical_bits": 2'), "encoder cannot be used"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(tmp_path, spoil, words):
    with Gallery(path := tmp_path / "people.db") as gallery:
        gallery.import_templates(crowd(3))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(iriskit.GalleryError, match=words), Gallery(path) as gallery:
        gallery.enroll("new", code(1001, 1))
    assert path.read_bytes() == before


def test_a_wrong_place_makes_nothing_and_shows_no_password(tmp_path):
    for place, create in ((tmp_path / "typo", False), (tmp_path, True), (tmp_path / "a/b", True), ("mysql://x", True)):
        with pytest.raises(iriskit.GalleryError):
            Gallery(place, create)
    with pytest.raises(iriskit.GalleryError) as refusal:
        Gallery(f"postgresql://me:hunter2@/db?host={tmp_path}&password=hunter2")
    assert "hunter2" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_version_1_galleries_and_exports_open(tmp_path, eye):
    (tmp_path / "old.db").write_bytes(gzip.decompress((GOLDEN / "gallery-v1.db.gz").read_bytes()))
    with Gallery(tmp_path / "old.db", create=False) as old, Gallery(tmp_path / "new.db") as new:
        new.import_templates(GOLDEN / "gallery-v1.jsonl")
        for gallery in (old, new):
            assert gallery.keeps_images
            assert gallery.encoder.scheme.identity != iriskit.load_encoder("gabor").scheme.identity
            assert gallery.subjects() == [iriskit.Subject("Zoë", 1, 0, 0), iriskit.Subject("bob", 0, 0, 1)]
            assert gallery.identify(eye(1, 1).image)[0].subject == "Zoë"
            gallery.upgrade()
            assert gallery.verify("bob", eye(2, 1).image)
