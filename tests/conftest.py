import os
import secrets
import subprocess
import sys
from functools import cache

import pytest
from hypothesis import settings
from serving import serving
from typer.testing import CliRunner

import iriskit
from iriskit.cli import app
from iriskit.datasets.rendered import write_data_set

# Set before torch loads: its idle threads spin, and crawl when the other cores are busy.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def eye():
    return cache(iriskit.render_eye)


@pytest.fixture(scope="session")
def template(eye):
    return cache(lambda identity, capture=0, encoder="learned": iriskit.encode(eye(identity, capture).image, encoder))


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Enough rendered eyes to train and calibrate on: 12 subjects, 4 captures an eye."""
    return write_data_set(tmp_path_factory.mktemp("rendered") / "set", 12, 4, size=(400, 300))


@pytest.fixture(scope="session")
def small_manifest(manifest):
    path = manifest.with_name("small.csv")
    path.write_text("\n".join(manifest.read_text().splitlines()[:17]))
    return path


@pytest.fixture
def command(tmp_path):
    """Run the real command in a scratch folder."""

    def run(*arguments):
        line = [sys.executable, "-m", "iriskit", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def verb(tmp_path, monkeypatch):
    """Run the command in this process, in a scratch folder. An error is raised, not printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """A place for a new gallery. IRISKIT_TEST_POSTGRES is the URL of a server that tests may make schemas on."""
    if request.param == "sqlite":
        yield str(tmp_path / "people.db")
        return
    if not (url := os.environ.get("IRISKIT_TEST_POSTGRES")):
        pytest.skip("needs IRISKIT_TEST_POSTGRES")
    import psycopg

    schema = f"iriskit_test_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        server.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def gallery(location):
    with iriskit.Gallery(location) as opened:
        yield opened


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The real `iriskit serve`, at its first start."""
    folder = tmp_path_factory.mktemp("service")
    with serving(folder) as running:
        yield running
