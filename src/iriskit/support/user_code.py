"""Importing and calling a user's own function."""

import ast
import importlib
import inspect
import re
import sys
import textwrap
import traceback
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from iriskit.support.errors import IrisError, ModelError

_REFERENCE = re.compile(r"(?P<module>\w[\w.-]*?)(\.py)?:(?P<function>[\w.]+)(@(?P<file>.+))?")


class FunctionName(str):
    """`module:function[@file]`, as typed on the command line.

    Only the command makes these. Plain text never imports anything, so neither can a file or a request.
    """

    @property
    def file(self) -> str | None:
        return self.partition("@")[2] or None

    def load(self) -> Callable[..., Any]:
        parts = _REFERENCE.fullmatch(self)
        assert parts
        # The working folder comes first for this import, and last for any that the function makes when it runs.
        folder = str(Path.cwd())
        if folder not in sys.path:
            sys.path.append(folder)
        sys.path.insert(0, folder)
        try:
            module = importlib.import_module(parts["module"])
        except (Exception, SystemExit) as cause:
            if isinstance(cause, ModuleNotFoundError) and f"{parts['module']}.".startswith(f"{cause.name}."):
                raise ModelError(f"{self}: no module {parts['module']} is installed or in this folder") from cause
            raise ModelError(f"{self}: importing it failed: {_described(cause)}") from cause
        finally:
            sys.path.remove(folder)
        try:
            function: Callable[..., Any] = attrgetter(parts["function"])(module)
        except AttributeError as cause:
            where = getattr(module, "__file__", None) or module.__name__
            raise ModelError(f"{self}: {where} has no {parts['function']}") from cause
        if not callable(function):
            raise ModelError(f"{self}: that is a {type(function).__name__}, not a function")
        return function


def names_function(text: str) -> bool:
    """Tell whether text has the form of a `FunctionName`. A file of that name comes first."""
    return bool(_REFERENCE.fullmatch(text)) and not Path(text).exists()


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(_underlying(function), "__name__", type(function).__name__))


def source_of(function: Callable[..., Any]) -> str:
    """Return a function's own source without its comments and layout, or nothing if Python does not have it."""
    try:
        source = textwrap.dedent(inspect.getsource(_underlying(function)))
    except (OSError, TypeError):
        return ""
    try:
        return ast.unparse(ast.parse(source))
    except SyntaxError:  # a lambda comes with the rest of its line
        return source


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a user's function. Whatever goes wrong in it is an `IrisError` that says where."""
    try:
        return function(*arguments)
    except IrisError:
        raise
    except Exception as cause:
        raise ModelError(f"the function {name_of(function)} failed: {_described(cause)}") from cause


def _underlying(function: Callable[..., Any]) -> Any:
    if isinstance(function, partial):
        return _underlying(function.func)
    return function if inspect.isroutine(function) else type(function)


def _described(error: BaseException) -> str:
    """The first frame that is neither ours nor the import system's is the user's."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename not in (__file__, importlib.__file__) and "<frozen" not in f.filename]
    return f"{type(error).__name__}: {error}" + (f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else "")
