"""What every verb checks before its work, so that no output takes an input's place."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from iriskit.support.errors import IrisError
from iriskit.support.files import holds_content, occupied, require_replaceable, starts_with
from iriskit.support.user_code import FunctionName

if TYPE_CHECKING:
    from iriskit.datasets.captures import Capture


def guard(outputs: Iterable[Path], inputs: Iterable[Path], models: Iterable[str | Path | None] = ()) -> None:
    """Refuse outputs that are inputs under any name, or galleries, or that cannot be written.

    `models` are the values of the options that may name a model's file or folder. Other content is refused by
    `write_file`, once the new content is known.
    """
    outputs = list(outputs)
    if taken := {identity: output for output in outputs if (identity := _identity(output))}:
        for path in (*inputs, *_model_files(models)):
            if (identity := _identity(path)) in taken:
                raise IrisError(f"{taken[identity]}: the output would replace the input {path}; give another name")
    for output in outputs:
        require_replaceable(output)
    for folder, output in {Path(os.path.realpath(output)).parent: output for output in outputs}.items():
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise IrisError(f"{output}: cannot be written: {nearest} is not a folder that you may write in")


def require_free(output: Path, overwrite: bool, repeatable_start: bytes | None = None) -> None:
    """Refuse now, not after long work, a file that is bound to differ from the result.

    A result that is the same on every run gives its `repeatable_start`: a file that begins so may be that result.
    """
    if not overwrite and holds_content(output) and not (repeatable_start and starts_with(output, repeatable_start)):
        raise occupied(output)


def data_files(sources: Sequence[Path], *data_sets: Iterable["Capture"]) -> Iterator[Path]:
    """Yield the manifests, and the images and masks that they list."""
    yield from sources
    for captures in data_sets:
        for capture in captures:
            yield from (capture.path, *capture.labels.values())


def _model_files(models: Iterable[str | Path | None]) -> Iterator[Path]:
    names = (model.file if isinstance(model, FunctionName) else model for model in models)
    for model in map(Path, filter(None, names)):
        yield from (model, *model.glob("*.onnx"), *model.glob("*.npz"))


def _identity(path: Path) -> tuple[int, int] | None:
    """Links and other spellings of a name all lead to one device and inode."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
