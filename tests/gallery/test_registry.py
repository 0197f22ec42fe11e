"""Both eyes, corrections, duplicates, safe imports and the audit trail, on SQLite and PostgreSQL alike."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from made_up import code, crowd

import iriskit
from iriskit import Gallery, Subject


def both(left, right, capture=0):
    return {"left": code(left, capture), "right": code(right, capture)}


def test_both_eyes_are_enrolled_whole_or_not_at_all(gallery):
    result = gallery.enroll("Ann", both(1, 2))
    assert (result.eye, result.new_eye, result.captures) == ("both", False, (1, 2))
    assert not gallery.enroll("Ann", both(1, 2)).added
    for error, eyes in ((iriskit.DuplicateEyeError, both(3, 2, 1)), (iriskit.WrongEyeError, both(3, 3))):
        with pytest.raises(error):
            gallery.enroll("Bea", eyes)
    with pytest.raises(iriskit.WrongEyeError):
        gallery.enroll("Ann", both(1, 4, 1))
    assert gallery.subjects() == [Subject("Ann", 1, 1, 0)]
    verdict = gallery.verify("Ann", both(1, 2, 1))
    assert verdict.left.match and verdict.right.match and not gallery.verify("Ann", both(3, 4))


def test_a_batch_gives_nobody_half_an_identity(gallery):
    gallery.enroll("Ann", code(2), "right")
    rows = [("Bea", code(1), "left"), ("Cy", code(5), "left"), ("Bea", code(2, 1), "right"), ("Cy", b"junk", "right")]
    rows += [("Di", code(6), "left"), ("Di", b"junk", "left")]
    outcomes = [type(result).__name__ for result in gallery.enroll_all(rows)]
    assert outcomes == [
        "DuplicateEyeError",
        "EnrollmentError",
        "DuplicateEyeError",
        "ImageError",
        "Enrollment",
        "ImageError",
    ]
    assert list(gallery) == ["Ann", "Di"]


def test_a_new_eye_of_someone_known_is_pointed_out(gallery):
    given = ((code(1), "left"), (code(1, 1), "left"), (code(2), "right"), (code(2, 1), "right"))
    assert [gallery.enroll("Ann", *each).new_eye for each in given] == [False, False, True, False]
    assert sum("new_eye" in event.detail for event in gallery.audit()) == 1


def test_people_are_found_by_id_or_attributes(gallery):
    gallery.import_templates(crowd(600))
    gallery.enroll("P-17", code(1), attributes={"name": "Zoë Lee", "born": "1990-04-03"})
    gallery.enroll("P-18", code(2), attributes={"name": "Ann Lee"})
    for text, expected in (("LEE", ["P-17", "P-18"]), ("lee zoe", ["P-17"]), ("1990-04-03", ["P-17"]), ("Le", [])):
        assert [subject.name for subject in gallery.subjects(search=text)] == expected
    assert [s.name for s in gallery.subjects(299, 2, search="person")] == ["person 1299", "person 1300"]
    with pytest.raises(iriskit.EnrollmentError, match="another 'name'"):
        gallery.enroll("P-18", code(2, 1), attributes={"name": "Bob"})
    gallery.enroll("P-18", code(2, 1), attributes={"born": "2001"})
    gallery.set_attributes("P-18", {"name": None, "town": "Ely"})
    assert gallery.subject("P-18").attributes == {"born": "2001", "town": "Ely"}
    assert [[s.name for s in gallery.subjects(search=text)] for text in ("ann", "ely")] == [[], ["P-18"]]
    for bad in ({"age": 7}, {"": "x"}, ["name"]):
        with pytest.raises(iriskit.IrisError, match="attribute"):
            gallery.enroll("P-19", code(3), attributes=bad)


def test_captures_can_be_looked_at_and_taken_out(gallery, eye):
    gallery.acting_as("desk 2").enroll("Ann", {"left": eye(1).image, "right": code(2)})
    gallery.enroll("Ann", code(2, 1), "right")
    first, second, third = gallery.captures("Ann")
    assert (first.eye, first.enrolled_by, first.has_image, second.quality) == ("left", "desk 2", True, None)
    assert abs(first.time - datetime.now(UTC)) < timedelta(hours=1) and first.quality > 50
    assert iriskit.compare(gallery.image(first.id), eye(1, 1).image)
    gallery.remove_capture(second.id)
    gallery.remove("Ann", "left")
    assert (gallery.captures("Ann"), gallery.identify(eye(1).image)) == ([third], [])
    for gone in (first.id, second.id, third.id, 2**70, "1", True):
        with pytest.raises(iriskit.UnknownSubjectError):
            gallery.image(gone)
    gallery.remove_capture(third.id)
    assert (list(gallery), gallery.enroll("Bob", code(3)).captures) == ([], (4,))


def test_renaming_and_merging_keep_captures_and_history(gallery):
    gallery.enroll("Anne", both(1, 2), attributes={"born": "1990", "town": "Ely"})
    gallery.enroll("Ann L", code(1, 1), "left", attributes={"born": "1991"}, allow_duplicate=True)
    gallery.enroll("Bob", code(3), "left")
    with pytest.raises(iriskit.EnrollmentError, match="merge"):
        gallery.rename("Anne", "Bob")
    with pytest.raises(iriskit.WrongEyeError):
        gallery.merge("Bob", into="Anne")
    gallery.rename("Ann L", "Ann")
    assert gallery.merge("Anne", into="Ann") == {"born": "1990"}
    assert gallery.subject("Ann") == Subject("Ann", 2, 1, 0, {"born": "1991", "town": "Ely"})
    assert [c.id for c in gallery.captures("Ann")] == [1, 2, 3]
    assert [found.subject for found in gallery.identify(code(2, 1))] == ["Ann"]
    assert (list(gallery), gallery.duplicates(), bool(gallery.check())) == (["Ann", "Bob"], [], True)
    assert sorted(event.capture for event in gallery.audit("Ann", action="enroll")) == [1, 2, 3]


def test_a_duplicate_is_data_and_can_be_settled(gallery, location, tmp_path):
    gallery.enroll("Ann", both(1, 2))
    with pytest.raises(iriskit.DuplicateEyeError) as refusal:
        gallery.enroll("Bea", code(2, 1), "left")
    (pair,) = refusal.value.duplicates
    assert pair == iriskit.Duplicate("Ann", "Bea", pair.distance, "right", "left", 2, None)
    gallery.mark_distinct("Ann", "Bea")
    gallery.enroll("Bea", code(2, 1), "left")
    gallery.rename("Bea", "Beatrice")
    gallery.enroll("Beatrice", code(2, 2), "left")
    gallery.import_templates([("Cy", code(1, 1))])
    assert [(p.first, p.second, p.first_eye, p.first_capture, p.second_capture) for p in gallery.duplicates()] == [
        ("Ann", "Cy", "left", 1, 5)
    ]
    gallery.mark_distinct("Cy", "Ann")
    gallery.export(tmp_path / "all.jsonl")
    with Gallery(tmp_path / "other.db") as other:
        other.import_templates(tmp_path / "all.jsonl", check=True)
        assert gallery.duplicates() == other.duplicates() == []
    with pytest.raises(iriskit.DuplicateEyeError):  # a finding is for that pair alone
        gallery.enroll("Bea", code(2, 3))


def test_two_people_of_one_name_are_not_merged_by_an_import(gallery, tmp_path):
    gallery.enroll("Ann", both(1, 2))
    gallery.enroll("Bob", code(5), "left", attributes={"born": "1990"})
    with Gallery(tmp_path / "station.db") as station:
        station.enroll("Ann", code(3), "left")
        station.enroll("Bob", code(6), "right", attributes={"born": "1970"})
        station.enroll("Cy", code(1, 1))
        station.export(export := tmp_path / "station.jsonl")
    before, report = gallery.subjects(), gallery.check_import(export)
    assert (report.added, list(report.contradictions), report.new_eyes) == (3, ["Ann", "Bob"], ["Bob"])
    assert [(pair.first, pair.second) for pair in report.duplicates] == [("Ann", "Cy")]
    for source in (export, [("Ann", code(3))]):
        with pytest.raises(iriskit.WrongEyeError, match="'Ann'"):
            gallery.import_templates(source)
    with pytest.raises(iriskit.DuplicateEyeError):
        gallery.import_templates([("Di", code(8)), ("Ed", code(8, 1))], check=True)
    with pytest.raises(iriskit.WrongEyeError):
        gallery.import_templates([("Di", code(8), "left"), ("Di", code(9), "left")], check=True)
    assert gallery.subjects() == before
    assert gallery.import_templates([("Bob", code(6), "right"), ("Bob", code(5, 1), "left")]) == 2
    gallery.import_templates(export, allow_mismatch=True)
    assert gallery.check().mixed == ["Ann"]


def test_a_poor_probe_is_not_called_a_stranger(tmp_path, eye):
    poor = eye(9, defocus=8).image
    with Gallery(tmp_path / "g") as gallery:
        gallery.enroll("Ann", eye(1).image)
        for call in (gallery.identify, lambda probe: gallery.verify("Ann", probe)):
            with pytest.raises(iriskit.PoorCaptureError, match="too poor to tell: out of focus") as refusal:
                call(poor)
            assert refusal.value.advice[0] == "out of focus"
            assert not call(eye(2).image)
        assert [type(each) for each in gallery.identify_all([poor, eye(2).image])] == [iriskit.PoorCaptureError, list]


def test_the_trail_tells_who_did_what_and_forgets_names(gallery, location, eye, tmp_path):
    desk, started = gallery.acting_as("desk"), datetime.now(UTC)
    desk.enroll("Ann", eye(1).image, attributes={"town": "Ely"}, allow_poor=True)
    desk.enroll_all([("Bea", eye(1, 1).image), ("Cy", np.zeros((99, 99), np.uint8))])
    desk.verify("Ann", code(7), fmr=0.001)
    desk.identify(eye(1, 1).image)
    desk.image(1)
    desk.export(tmp_path / "all.jsonl")
    expected = [
        ("enroll", "done", "Ann", None, "allow_poor"),
        ("enroll", "refused", None, "Ann", "DuplicateEyeError"),
        ("enroll", "refused", None, None, "NoIrisError"),
        ("verify", "no match", "Ann", None, "fmr=0.001"),
        ("identify", "match", "Ann", None, ""),
        ("image", "done", "Ann", None, ""),
        ("export", "done", None, None, ""),
    ]
    assert [(e.action, e.outcome, e.subject, e.other, e.detail) for e in gallery.audit(actor="desk")[::-1]] == expected
    assert [
        len(gallery.audit(**only)) for only in ({"subject": "Ann"}, {"outcome": "refused"}, {"since": started})
    ] == [5, 2, 7]
    assert [event.id for event in gallery.audit(before=5, limit=2)] == [4, 3]
    gallery.remove("Ann")
    with Gallery(location) as other:
        other.identify(code(9))
    trail = gallery.audit()
    assert ([event.action for event in trail[:2]], trail[1].subject_id) == (["identify", "remove"], 1)
    assert "Ann" not in repr(trail) and "Ely" not in repr(trail)


def test_searches_stop_when_they_cannot_be_recorded(tmp_path, monkeypatch):
    def full_disk(*_):
        raise iriskit.GalleryError("the disk is full")

    with Gallery(tmp_path / "g") as gallery:
        with monkeypatch.context() as fault:
            fault.setattr("iriskit.gallery.audit.write_notes", full_disk)
            gallery.identify(code(1))
            if timer := gallery._trail._timer:
                timer.join()
            with pytest.raises(iriskit.GalleryError, match="full"):
                gallery.identify(code(1))
        assert len(gallery.audit(action="identify")) == 2
