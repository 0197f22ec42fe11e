"""A real Dask scheduler and two worker processes on loopback."""

import json
import os
import signal
import time
from contextlib import closing
from functools import partial

import distributed
import pytest
from made_up import code, crowd

import iriskit
from iriskit import Gallery
from iriskit.api.images import write_png
from iriskit.support.cluster import Cluster


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def remote(client, gallery, location, monkeypatch):
    monkeypatch.setattr(Cluster, "shard_blocks", 2)
    with Gallery(location, scheduler=client.scheduler.address) as opened:
        yield opened


def test_workers_search_an_encrypted_gallery(client, tmp_path):
    with Gallery(tmp_path / "people.db", key=bytes(32), scheduler=client.scheduler.address) as gallery:
        gallery.import_templates(crowd(3))
        assert gallery.identify(code(1001, 1))[0].subject == "person 1001"


def test_results_equal_the_local_ones(gallery, remote, eye, tmp_path):
    write_png(tmp_path / "eye.png", eye(1).image)
    (tmp_path / "bad.png").write_bytes(b"junk")
    gallery.import_templates([*crowd(2320), ("again", code(1003, 1))])
    listed = [("alice", tmp_path / "eye.png", "left"), ("b", tmp_path / "bad.png"), ("c", tmp_path / "none.png")]
    enrolled, *errors = remote.enroll_all(listed)
    assert enrolled.added
    assert list(map(str, errors)) == list(map(str, gallery.enroll_all(listed[1:])))
    probes = [eye(1, 1).image, code(1003, 2), code(2900, 1), code(1)]
    for fast in (False, True):
        found = remote.identify_all(probes, fast=fast)
        assert (found, list(map(len, found))) == (gallery.identify_all(probes, fast=fast), [1, 2, 1, 0])
    assert remote.duplicates(fast=True) == gallery.duplicates(fast=True) != []
    gallery.remove("person 2900")
    assert remote.identify(probes[2]) == []


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_lost_worker_s_shards_are_loaded_again(client, gallery, remote):
    for name in client.list_datasets():
        client.unpublish_dataset(name)
    gallery.import_templates(crowd(1400))
    remote.load()
    (name,) = client.list_datasets()
    holder = next(iter(client.who_has(client.get_dataset(name)).values()))[0]
    os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
    for person in range(1000, 2400, 200):
        assert remote.identify(code(person, 1))[0].subject == f"person {person}"


def test_a_shard_that_cannot_be_loaded_is_an_error_until_it_can(client, tmp_path):
    path = tmp_path / "people.db"
    with Gallery(path, scheduler=client.scheduler.address, audit_reads=False) as gallery:
        gallery.import_templates(crowd(3))
        whole = path.read_bytes()
        for lose_the_shards in (lambda: None, lambda: client.restart_workers(list(client.nthreads()))):
            path.write_bytes(whole.replace(code(1000).packed[:16], bytes(16)))  # only the workers read the codes
            lose_the_shards()
            with pytest.raises(iriskit.GalleryError, match="on a worker"):
                gallery.identify(code(1000, 1))
            path.write_bytes(whole)
            assert gallery.identify(code(1000, 1))[0].subject == "person 1000"


def test_a_search_of_many_shards_costs_the_scheduler_nothing_for_each(client):
    def transitions(dask_scheduler):
        return dask_scheduler.transition_counter

    with closing(Cluster(client.scheduler.address)) as pool:
        handles = pool.hold("many", {f"shard-{number}": partial(int, number) for number in range(300)})
        before = client.run_on_scheduler(transitions)
        assert pool.visit([str, float], handles) == [list(map(kind, range(300))) for kind in (str, float)]
        assert client.run_on_scheduler(transitions) - before < 30
        client.unpublish_dataset("many")


def test_both_eyes_travel_as_files_contents(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # so that the workers cannot follow these paths
    for name, person in (("a.irt", 1), ("b.irt", 2)):
        (tmp_path / name).write_bytes(code(person, 1).to_bytes())
    with Gallery("people.db", scheduler=client.scheduler.address) as gallery:
        gallery.enroll("alice", code(2))
        found = gallery.identify_all([("a.irt", "b.irt"), ["a.irt", "b.irt"], {"left": "a.irt", "right": "b.irt"}])
        assert found == [gallery.identify(("a.irt", "b.irt"))] * 3 != [[]] * 3


def test_a_removed_code_leaves_the_workers_while_another_client_is_open(client, tmp_path):
    def holding(dask_worker):
        shards = (value for value in dask_worker.data.values() if hasattr(value, "subjects"))
        return any((shard.subjects == 77).any() for shard in shards)

    for name in client.list_datasets():
        client.unpublish_dataset(name)
    options = {"path_or_url": tmp_path / "people.db", "scheduler": client.scheduler.address}
    with Gallery(**options) as idle, Gallery(**options) as busy:
        busy.import_templates(crowd(78))
        assert idle.identify(code(1076, 1))
        assert any(client.run(holding).values())
        busy.enroll("late", code(1))
        busy.remove("person 1076")
        for _ in range(200):  # the scheduler tells the workers a moment later
            if not (held := any(client.run(holding).values())):
                break
            time.sleep(0.05)
        assert not held
        assert (idle.identify(code(1076, 1)), idle.identify(code(1, 1))[0].subject) == ([], "late")


def test_the_command_encodes_on_the_cluster(client, command, tmp_path, eye):
    write_png(tmp_path / "eye.png", eye(1).image)
    (record,) = json.loads(command("encode", "eye.png", "--json", "--scheduler", client.scheduler.address).stdout)
    assert (tmp_path / record["template"]).read_bytes() == iriskit.encode(eye(1).image).to_bytes()
