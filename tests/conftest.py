import subprocess
import sys
from functools import cache

import pytest
from hypothesis import settings

import iriskit
from iriskit.synthesis.data_set import write_data_set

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
