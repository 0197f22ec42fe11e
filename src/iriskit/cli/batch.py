"""Running a verb over many files: on all cores, and past bad files."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from iriskit.api.folders import leave_out, scan
from iriskit.api.image_formats import IMAGE_SUFFIXES
from iriskit.api.listing import is_manifest, manifest_paths
from iriskit.cli.common import exit_on, print_json, printable
from iriskit.cli.outputs import guard
from iriskit.support.errors import IrisError, error_facts
from iriskit.support.parallel import keeping_errors, map_batch

Row = dict[str, Any]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Input:
    """A file, and the relative path without a suffix that names its outputs."""

    path: Path
    stem: Path

    def output(self, folder: Path, suffix: str) -> Path:
        return folder / f"{self.stem}{suffix}"


def find_inputs(paths: Sequence[Path], suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Input]:
    """Expand folders and manifests. Outputs mirror the layout."""
    return _named(_expanded(paths, suffixes, None))


def inputs_apart_from_results(paths: Sequence[Path], out: Path, endings: Sequence[str], overwrite: bool) -> list[Input]:
    """Expand folders for a verb whose results are images too, so that a repeat does not work on its own results."""
    found = _expanded(paths, IMAGE_SUFFIXES, out)
    files, real_out = {file.parent.resolve() / file.name: file for file in found}, Path(os.path.realpath(out))
    for source, relative in list(found.items()):
        for ending in endings:
            result = files.get(real_out / relative.parent / f"{source.stem}{ending}")
            if result in found and result != source:
                if overwrite:  # it may as well be an original
                    raise IrisError(f"{result}: the output would replace this input; give another --out")
                leave_out(result, f"the result of {source} goes there")
                del found[result]
    return _named(found)


def _expanded(paths: Sequence[Path], suffixes: Collection[str], out: Path | None) -> dict[Path, Path]:
    """Return each file with its relative path."""
    found: dict[Path, Path] = {}
    for path in paths:
        if is_manifest(path):
            found |= {file: _below(path.parent, file) for file in manifest_paths(path)}
            continue
        if not path.is_dir():
            found.setdefault(path, Path(path.name))
            continue
        scanned = scan(path, suffixes, out)
        files = [*scanned.files, *scanned.unreadable]  # these fail in their turn, as any bad file does
        if not files:
            raise IrisError(f"{path}: the folder holds no images")
        prefix = Path(path.resolve().name if len(paths) > 1 else "")
        found |= {file: prefix / file.relative_to(path) for file in files}
    return found


def _below(folder: Path, file: Path) -> Path:
    """Return a relative path that cannot lead an output out of its folder."""
    inside = file.is_relative_to(folder) and ".." not in file.relative_to(folder).parts
    return file.relative_to(folder) if inside and file != folder else Path(Path(os.path.realpath(file)).name)


def _named(found: dict[Path, Path]) -> list[Input]:
    # Longer names serve where short ones would collide: first with the suffix, then with the whole path.
    for name in (
        lambda f: found[f].parent / f.stem,
        found.__getitem__,
        lambda f: Path(*Path(os.path.realpath(f)).parts[1:]),
    ):
        stems = {file: name(file) for file in found}
        if len({str(stem).casefold() for stem in stems.values()}) == len(stems):
            return [Input(file, stem) for file, stem in stems.items()]
    raise IrisError("two of the inputs are the same file, or differ only in letter case")


def output_files(
    inputs: Sequence[Input], out: Path, suffix: str, models: Iterable[str | Path | None]
) -> dict[Input, Path]:
    """Return where each input's one output goes: into the folder `out`, or to `out` itself if it names a file."""
    names_file = out.suffix.lower() in {*IMAGE_SUFFIXES, suffix} and not out.is_dir()
    if names_file and (len(inputs) > 1 or out.suffix.lower() != suffix):
        raise IrisError(f"{out}: give a folder, or for a single image a name that ends in {suffix}")
    targets = {item: out if names_file else item.output(out, suffix) for item in inputs}
    guard(targets.values(), (item.path for item in inputs), models)
    return targets


def attempt_all(
    work: Callable[[Input], list[Row]], inputs: Sequence[Input], workers: int | None, title: str
) -> list[Row]:
    """Return each input's rows, one for each eye or frame: its `path`, with the work's fields or else an `error`."""
    results = map_batch(keeping_errors(work), inputs, workers=workers, progress=title)
    return [row for item, result in zip(inputs, results, strict=True) for row in rows_of(item.path, result)]


def rows_of(path: Path, result: list[Row] | IrisError) -> list[Row]:
    return [row_of(path, each) for each in ([result] if isinstance(result, IrisError) else result)]


def row_of(path: Path, result: Row | IrisError) -> Row:
    return {
        "path": path,
        **({"error": str(result), **error_facts(result)} if isinstance(result, IrisError) else result),
    }


def by_side(
    target: Path, ending: str, results: Mapping[str, Result], inputs: Sequence[Input]
) -> dict[Path, tuple[Row, Result]]:
    """Name the outputs of a file's two eyes NAME.left and NAME.right, before their `ending`. One eye keeps the name."""
    if len(results) == 1:
        return {target: ({}, next(iter(results.values())))}
    stem = target.name[: -len(ending)]
    named = {target.with_name(f"{stem}.{side}{ending}"): ({"eye": side}, result) for side, result in results.items()}
    guard(named, (item.path for item in inputs))
    return named


def finish(rows: Sequence[Row], as_json: bool, line: str | None) -> None:
    """Print the rows, as JSON or through the template `line`, list the errors, and exit 2 if there are any."""
    if as_json:
        print_json(rows)
    elif line:
        for row in rows:
            if "error" not in row:
                print(printable(line.format_map(row)))
    exit_on([row["error"] for row in rows if "error" in row])
