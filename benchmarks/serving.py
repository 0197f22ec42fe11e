"""Running `iriskit serve` on loopback, with a client light enough to share its cores."""

import http.client
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_BOUNDARY = secrets.token_hex(16)


@dataclass(frozen=True)
class Service:
    port: int
    token: str
    pid: int
    start_seconds: float

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def ask(self, connection, method, route, body=None):
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": f"multipart/form-data; boundary={_BOUNDARY}",
        }
        connection.request(method, route, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read()

    def require(self, *request):
        status, content = self.ask(*request)
        assert status in (200, 204), content


@contextmanager
def serving(gallery, *options):
    token, started = secrets.token_hex(16), time.perf_counter()
    line = [sys.executable, "-m", "iriskit", "serve", "-g", gallery, "--port", "0", *options]
    with (
        Path(f"{gallery}.log").open("w") as log,
        subprocess.Popen(line, env=os.environ | {"IRISKIT_TOKEN": token}, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            port = int(re.search(rb":(\d+)/$", server.stdout.readline().strip())[1])
            yield Service(port, token, server.pid, time.perf_counter() - started)
        finally:
            server.kill()


def form(fields):
    """Return a multipart body. Values that are bytes go as files."""
    body = b""
    for name, value in fields.items():
        is_file = isinstance(value, bytes)
        head = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"' + '; filename="upload"' * is_file
        body += head.encode() + b"\r\n\r\n" + (value if is_file else str(value).encode()) + b"\r\n"
    return body + f"--{_BOUNDARY}--\r\n".encode()


def memory_mb(pid, measure="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{measure}:")[1].split()[0]) / 1024
