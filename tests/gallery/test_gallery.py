"""Enrolment and search, on SQLite and PostgreSQL alike."""

import itertools
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from made_up import code, crowd, recalibrated

import iriskit
from iriskit import Gallery, Subject
from iriskit.core.impostors import ImpostorModel, per_try
from iriskit.quality.predictor import Predictor
from iriskit.segmentation.compact import CompactSegmenter


def names(candidates):
    return [candidate.subject for candidate in candidates]


def test_a_person_is_enrolled_found_and_removed(gallery, eye, caplog):
    caplog.set_level(logging.DEBUG)
    assert gallery.identify(eye(1).image) == []
    assert gallery.enroll("alice", eye(1).image, "left").quality > 50
    gallery.enroll("alice", eye(1, 1).image, "left")
    gallery.enroll("alice", eye(2).image, "right")
    gallery.enroll("bob", eye(3).image)
    assert (len(gallery), "alice" in gallery, "Alice" in gallery, list(gallery)) == (2, True, False, ["alice", "bob"])
    assert gallery.subjects() == [Subject("alice", 2, 1, 0), Subject("bob", 0, 0, 1)]
    assert names(gallery.identify(eye(2, 1).image)) == ["alice"]
    assert gallery.identify(eye(4).image) == []
    assert gallery.verify("alice", eye(1, 2).image)
    assert not gallery.verify("alice", eye(1, 2).image, "right")
    assert not gallery.verify("bob", eye(1, 2).image)
    gallery.remove("alice")
    assert (list(gallery), gallery.identify(eye(1).image)) == (["bob"], [])
    for gone in (lambda: gallery.remove("alice"), lambda: gallery.verify("alice", code(1))):
        with pytest.raises(iriskit.UnknownSubjectError):
            gone()
    assert "alice" not in caplog.text


def test_any_name_comes_back_as_given(gallery):
    given = ["007", "7", "Zoe\u0301", "李雷 👁", "a\0b\n", "'); DROP TABLE x; --", "%", " bob", "bob", "=1+1"]
    for person, name in enumerate(given):
        gallery.enroll(name, code(person))
    assert [gallery.identify(code(person, 1))[0].subject for person in range(len(given))] == given
    assert "Zo\u00e9" in gallery
    for name in ("", " ", "x" * 1001, "\ud800", 7):
        with pytest.raises(iriskit.IrisError, match="name"):
            gallery.enroll(name, code(99))


def test_each_refusal_has_its_override(gallery, eye):
    gallery.enroll("alice", code(1), "left")
    blurred = cv2.GaussianBlur(eye(5).image, (0, 0), 6)
    for error, words, arguments, override in (
        (iriskit.PoorCaptureError, "focus", ("carol", blurred), "allow_poor"),
        (iriskit.DuplicateEyeError, "'alice'", ("bob", code(1, 1), "right"), "allow_duplicate"),
        (iriskit.WrongEyeError, "not match the left", ("alice", code(2), "left"), "allow_mismatch"),
        (iriskit.WrongEyeError, "matches their left", ("alice", code(2, 1), "right"), "allow_mismatch"),
        (iriskit.WrongEyeError, "say which", ("alice", code(3)), "allow_mismatch"),
    ):
        before = gallery.subjects()
        with pytest.raises(error, match=words):
            gallery.enroll(*arguments)
        assert gallery.subjects() == before
        assert gallery.enroll(*arguments, **{override: True}).added


def test_a_record_s_own_eye_is_used_in_enrolment_only(tmp_path, eye):
    left, right = iriskit.write_record(eye(1).image, "left"), tmp_path / "record.iso"
    right.write_bytes(iriskit.write_record(eye(2).image, "right"))
    with Gallery(tmp_path / "g") as gallery:
        with pytest.raises(iriskit.WrongEyeError, match=r"record\.iso: .* record says right"):
            gallery.enroll("A", right, "left")
        assert gallery.enroll("A", left).eye == "left"
        resumed, added, contrary = gallery.enroll_all([("A", left), ("A", right), ("A", left, "right")])
        assert (resumed, added.eye) == (iriskit.Enrollment("A", "left", False, None), "right")
        assert isinstance(contrary, iriskit.WrongEyeError)
        assert gallery.subjects() == [Subject("A", 1, 1, 0)]
        assert gallery.verify("A", iriskit.write_record(eye(1, 1).image, "right"))
        assert gallery.enroll("B", right, "left", allow_mismatch=True, allow_duplicate=True).eye == "left"


def test_a_record_that_was_stored_unlabelled_is_not_added_again(tmp_path, eye):
    with Gallery(tmp_path / "g") as gallery:
        record = iriskit.write_record(eye(1).image, "left")
        gallery.enroll("A", iriskit.read_image(record))
        assert not gallery.enroll_all([("A", record)])[0].added


def test_no_labels_or_order_give_a_subject_three_eyes(tmp_path):
    with Gallery(tmp_path / "g") as gallery:
        for number, sides in enumerate(itertools.product(("left", "right", None), repeat=3)):
            listed = [(str(number), code(3 * number + place), side) for place, side in enumerate(sides)]
            refused = [isinstance(result, iriskit.WrongEyeError) for result in gallery.enroll_all(listed)]
            assert any(refused), sides
            assert not refused[1] or sides[1] in (None, sides[0]), sides


def test_an_unlabelled_eye_takes_only_the_side_that_is_free(tmp_path):
    with Gallery(tmp_path / "g") as gallery:
        gallery.import_templates([("A", code(1)), ("A", code(1, 1)), ("A", code(2), "left")])
        with pytest.raises(iriskit.WrongEyeError, match="not match the left"):
            gallery.enroll("A", code(1, 2), "left")
        assert gallery.enroll("A", code(1, 2), "right").added
        gallery.import_templates([("B", code(3)), ("B", code(3, 1))])
        assert gallery.enroll("B", code(4), "left").added


def test_bulk_enrolment_lists_refusals_and_resumes(gallery, eye):
    listed = [("a", eye(1).image, "left"), ("b", code(2)), ("c", b"junk"), ("d", code(2, 1)), ("e", code(3), "up")]
    gallery.enroll_all(listed[:1])
    outcomes = [getattr(result, "added", type(result)) for result in gallery.enroll_all(listed)]
    assert gallery.enroll_all(listed[:1])[0].quality is None  # so it was not encoded again
    assert outcomes == [False, True, iriskit.ImageError, iriskit.DuplicateEyeError, iriskit.IrisError]
    assert gallery.subjects() == [Subject("a", 1, 0, 0), Subject("b", 0, 0, 1)]


def test_other_connections_changes_are_seen(gallery, location):
    gallery.import_templates(crowd(600))
    assert names(gallery.identify(code(1001, 1))) == ["person 1001"]
    with Gallery(location, create=False) as other:
        other.remove("person 1001")
        assert gallery.identify(code(1001, 1)) == []
        other.enroll("late", code(5))  # into the slot that was freed
    assert (names(gallery.identify(code(5, 1))), gallery.load()) == (["late"], 600)


def test_the_threshold_follows_the_gallery_s_size(gallery):
    gallery.enroll("alice", code(1))
    impostors = gallery.encoder.scheme.impostors
    probes = (code(1, 1, flips) for flips in np.arange(0.40, 0.46, 0.002))
    faint = next(p for p in probes if 1e-5 < iriskit.compare(p, code(1)).fmr < 4e-4)
    (candidate,) = gallery.identify(faint)
    assert candidate.fpir == pytest.approx(impostors.fmr(candidate.distance))
    gallery.import_templates(crowd(299))
    assert gallery.identify(faint) == []
    assert "alice" in names(gallery.identify(faint, fpir=0.2))


def test_the_search_is_exact_and_the_fast_one_agrees(gallery):
    people = crowd(2400)
    gallery.import_templates(people)
    probe = code(1)
    all_distances = iriskit.distances(probe, [template for _, template in people])[0]
    threshold = probe.scheme.impostors.threshold(per_try(1 - 1e-12, len(people)))
    expected = {name: float(d) for (name, _), d in zip(people, all_distances, strict=True) if d <= threshold}
    assert expected
    assert {c.subject: c.distance for c in gallery.identify(probe, fpir=1 - 1e-12)} == expected
    assert len(gallery.identify(probe, fpir=1 - 1e-12, fast=True)) < len(expected)  # so the coarse pass ran
    for person, turn in ((1000, 0), (1300, 7), (2100, -7), (3399, 3)):
        probe = code(person, 1, turn=turn)
        assert gallery.identify(probe, fast=True) == gallery.identify(probe) != []


def test_two_faint_eyes_add_up(gallery):
    gallery.import_templates([("alice", code(1), "left"), ("alice", code(2), "right"), *crowd(50)])
    left, right = (
        next(p for flips in np.arange(0.40, 0.46, 0.002) if iriskit.compare(p := code(n, 1, flips), code(n)).fmr > 3e-5)
        for n in (1, 2)
    )
    assert gallery.identify(left) == gallery.identify(right) == gallery.identify((left, code(3))) == []
    assert (
        names(gallery.identify((left, right))) == names(gallery.identify({"left": right, "right": left})) == ["alice"]
    )
    with pytest.raises(iriskit.IrisError, match="same eye"):
        gallery.identify((code(1), code(1, 1)))


def test_a_record_of_two_eyes_is_a_probe(tmp_path, eye):
    with Gallery(tmp_path / "g") as gallery:
        gallery.enroll("alice", eye(2).image, "right")
        assert names(gallery.identify(iriskit.write_record({"left": eye(1).image, "right": eye(2, 1).image}))) == [
            "alice"
        ]


def test_verification_s_rate_covers_every_capture(gallery):
    gallery.import_templates([("alice", code(1)), ("alice", code(2)), ("alice", code(3))])
    single = iriskit.compare(code(1), code(1, 1, 0.38)).fmr
    assert gallery.verify("alice", code(1, 1, 0.38)).fmr == pytest.approx(3 * single, rel=1e-3, abs=0)
    assert not gallery.verify("alice", code(1, 1, 0.38), fmr=2 * single)


def test_duplicates_are_found_across_blocks_and_shards(gallery):
    twice = [
        ("again", code(1000, 1)),
        ("again", code(1000, 2)),
        ("near", code(1599, 1)),
        ("own", code(7)),
        ("own", code(7, 1)),
    ]
    gallery.import_templates([*crowd(600), *twice])
    assert {(pair.first, pair.second) for pair in gallery.duplicates()} == {
        ("person 1000", "again"),
        ("person 1599", "near"),
    }
    assert gallery.duplicates_seconds() > 0


def test_threads_that_race_enrol_an_eye_once(gallery):
    def attempt(number):
        return gallery.enroll_all([(f"name {number}", code(1, number))])[0]

    results = list(ThreadPoolExecutor(6).map(attempt, range(6)))
    assert (len(gallery), sum(isinstance(result, iriskit.DuplicateEyeError) for result in results)) == (1, 5)


def test_upgrade_encodes_the_kept_images_again(gallery, location, eye, template):
    gallery.enroll("alice", eye(1).image, "left")
    gallery.enroll("bob", code(2))
    with pytest.raises(iriskit.UpgradeError, match=r"'bob' \(unlabelled eye\): no image"):
        gallery.upgrade("gabor")
    assert names(gallery.identify(code(2, 1))) == ["bob"]
    with Gallery(location) as other:
        assert len(other.upgrade("gabor", allow_loss=True)) == 1
    assert (list(gallery), names(gallery.identify(template(1, 1, "gabor")))) == (["alice"], ["alice"])
    assert not gallery.enroll("alice", eye(1).image, "left").added
    with pytest.raises(iriskit.EncoderMismatchError):
        gallery.identify(template(1, 1))


def test_a_new_calibration_needs_no_images(location, eye):
    with Gallery(location, keep_images=False) as gallery:
        gallery.enroll("alice", eye(1).image)
        with pytest.raises(iriskit.UpgradeError, match="no image"):
            gallery.upgrade("gabor")
        gallery.upgrade(gallery.encoder.with_impostors(ImpostorModel(0.01, 0.02, 1)))
        assert (list(gallery), gallery.identify(eye(1, 1).image)) == (["alice"], [])
    for options in ({"keep_images": True}, {"encoder": "learned"}):
        with pytest.raises(iriskit.GalleryError):
            Gallery(location, **options)


def test_a_bare_upgrade_never_drops_a_calibration(tmp_path):
    for kind in ("learned", "gabor"):
        scheme = recalibrated(code(1, encoder=kind), -0.02).scheme
        Gallery(tmp_path / kind, encoder=iriskit.load_encoder(kind).with_impostors(scheme.impostors)).close()
        with Gallery(tmp_path / kind) as gallery:
            if kind == "learned":
                assert gallery.upgrade() == []
            else:
                with pytest.raises(iriskit.UpgradeError, match="calibration of its own"):
                    gallery.upgrade()
            assert gallery.encoder.scheme == scheme
            gallery.upgrade("learned")
            assert gallery.encoder.scheme == code(1).scheme


@pytest.mark.parametrize("kind", ["learned", "gabor"])
def test_an_import_keeps_the_strictest_calibration(tmp_path, kind):
    plain, strict, stricter = (recalibrated(code(n, encoder=kind), -0.01 * n) for n in range(3))
    (tmp_path / "b.irt").write_bytes(strict.to_bytes())
    with Gallery(tmp_path / "g") as gallery:
        gallery.import_templates([("a", plain), ("b", tmp_path / "b.irt"), ("c", plain)])
        assert gallery.encoder.scheme == strict.scheme
        for name in list(gallery):
            gallery.remove(name)
        gallery.import_templates([("a", plain)])
        with pytest.warns(iriskit.IrisWarning, match="stricter calibration"):
            gallery.import_templates([("d", stricter)])
        assert gallery.encoder.scheme == strict.scheme


def test_the_stricter_of_a_probe_s_and_the_gallery_s_calibration_decides(gallery):
    gallery.enroll("alice", code(1))
    probe = code(1, 1, 0.3)
    assert gallery.verify("alice", recalibrated(probe, 0.1)) == gallery.verify("alice", probe)
    assert gallery.identify(recalibrated(probe, 0.1)) == gallery.identify(probe) != []
    strict = recalibrated(probe, -0.3)
    assert not gallery.verify("alice", strict)
    assert gallery.identify(strict) == gallery.identify((strict, code(2))) == []


@pytest.mark.parametrize("people", [0, 1])
def test_a_gallery_without_images_stays_so_through_an_export(gallery, tmp_path, eye, people):
    with Gallery(tmp_path / "first", keep_images=False) as first:
        first.import_templates(crowd(people))
        first.export(export := tmp_path / "all.jsonl")
    gallery.import_templates(export)
    gallery.enroll("alice", eye(1).image)
    with pytest.raises(iriskit.IrisError, match="overwrite"):
        gallery.export(export)
    gallery.export(export, overwrite=True)
    assert (gallery.keeps_images, "record" in json.loads(export.read_bytes().splitlines()[-1])) == (False, False)
    with Gallery(tmp_path / "asked", keep_images=True) as asked:
        asked.import_templates(export)
        assert asked.keeps_images


def test_an_export_carries_everything(location, tmp_path, eye):
    with Gallery(tmp_path / "first", encoder="gabor") as first:
        first.enroll("Zoë", eye(1).image, "right")
        first.export(export := tmp_path / "all.jsonl")
    assert 7000 < len(json.loads(export.read_bytes().splitlines()[1])["record"]) * 3 / 4 <= 8002
    with Gallery(location) as second:
        assert (second.import_templates(export), second.import_templates(export)) == (1, 0)
        assert (second.encoder.scheme.kind, second.subjects()) == ("gabor", [Subject("Zoë", 0, 1, 0)])
        second.upgrade()
        assert names(second.identify(eye(1, 1).image)) == ["Zoë"]


def test_a_bad_import_adds_nothing(gallery, tmp_path):
    with Gallery(tmp_path / "first") as first:
        first.import_templates(crowd(3))
        first.export(export := tmp_path / "all.jsonl")
    lines = export.read_bytes().splitlines(keepends=True)
    for content, words in (
        (lines[:-1], "cut short"),
        ([*lines[:-1], lines[-1][:-9]], "line 4"),
        ([*lines[:-1], b'{"subject": "x", "template": 1}'], "line 4"),
        ([lines[0].replace(b'gallery": 2', b'gallery": 3'), *lines[1:]], "version 3"),
    ):
        export.write_bytes(b"".join(content))
        with pytest.raises(iriskit.GalleryError, match=words):
            gallery.import_templates(export)
    with pytest.raises(iriskit.EncoderMismatchError):
        gallery.import_templates([*crowd(2100), ("other", code(1, encoder="gabor"))])
    assert (len(gallery), gallery.load()) == (0, 0)


def test_enrolment_segments_and_assesses_once(tmp_path, eye, monkeypatch):
    calls = []
    for stage, method in ((CompactSegmenter, "every_eye"), (Predictor, "__call__")):
        unchanged = getattr(stage, method)

        def counted(*given, stage=stage, original=unchanged):
            calls.append(stage)
            return original(*given)

        monkeypatch.setattr(stage, method, counted)
    with Gallery(tmp_path / "people.db") as people:
        assert people.enroll("ann", eye(1).image).added
    assert calls == [CompactSegmenter, Predictor]
