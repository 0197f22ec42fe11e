"""Kills, a full disk and racing processes. IRISKIT_KILLS=200 gives the long run."""

import itertools
import multiprocessing
import os
import random
import resource
import signal
import time

import pytest
from made_up import code

import iriskit
from iriskit import Gallery

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["iriskit.gallery.gallery", "iriskit.matching.kernel", "pytest"])
KILLS = int(os.environ.get("IRISKIT_KILLS", 4))


def churn(location, first, pipe):
    """Enrol and remove without end, saying what is about to be done and what is done."""
    with Gallery(location) as gallery:
        for person in itertools.count(first):
            pipe.send(("enrolling", person))
            gallery.enroll(str(person), code(person))
            pipe.send(("enrolled", person))
            if person % 2:
                pipe.send(("removing", person))
                gallery.remove(str(person))
                pipe.send(("removed", person))


def upgrades(location, first, pipe):
    with Gallery(location) as gallery:
        while True:
            gallery.upgrade("gabor" if gallery.encoder.scheme.kind == "ordinal" else "ordinal")
            pipe.send(("upgraded", 0))


def killed(work, location, first, rng):
    """Kill a writer at a random moment once it is under way. Return what it said."""
    ours, theirs = PROCESSES.Pipe(duplex=False)
    (process := PROCESSES.Process(target=work, args=(location, first, theirs))).start()
    theirs.close()
    said = [ours.recv(), ours.recv()]
    time.sleep(rng.uniform(0, 0.08))
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    try:
        while True:
            said.append(ours.recv())
    except EOFError:
        return said


def test_kills_lose_no_acknowledged_enrolment(location):
    rng, states = random.Random(0), {}
    for number in range(KILLS * 3 // 4):
        states |= {person: state for state, person in killed(churn, location, 1000 * number, rng)}
        with Gallery(location, create=False) as gallery:
            present = set(map(int, gallery))
            assert {person for person, state in states.items() if state == "enrolled"} <= present
            assert present <= {person for person, state in states.items() if state != "removed"}
            assert gallery.load() == len(present) == sum(subject.unlabelled for subject in gallery.subjects())
            assert all(gallery.verify(str(person), code(person)) for person in present if person >= 1000 * number)


def test_a_killed_upgrade_is_whole_or_undone(location, eye):
    rng = random.Random(0)
    with Gallery(location, encoder="gabor") as gallery:
        gallery.enroll_all([("1", eye(1).image), ("2", eye(2).image)])
    for _ in range(KILLS // 4):
        killed(upgrades, location, 0, rng)
        with Gallery(location, create=False) as gallery:
            assert [gallery.identify(eye(person, 1).image)[0].subject for person in (1, 2)] == ["1", "2"]


def fill_the_disk(path):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with Gallery(path) as gallery:
        gallery.import_templates((str(person), code(person)) for person in range(250))
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 100_000, resource.RLIM_INFINITY))
        for person in range(250, 300):
            try:
                gallery.enroll(str(person), code(person))
            except iriskit.GalleryError:
                return person


def test_a_full_disk_is_an_error_that_loses_nothing(tmp_path):
    with PROCESSES.Pool(1) as pool:
        refused = pool.apply(fill_the_disk, [tmp_path / "people.db"])
    with Gallery(tmp_path / "people.db", create=False) as gallery:
        assert sorted(map(int, gallery)) == list(range(refused))
        assert gallery.load() == refused
        assert gallery.enroll("next", code(refused)).added


def race(location, writer, barrier):
    barrier.wait()
    with Gallery(location) as gallery:  # all of them find it missing
        for person in range(4):
            gallery.enroll(f"own {writer} {person}", code(100 * (writer + 1) + person))
            barrier.wait(60)
            gallery.enroll_all([(f"shared {person} by {writer}", code(person, writer + 1))])


@pytest.mark.filterwarnings("error")
def test_eight_writers_lose_nothing_and_enrol_no_eye_twice(location):
    barrier = PROCESSES.Barrier(8)
    writers = [PROCESSES.Process(target=race, args=(location, writer, barrier)) for writer in range(8)]
    for step in ("start", "join"):
        for writer in writers:
            getattr(writer, step)()
    assert [writer.exitcode for writer in writers] == [0] * 8
    with Gallery(location, create=False) as gallery:
        assert (len(gallery), gallery.load(), gallery.duplicates()) == (8 * 4 + 4, 8 * 4 + 4, [])
