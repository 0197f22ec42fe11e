import os
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def serving(folder, descriptors=None, gallery=None, **variables):
    """Run the service on a free loopback port, with its gallery, token and log in `folder`."""
    environment = os.environ | {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "IRISKIT_TOKEN": ""} | variables
    line = [sys.executable, "-m", "iriskit", "serve", "--gallery", gallery or folder / "people.db", "--port", "0"]
    if descriptors:
        line = ["sh", "-c", f'ulimit -n {descriptors} && exec "$@"', "sh", *line]
    with (
        (log := folder / "log").open("a") as errors,
        subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            said = process.stdout.readline() + process.stdout.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+/", said)
            assert url, log.read_text()
            token = re.search(r"#token=(\S+)", said)
            yield SimpleNamespace(url=url[0], token=token and token[1], said=said, log=log, folder=folder)
        finally:
            process.terminate()
