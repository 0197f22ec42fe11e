"""Every route against every role, and the registry over HTTP."""

from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient
from made_up import attack, code

import iriskit
from iriskit.api.images import png_bytes
from iriskit.server.app import create_app

OWN_TOKEN = "Wq3vZt8xKd5mRb2nYh7c"
ROLES = ["monitor", "station", "supervisor", "administrator"]
LEAST_ROLE = {
    "monitor": "GET /metrics",
    "station": """GET /about, POST /enroll, POST /verify, POST /identify, POST /segment, POST /quality, POST /encode,
        POST /compare, POST /compress, POST /decompress, GET /workbench/samples/{number}, GET /workbench/about,
        POST /workbench/inspect, POST /workbench/compare, POST /workbench/compress, POST /workbench/frame""",
    "supervisor": """GET /subjects, DELETE /subjects, GET /subjects/captures, POST /subjects/attributes,
        POST /subjects/rename, POST /subjects/merge, DELETE /subjects/eye, GET /captures/{number}/image,
        DELETE /captures/{number}, GET /duplicates, POST /distinct, GET /audit""",
    "administrator": """GET /tokens, POST /tokens, DELETE /tokens, GET /export, GET /backup, POST /import,
        POST /import/check, GET /check, POST /key""",
}


@contextmanager
def clients(gallery):
    app = create_app(gallery, OWN_TOKEN)
    tokens = {role: gallery.add_token(f"the {role}", role) for role in ROLES} | {"own": OWN_TOKEN}
    yield {name: TestClient(app, headers={"Authorization": f"Bearer {token}"}) for name, token in tokens.items()}


@pytest.fixture
def as_role(gallery):
    with clients(gallery) as made:
        yield made


def send(client, route, fields=None, **uploads):
    files = {name: (name, data if isinstance(data, bytes) else png_bytes(data)) for name, data in uploads.items()}
    return client.post(route, data=fields, files=files or None)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_every_route_against_every_role(as_role):
    table = {route.strip(): ROLES.index(role) for role, routes in LEAST_ROLE.items() for route in routes.split(",")}
    paths = as_role["own"].get("openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} - {"GET /health"} == table.keys()
    for route, least in table.items():
        for rank, role in enumerate([*ROLES, "own"]):
            status = as_role[role].request(*route.format(number=1).split()).status_code
            assert (status == 403) == (rank < least) and status not in (401, 500), (route, role, status)


def test_a_station_works_with_images_and_on_the_usual_terms(as_role, gallery, eye):
    station, image = as_role["station"], eye(1, 1).image
    fields = {"subject": "P-1", "attributes": '{"name": "Ann"}'}
    assert send(station, "enroll", fields, left=eye(1).image, right=eye(2).image).json()["eye"] == "both"
    assert send(station, "verify", {"subject": "P-1", "fmr": 1e-9}, left=image, right=eye(2, 1).image).json()["left"][
        "match"
    ]
    beyond = [("verify", {"subject": "P-1", "fmr": 0.999}), ("identify", {"fpir": 0.5})]
    beyond += [("verify", {"subject": "P-1", "allow_attack": True}), ("identify", {"allow_attack": True})]
    beyond += [
        ("enroll", {"subject": "B", f"allow_{what}": True}) for what in ("poor", "duplicate", "mismatch", "attack")
    ]
    assert {send(station, route, fields, image=image).status_code for route, fields in beyond} == {403}
    template = iriskit.encode(image).to_bytes()
    assert send(station, "identify", image=eye(3).image, other_eye=template).status_code == 403
    assert send(as_role["supervisor"], "identify", image=template).json()["candidates"]
    assert len(gallery.audit(actor="the station", action="request", outcome="refused")) == len(beyond) + 1
    assert gallery.captures("P-1")[0].enrolled_by == "the station"


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_refusals_carry_their_facts(as_role, eye):
    station = as_role["station"]
    send(station, "enroll", {"subject": "Ann", "eye": "left"}, image=eye(1).image)
    twice = send(station, "enroll", {"subject": "Bea"}, image=eye(1, 1).image).json()["duplicates"][0]
    assert (twice["first"], twice["first_eye"], twice["first_capture"]) == ("Ann", "left", 1)
    assert send(station, "identify", image=attack(eye(1, 1), "laser")).json()["kind"] == "print"
    assert send(station, "identify", image=eye(9, defocus=8).image).json()["advice"][0] == "out of focus"
    metrics = as_role["monitor"].get("metrics").text
    assert 'iriskit_decisions_total{action="identify",outcome="AttackError"} 1.0' in metrics
    assert 'route="/enroll",status="409"} 1.0' in metrics and "iriskit_subjects 1.0" in metrics and "Ann" not in metrics


def test_a_supervisor_corrects_and_settles(as_role, gallery, eye):
    desk = as_role["supervisor"]
    gallery.enroll("Anne", {"left": eye(1).image, "right": code(2)})
    gallery.import_templates([("Ann L", code(2, 1), "right"), ("Twin", code(2, 2), "right")])
    assert len(desk.get("duplicates").json()["duplicates"]) == 3
    for route, fields in (
        ("distinct", {"first": "Ann L", "second": "Twin"}),
        ("subjects/merge", {"subject": "Ann L", "into": "Anne"}),
        ("subjects/rename", {"subject": "Anne", "new": "Ann"}),
        ("subjects/attributes", {"subject": "Ann", "attributes": '{"town": "Ely"}'}),
    ):
        assert send(desk, route, fields).is_success
    assert desk.get("duplicates").json() == {"duplicates": []}
    assert [found["name"] for found in desk.get("subjects?search=ely").json()["subjects"]] == ["Ann"]
    assert np.array_equal(iriskit.read_image(desk.get("captures/1/image").content), gallery.image(1))
    assert desk.delete("captures/2").is_success and desk.delete("subjects/eye?subject=Ann&eye=left").is_success
    assert [capture["id"] for capture in desk.get("subjects/captures?subject=Ann").json()["captures"]] == [3]
    events = desk.get("audit?subject=Ann&actor=the supervisor&limit=3").json()["events"]
    assert [event["action"] for event in events] == ["remove", "remove capture", "image"]


def test_an_administrator_runs_tokens_keys_and_copies(as_role, gallery, tmp_path):
    own, key = as_role["own"], bytes(range(32))
    gallery.enroll("Ann", code(1), "left")
    headers = {"Authorization": f"Bearer {send(own, 'tokens', {'name': 'van', 'role': 'station'}).json()['token']}"}
    assert own.get("about", headers=headers).json()["name"] == "van"
    assert own.delete("tokens?name=van").is_success and own.get("about", headers=headers).status_code == 401
    assert own.get("tokens").json()["tokens"][-1]["revoked"]
    assert send(own, "key", key=key.hex().encode()).is_success and not own.get("check").json()["faults"]
    (tmp_path / "backup.db").write_bytes(own.get("backup").content)
    with iriskit.Gallery(tmp_path / "backup.db", key=key) as backup:
        assert list(backup) == ["Ann"]
    export = own.get("export").content
    gallery.remove("Ann")
    gallery.enroll("Ann", code(2), "left")
    assert list(send(own, "import/check", file=export).json()["contradictions"]) == ["Ann"]
    assert [send(own, "import", file=data).status_code for data in (export, b"junk")] == [409, 422]
    gallery.remove("Ann")
    assert send(own, "import", file=export).json() == {"added": 1}


def test_health_follows_the_file(tmp_path):
    with iriskit.Gallery(path := tmp_path / "people.db") as gallery, clients(gallery) as as_role:
        own = as_role["own"]
        gallery.enroll("Ann", code(1))
        path.rename(tmp_path / "moved.db")
        answers = own.get("health"), send(own, "identify", image=code(1).to_bytes()), as_role["station"].get("about")
        assert [answer.status_code for answer in answers] == [503] * 3
        assert "iriskit_gallery_up 0.0" in own.get("metrics").text
        (tmp_path / "moved.db").rename(path)
        assert own.get("health").json() == {"status": "ok"}


@pytest.mark.parametrize(
    "token", ["secret", "password" * 4, "abcdefghijklmnopqrstuvwxyz", "1234567890" * 3, "é" + OWN_TOKEN]
)
def test_a_guessable_token_is_refused_at_the_start(verb, monkeypatch, tmp_path, token):
    monkeypatch.setenv("IRISKIT_TOKEN", token)
    with pytest.raises(iriskit.IrisError, match="token"):
        verb("serve", "-g", "people.db", "--port", 0)
    assert not list(tmp_path.iterdir())


def test_listening_beyond_loopback_needs_tls_or_a_proxy(verb, monkeypatch):
    started = []
    monkeypatch.setenv("IRISKIT_TOKEN", OWN_TOKEN)
    # The socket stays on loopback, and only says otherwise.
    monkeypatch.setattr("iriskit.server.listener.Listener.getsockname", lambda _: ("192.0.2.1", 8000))
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: started.append(True))
    with pytest.raises(iriskit.IrisError, match="--behind-proxy"):
        verb("serve", "-g", "people.db", "--port", 0)
    verb("serve", "-g", "people.db", "--port", 0, "--behind-proxy")
    assert started == [True]


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_every_route_takes_two_eyes(as_role, eye):
    station, frame = as_role["station"], np.hstack([eye(2).image, eye(1).image])
    for route in ("segment", "quality", "encode", "compress"):
        assert list(send(station, route, image=frame).json()) == ["left", "right"]
    left = send(station, "encode", {"eye": "left"}, image=frame).content
    record = iriskit.write_record({"left": eye(1, 1).image, "right": eye(2, 1).image})
    assert list(send(station, "decompress", image=record).json()) == ["left", "right"]
    assert send(station, "compare", a=frame, b=record).json()["right"]["match"]
    assert "which eye" in send(station, "compare", a=left, b=record).json()["error"]
    assert send(station, "compare", {"eye": "left"}, a=left, b=record).json()["match"]
    large = np.full((3000, 4000), 160, np.uint8)
    large[1000:1480, 900:2180] = frame
    assert send(station, "enroll", {"subject": "Ann"}, image=large).json()["eye"] == "both"
