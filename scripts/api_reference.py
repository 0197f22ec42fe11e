"""Write docs/api.md from the docstrings of the public names: `make docs`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import iriskit

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
INTRODUCTION = """\
# API reference

Every public name of `iriskit`, as `help()` shows it. `make docs` writes this page from the docstrings, so edit those.
The examples take `iriskit`, NumPy as `np`, `pathlib.Path` and an empty, open `gallery` as given. The tests run them.
In a notebook, a `Segmentation`, `Strip`, `Template` or `Comparison` draws itself."""


def public_names() -> dict[str, object]:
    return {name: getattr(iriskit, name) for name in sorted(iriskit.__all__) if not name.startswith("_")}


def is_error(member: object) -> bool:
    return inspect.isclass(member) and issubclass(member, Exception)


def members(owner: object, kinds: tuple[type, ...]) -> dict[str, object]:
    """Return a class's own public members of some kinds."""
    # `Gallery` is made of its bases, which only divide it into files.
    parts = reversed(owner.__mro__[:-1]) if owner is iriskit.Gallery else [owner] if inspect.isclass(owner) else []
    own = {name: value for part in parts for name, value in vars(part).items()}
    return {name: getattr(owner, name) for name, value in own.items() if name[0] != "_" and isinstance(value, kinds)}


def methods(owner: object) -> dict[str, object]:
    return members(owner, (type(methods), classmethod, staticmethod))


def properties(owner: object) -> dict[str, object]:
    return members(owner, (property, cached_property))


def parameters(function) -> list[inspect.Parameter]:
    """Return the parameters without their annotations, which would only name aliases."""
    listed = inspect.signature(function).parameters.values()
    return [parameter.replace(annotation=parameter.empty) for parameter in listed if parameter.name != "self"]


def entry(name: str, member: object) -> Iterator[str]:
    """Yield the paragraphs on a function, class or method."""
    text = inspect.getdoc(member)
    yield f"{'####' if '.' in name else '###'} {name}"
    if "\nAttributes:\n" not in text:  # a result, which users do not build
        yield f"    {name}{inspect.Signature(parameters(member))}"
    for part in re.split(r"\n\n(?! )", text):
        yield _markdown(part)
    if listed := properties(member):
        yield "**Properties**"
        yield "\n".join(f"- `{key}`: {_one_line(inspect.getdoc(value))}" for key, value in listed.items())
    for key, method in methods(member).items():
        yield from entry(f"{name}.{key}", method)


def _markdown(part: str) -> str:
    if not (section := re.fullmatch(r"(\w+):\n( .*)", part, re.DOTALL)):
        return part
    title, body = section[1], textwrap.dedent(section[2])
    if title.startswith("Example"):
        return f"```pycon\n{body}\n```"
    if title == "Returns":
        return f"**Returns**: {_one_line(body)}"
    items = (re.sub(r"^([\w*, ]+):", r"`\1`:", _one_line(item)) for item in re.split(r"\n(?! )", body))
    return f"**{'Parameters' if title == 'Args' else title}**\n\n" + "\n".join(f"- {item}" for item in items)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def page() -> str:
    names, parts = public_names(), [INTRODUCTION]
    errors = {name: member for name, member in names.items() if is_error(member)}
    functions = [name for name, member in names.items() if not inspect.isclass(member)]
    classes = [name for name in names if name not in (*functions, *errors)]
    for title, group in (("Functions", functions), ("Classes", classes)):
        parts += [f"## {title}", ", ".join(f"[{name}](#{name.lower()})" for name in group)]
        parts += [paragraph for name in group for paragraph in entry(name, names[name])]
    rows = (
        f"| `{name}` | `{error.__base__.__name__}` | {inspect.getdoc(error).splitlines()[0]} |"
        for name, error in errors.items()
    )
    parts += ["## Errors", "\n".join(["| Error | A kind of | Meaning |", "|---|---|---|", *rows])]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
