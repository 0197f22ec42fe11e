import base64
import re
import socket
from contextlib import ExitStack
from dataclasses import asdict, replace

import httpx
import numpy as np
import pytest
from made_up import code, recalibrated
from serving import serving

import iriskit
from iriskit.api.images import png_bytes
from iriskit.formats.container import Container
from iriskit.server import limits
from iriskit.support.parallel import core_count


@pytest.fixture
def client(service):
    headers = {"Authorization": f"Bearer {service.token}"}
    with httpx.Client(base_url=service.url, headers=headers, timeout=60, trust_env=False) as opened:
        yield opened


@pytest.fixture
def post(client):
    def send(route, fields=None, **uploads):
        files = {
            name: (f"{name}.png", data if isinstance(data, bytes) else png_bytes(data))
            for name, data in uploads.items()
        }
        return client.post(route, data=fields, files=files)

    return send


def stalled_upload(service):
    return (
        f"POST /quality HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {service.token}\r\nExpect: 100-continue\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 99\r\n\r\n"
    ).encode()


def test_only_the_public_routes_answer_without_the_token(service, client):
    paths = client.get("openapi.json").json()["paths"]
    closed = [(method, path.format(number=0)) for path in paths for method in paths[path] if path != "/health"]
    assert len(closed) >= 15
    closed += [("get", "/docs"), ("post", "/health"), ("get", "/static/%2e%2e/app.py")]
    with httpx.Client(base_url=service.url, trust_env=False) as stranger:
        for header in ("", "Bearer", f"Bearer {service.token[:-1]}", f"Basic {service.token}", "Bearer é".encode()):
            statuses = {stranger.request(*route, headers={"Authorization": header}).status_code for route in closed}
            assert statuses == {401}
        assert {stranger.get(path).status_code for path in ("", "health", "openapi.json", "static/main.js")} == {200}


def test_the_token_is_kept_privately_or_taken_from_the_environment(tmp_path):
    with serving(tmp_path) as first:
        (file,) = tmp_path.rglob("tokens/*")
        assert (file.read_text(), file.stat().st_mode & 0o777) == (first.token, 0o600)
    for variables, statuses in (({}, [200, 401]), ({"IRISKIT_TOKEN": "Wq3vZt8xKd5mRb2nYh7c"}, [401, 200])):
        with serving(tmp_path, **variables) as again, httpx.Client(base_url=again.url, trust_env=False) as client:
            tried = ({"Authorization": f"Bearer {token}"} for token in (first.token, "Wq3vZt8xKd5mRb2nYh7c"))
            assert [client.get("subjects", headers=headers).status_code for headers in tried] == statuses
            assert again.token is None


def test_the_answers_are_the_library_s(post, eye, template):
    image = eye(1).image
    masks = post("segment", image=image).json()["masks"]
    assert np.array_equal(iriskit.read_image(base64.b64decode(masks["iris"])) > 0, iriskit.segment(image).iris)
    assert post("quality", image=image).json()["score"] == iriskit.assess(image).score
    assert post("encode", image=image).content == template(1).to_bytes()
    for encoder in ("learned", "gabor"):
        expected = asdict(iriskit.compare(image, template(1, 1, encoder)))
        assert post("compare", a=image, b=template(1, 1, encoder).to_bytes()).json() == expected
    compressed = post("compress", {"max_bytes": 500}, image=image).content
    assert compressed == iriskit.compress(image, 500)
    assert np.array_equal(
        iriskit.read_image(post("decompress", image=compressed).content), iriskit.decompress(compressed)
    )


def test_people_come_and_go_and_the_log_never_names_them(service, client, post, eye):
    name = '=Zoë/../<b>"\x1b[2J'
    assert post("enroll", {"subject": name, "eye": "left"}, image=eye(21).image).json()["added"]
    twice = post("enroll", {"subject": "other"}, image=eye(21, 1).image)
    assert (twice.status_code, twice.json()["type"]) == (409, "DuplicateEyeError")
    assert post("verify", {"subject": name}, image=eye(21, 1).image).json()["match"]
    found = post("identify", image=eye(22).image, other_eye=eye(21, 1).image).json()
    assert [candidate["subject"] for candidate in found["candidates"]] == [name]
    assert {"name": name, "left": 1, "right": 0, "unlabelled": 0, "attributes": {}} in client.get("subjects").json()[
        "subjects"
    ]
    assert [client.delete("subjects", params={"subject": name}).status_code for _ in range(2)] == [200, 404]
    assert post("identify", image=eye(21).image).json() == {"candidates": []}
    assert "Zo" not in service.log.read_text()


def test_bad_uploads_get_json_with_the_cause(client, post, eye, tmp_path):
    (path := tmp_path / "eye.png").write_bytes(png_bytes(eye(1).image))
    claims_more = replace(Container.from_bytes(iriskit.compress(eye(1).image)), shape=(5000, 5000)).to_bytes()
    chunks = (b"--b\r\nContent-Disposition: form-data; name=image; filename=x\r\n\r\n", *[bytes(10**6)] * 17)
    for answer, status, words in (
        (post("identify", image=b"junk"), 422, "image.png: not a BMP"),
        (post("identify", image=b""), 422, "empty"),
        (post("identify", image=np.zeros((480, 640), np.uint8)), 422, "no iris"),
        (post("identify", {"fpir": "nan"}, image=b"junk"), 422, "fpir"),
        (post("quality", {"image": str(path)}), 422, "image"),  # a path is never opened
        (post("quality", image=np.zeros((4000, 4000), np.uint8)), 422, "13,000,000 pixels"),
        (post("quality", image=claims_more), 422, "13,000,000 pixels"),
        (post("quality", image=bytes(limits.MAX_REQUEST_BYTES)), 413, "16,000,000 bytes"),
        (
            client.post("quality", content=iter(chunks), headers={"Content-Type": "multipart/form-data; boundary=b"}),
            413,
            "bytes",
        ),
        (client.get("nowhere"), 404, "Not Found"),
    ):
        assert (answer.status_code, words in answer.json()["error"]) == (status, True), answer.text


def test_every_route_refuses_unknown_and_repeated_fields(client):
    for path, methods in client.get("openapi.json").json()["paths"].items():
        for method in methods:
            for stray in ({"params": {"stray": 1}}, {"data": {"stray": 1}}, {"files": {"stray": b"x"}}):
                answer = client.request(method, path.format(number=0), **stray)
                assert answer.status_code == 422
                assert re.search("'stray' is not a field|takes no body", answer.json()["error"]), (path, stray)
    image = ("image", code(31).to_bytes())
    assert client.post("enroll", data={"subject": "A"}, files=[image]).status_code == 200
    for answer, words in (
        (client.delete("subjects?subject=A&eye=left"), "'eye' is not"),
        (client.delete("subjects?subject=B&subject=A"), "'subject' is given 2 times"),
        (client.post("enroll", data={"subject": ["B", "C"]}, files=[image]), "'subject' is given 2 times"),
        (client.post("enroll?eye=left", data={"subject": "B"}, files=[image]), "'eye' is not"),
        (client.post("identify", files=[image, image]), "'image' is given 2 times"),
    ):
        assert (answer.status_code, words in answer.json()["error"]) == (422, True), answer.text
    assert client.delete("subjects?subject=A").status_code == 200


def test_a_record_s_eye_is_enrolled(client, post, eye):
    record = iriskit.write_record(eye(23).image, "right")
    assert post("enroll", {"subject": "R", "eye": "left"}, image=record).status_code == 409
    assert post("enroll", {"subject": "R"}, image=record).json()["eye"] == "right"
    client.delete("subjects?subject=R")


def test_the_strictest_calibration_decides_a_comparison(post, eye, template):
    strict, lax = (recalibrated(template(1, 1), shift).to_bytes() for shift in (-0.45, 0.2))
    assert not post("compare", a=eye(1).image, b=strict).json()["match"]
    assert not post("compare", a=lax, b=recalibrated(template(2), 0.2).to_bytes()).json()["match"]
    assert post("compare", a=eye(1).image, b=lax).json()["match"]


def test_idle_strangers_neither_stop_the_service_nor_fill_its_log(tmp_path):
    with serving(tmp_path, descriptors=128) as service, ExitStack() as connections:

        def connect():
            return connections.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), 20))

        upload = connect()
        upload.sendall(stalled_upload(service))
        assert b" 100 " in upload.recv(100)
        for number in range(200):
            connect().sendall((b"", b"GET / HT", b"", b"nonsense\r\n\r\n")[number % 4])
        headers = {"Authorization": f"Bearer {service.token}"}
        assert httpx.get(f"{service.url}subjects", headers=headers, timeout=20, trust_env=False).status_code == 200
        assert service.log.read_text() == ""
        upload.sendall(bytes(99))
        assert b" 400 " in upload.recv(100)  # so the oldest connection, which had the token, was kept


def test_overload_is_refused_and_passes(service, client):
    with ExitStack() as uploads:
        for _ in range(limits.REQUESTS_A_CORE * core_count()):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), 20))
            upload.sendall(stalled_upload(service))
            assert b" 100 " in upload.recv(100)
        assert (client.get("subjects").status_code, client.get("health").status_code) == (429, 200)
    assert any(client.get("subjects").status_code == 200 for _ in range(200))
