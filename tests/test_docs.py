import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})


def test_the_camera_walk_through_runs(verb, manifest, small_manifest):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/your-camera.md").read_text(), re.DOTALL)
    assert blocks
    rendered = {"fit/manifest.csv": manifest, "test/manifest.csv": small_manifest}  # rendering again would be slow
    for line in "".join(blocks).splitlines():
        if not line.startswith("iriskit synth"):
            assert verb(*(rendered.get(word, word) for word in shlex.split(line)[1:])).exit_code == 0, line
