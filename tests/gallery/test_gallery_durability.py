"""Kills, a full disk and racing processes. IRISKIT_KILLS=200 gives the long run."""

import gzip
import itertools
import multiprocessing
import os
import random
import resource
import signal
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
import sqlalchemy
from made_up import code

import iriskit
from iriskit import Gallery
from iriskit.gallery import database, schema
from iriskit.gallery.location import locate_database
from iriskit.support.parallel import keeping_errors

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["iriskit.gallery.gallery", "iriskit.matching.kernel", "pytest"])
KEYS = bytes(32), bytes(range(32))
GOLDEN = Path(__file__).parent.with_name("golden")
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


def corrections(location, first, pipe):
    """Take each of a run of people through every kind of change, under one key after another."""
    with open_with_any_key(location) as gallery:
        for person in itertools.count(first, 3):
            for number, step in enumerate(steps(gallery, person), 1):
                step()
                pipe.send((person, number))


def steps(gallery, person):
    name, twin = str(person), f"twin {person}"
    return [
        lambda: gallery.enroll(name, {"left": code(person), "right": code(person + 1)}),
        lambda: gallery.import_templates([(twin, code(person, 1), "left")]),
        lambda: gallery.mark_distinct(name, twin),
        lambda: gallery.set_attributes(twin, {"town": "Ely"}),
        lambda: gallery.merge(twin, into=name),
        lambda: gallery.rename(name, f"new {person}"),
        lambda: gallery.remove_capture(gallery.captures(f"new {person}")[0].id),
        lambda: gallery.change_key(KEYS[person % 2]),
        lambda: gallery.remove(f"new {person}", "right"),
    ]


def after_steps(person, done):
    """Return what `steps` leave of a person, as (name, left, right, town)."""
    one, twin, new = str(person), f"twin {person}", f"new {person}"
    two, described = [(one, 1, 1, None), (twin, 1, 0, None)], [(one, 1, 1, None), (twin, 1, 0, "Ely")]
    merged = [
        [(one, 2, 1, "Ely")],
        [(new, 2, 1, "Ely")],
        [(new, 1, 1, "Ely")],
        [(new, 1, 1, "Ely")],
        [(new, 1, 0, "Ely")],
    ]
    return [[], two[:1], two, two, described, *merged][done]


def open_with_any_key(location):
    for key in (None, *KEYS):
        with suppress(iriskit.WrongKeyError):
            return Gallery(location, key=key)
    pytest.fail("no key opens the gallery")


def migration(location, first, pipe):
    pipe.send("ready")
    pipe.send("migrating")
    Gallery(location)
    time.sleep(60)


def killed(work, location, first, rng, seconds=0.08):
    """Kill a writer at a random moment once it is under way. Return what it said."""
    ours, theirs = PROCESSES.Pipe(duplex=False)
    (process := PROCESSES.Process(target=work, args=(location, first, theirs))).start()
    theirs.close()
    said = [ours.recv(), ours.recv()]
    time.sleep(rng.uniform(0, seconds))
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


def test_kills_leave_the_trail_and_the_data_in_step(location):
    rng, last_event = random.Random(0), 1
    for number in range(KILLS):
        person, done = killed(corrections, location, first := 1000 * number, rng, seconds=0.25)[-1]
        with open_with_any_key(location) as gallery:
            trail = [event for event in gallery.audit() if event.id > last_event and event.action != "check"]
            whole, part = divmod(len({(e.action, e.time) if e.action == "enroll" else e.id for e in trail}), 9)
            assert 9 * whole + part - (9 * (person - first) // 3 + done) in (0, 1)  # one more may have just committed
            expected = [row for n in range(whole + 1) for row in after_steps(first + 3 * n, 9 if n < whole else part)]
            held = [(s.name, s.left, s.right, s.attributes.get("town")) for s in gallery.subjects()]
            assert (held, gallery.check().faults) == (expected, [])
            for name in list(gallery):
                gallery.remove(name)
            last_event = gallery.audit(limit=1)[0].id


def test_a_killed_migration_is_whole_or_undone(location, tmp_path, eye):
    (golden := tmp_path / "golden.db").write_bytes(gzip.decompress((GOLDEN / "gallery-v1.db.gz").read_bytes()))
    rng, old = random.Random(0), sqlalchemy.MetaData()
    for _ in range(max(KILLS // 4, 2)):
        with (
            opened(golden) as source,
            opened(location) as target,
            source.transaction(writes=False) as reading,
            target.transaction(writes=True) as writing,
        ):
            old.reflect(reading)
            for table in old.sorted_tables:
                for column in table.c:
                    column.type, column.autoincrement = column.type.as_generic(), False
            schema.metadata.drop_all(writing)
            old.create_all(writing)
            for table in old.sorted_tables:
                writing.execute(table.insert(), [dict(row) for row in reading.execute(table.select()).mappings()])
        killed(migration, location, 0, rng, seconds=0.1)
        with Gallery(location, create=False) as gallery:
            assert (list(gallery), gallery.check().images, len(gallery.audit(action="migrate"))) == (
                ["Zoë", "bob"],
                2,
                1,
            )
            assert gallery.subjects(search="zoe")[0].name == gallery.identify(eye(1, 1).image)[0].subject
            assert gallery.enroll("new", eye(3).image).captures == (4,)  # the third was removed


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


def opened(location):
    return closing(database.Database(locate_database(location, create=True)))


def test_a_commit_waits_for_the_disk(location):
    """A killed process leaves the system's cache intact, so only the settings show what a power cut would do."""
    if "://" in location:
        location += "%20-csynchronous_commit%3Doff"
        expected = {"SHOW synchronous_commit": "on"}
    else:
        expected = {"PRAGMA synchronous": 3, "PRAGMA fullfsync": 1, "PRAGMA journal_mode": "delete"}
    with opened(location) as store, store.transaction(writes=True) as connection:
        assert {query: connection.exec_driver_sql(query).scalar() for query in expected} == expected


def test_a_held_lock_ends_in_an_error(location, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.05)
    with Gallery(location) as gallery, opened(location) as other:
        with other.transaction(writes=True):
            with pytest.raises(iriskit.GalleryError, match="locked"):
                gallery.enroll("alice", code(1))
            with pytest.raises(iriskit.GalleryError, match="locked"), other.transaction(writes=True):
                pass
        assert gallery.enroll("alice", code(1)).added


def in_a_fork(work):
    ours, theirs = multiprocessing.Pipe(duplex=False)
    (child := multiprocessing.get_context("fork").Process(target=lambda: theirs.send(work()), daemon=True)).start()
    theirs.close()
    assert ours.poll(60)
    child.join()
    return ours.recv()


def test_a_forked_child_has_its_own_connection(location):
    def mark():
        with store.transaction(writes=True) as connection:
            connection.exec_driver_sql("CREATE TEMPORARY TABLE IF NOT EXISTS marks (mark INTEGER)")
            connection.exec_driver_sql("INSERT INTO marks VALUES (1)")
            return connection.exec_driver_sql("SELECT count(*) FROM marks").scalar()

    with opened(location) as store:
        assert [mark(), in_a_fork(mark), in_a_fork(store.close), mark()] == [1, 1, None, 2]
    with Gallery(location) as gallery:
        with gallery._index._lock:  # as if another thread were searching
            assert in_a_fork(lambda: gallery.enroll("child", code(1)).added)
        assert gallery.verify("child", code(1, 1))


def test_a_fork_in_the_middle_of_a_file_s_transaction_is_refused(tmp_path):
    with Gallery(tmp_path / "g") as gallery, opened(tmp_path / "g") as other, other.transaction(writes=True):
        assert "forked" in str(in_a_fork(lambda: keeping_errors(len)(gallery)))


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
