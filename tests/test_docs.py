import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from serving import serving

import iriskit
from iriskit.api.images import write_png

ROOT = Path(__file__).parent.parent
ALL_PAGES = [ROOT / "README.md", ROOT / "src/iriskit/models/README.md", *sorted(ROOT.glob("docs/*.md"))]
DEPLOYMENT = ROOT / "docs/deployment.md"
PAGES = [page for page in ALL_PAGES if "```python" in page.read_text() and page != DEPLOYMENT]


def examples(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(examples(page, "python"), {})


def test_the_links_lead_somewhere():
    for page in ALL_PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (page.name, anchor)


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_clients_enrol_and_identify_as_a_station(tmp_path, eye):
    for name, key in (("left", (1, 0)), ("right", (2, 0)), ("probe", (2, 1))):
        write_png(tmp_path / f"{name}.png", eye(*key).image)
    with iriskit.Gallery(tmp_path / "people.db") as gallery:
        token = gallery.add_token("desk", "station")
    with serving(tmp_path) as service:
        environment = os.environ | {"IRISKIT_URL": service.url, "IRISKIT_TOKEN": token}
        said = [
            subprocess.check_output([*line, examples(DEPLOYMENT, language)], cwd=tmp_path, env=environment)
            for line, language in (([sys.executable, "-c"], "python"), (["node", "--input-type=module", "-e"], "js"))
        ]
    assert said == [b"enrolled\n", b"P-17\n"]


def test_the_camera_walk_through_runs(verb, manifest, small_manifest):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/your-camera.md").read_text(), re.DOTALL)
    assert blocks
    rendered = {"fit/manifest.csv": manifest, "test/manifest.csv": small_manifest}  # rendering again would be slow
    for line in "".join(blocks).splitlines():
        if not line.startswith("iriskit synth"):
            assert verb(*(rendered.get(word, word) for word in shlex.split(line)[1:])).exit_code == 0, line
