"""`help()` names every parameter, its examples run, and the reference page says the same."""

import doctest
import inspect
import re
from pathlib import Path

import api_reference
import numpy as np
import pytest

import iriskit

NAMES = api_reference.public_names()
DOCUMENTED = {
    **{name: member for name, member in NAMES.items() if name == "IrisError" or not api_reference.is_error(member)},
    **{f"{name}.{key}": method for name in NAMES for key, method in api_reference.methods(NAMES[name]).items()},
}


@pytest.mark.parametrize("name", [name for name in DOCUMENTED if name != "IrisError"])
def test_the_docstring_gives_each_parameter_and_the_result(name):
    member = DOCUMENTED[name]
    text = inspect.getdoc(member)
    sections = "".join(re.findall(r"^(?:Args|Attributes):\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL))
    described = re.findall(r"^    \**(\w+):", sections, re.MULTILINE)
    assert described == [parameter.name for parameter in api_reference.parameters(member)]
    if not inspect.isclass(member) and inspect.signature(member).return_annotation is not None:
        assert "\nReturns:\n" in text
    assert all(map(inspect.getdoc, api_reference.properties(member).values()))


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_example_runs(name, tmp_path, monkeypatch, eye, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(iriskit, "render_eye", eye)  # the same, but it remembers
    text, given = inspect.getdoc(DOCUMENTED[name]), {"iriskit": iriskit, "np": np, "Path": Path}
    if re.search(r">>> .*\bgallery\.", text):
        given["gallery"] = iriskit.Gallery("people.db")
        request.addfinalizer(given["gallery"].close)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(
        doctest.DocTestParser().get_doctest(text, given, name, None, 0)
    )
    assert attempted and not failed


def test_the_reference_page_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.page(), "run 'make docs'"
