"""Files with their subjects and eyes, from a manifest or from a data set's native folders."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from iriskit.api.folders import scan
from iriskit.api.image_formats import IMAGE_SUFFIXES
from iriskit.formats.layouts import eye_named, identities
from iriskit.formats.manifest import LABEL_COLUMNS, MANIFEST_SUFFIXES, REQUIRED_COLUMNS, read_text, table_rows
from iriskit.support.errors import DataSetError, IrisError, prefix_errors


@dataclass(frozen=True)
class ListedFile:
    """`labels` are the paths of its label masks, and `cells` the text of its row in a manifest, by column name."""

    path: Path
    subject: str
    eye: str
    labels: Mapping[str, Path] = field(default_factory=dict, hash=False)
    cells: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        # An accent counts the same however it was typed, as it does in a gallery.
        object.__setattr__(self, "subject", unicodedata.normalize("NFC", self.subject))


def list_files(
    *sources: str | os.PathLike[str],
    suffixes: Collection[str] = IMAGE_SUFFIXES,
    need_eyes: bool = True,
    on_unreadable: Callable[[Path, IrisError], None] | None = None,
) -> list[ListedFile]:
    """Read manifests (`path,subject,eye[,mask]`) or folders in one of the layouts of docs/evaluation.md.

    Without `need_eyes`, an eye may be left empty, and a folder may hold SUBJECT/NAME.png or SUBJECT.png.
    A part of a folder that cannot be read is an error, unless `on_unreadable` takes it.
    """
    listed: dict[Path, ListedFile] = {}
    for source in map(Path, sources):
        with prefix_errors(source):
            if source.is_dir():
                found = _read_folder(source, suffixes, need_eyes, on_unreadable)
            else:
                found = list(_read_manifest(source, need_eyes))
            if not found:
                raise DataSetError("holds no images" if ".png" in suffixes else "holds no templates")
            for file in found:
                if listed.setdefault(file.path, file) is not file:
                    raise DataSetError(f"{file.path} is listed twice, and would be matched with itself")
    return list(listed.values())


def is_manifest(path: Path) -> bool:
    """Tell a manifest from the images and templates that a verb takes beside it."""
    return path.suffix.lower() in MANIFEST_SUFFIXES and not path.is_dir()


def manifest_paths(manifest: Path) -> list[Path]:
    """Return a manifest's files, for work that needs no labels: only its `path` column counts."""
    return [path for path, _ in manifest_rows(manifest)]


def manifest_rows(manifest: Path, *columns: str) -> list[tuple[Path, dict[str, str]]]:
    """Return each row's file and cells, from a manifest that must fill in `path` and these columns."""
    with prefix_errors(manifest):
        if not (rows := [(_beside(manifest, row["path"]), row) for _, row in _rows(manifest, ("path", *columns))]):
            raise DataSetError("lists no files")
    return rows


def _read_folder(
    folder: Path, suffixes: Collection[str], need_eyes: bool, on_unreadable: Callable[[Path, IrisError], None] | None
) -> list[ListedFile]:
    found = scan(folder, suffixes)
    for path, error in found.unreadable.items():
        if not (on_unreadable and found.files):
            raise DataSetError(*error.args)
        on_unreadable(path, error)
    labels = identities([path.relative_to(folder) for path in found.files], need_eyes)
    return [ListedFile(path, subject, eye) for path, (subject, eye) in zip(found.files, labels, strict=True)]


def _rows(manifest: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    for line, row in table_rows(read_text(manifest), required):
        if missing := [column for column in required if column not in row]:
            raise DataSetError(f"line {line} has no {missing[0]}")
        yield line, row


def _beside(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")


def _read_manifest(manifest: Path, need_eyes: bool) -> Iterator[ListedFile]:
    for line, row in _rows(manifest, REQUIRED_COLUMNS if need_eyes else REQUIRED_COLUMNS[:2]):
        with prefix_errors(f"line {line}"):
            eye = eye_named(row["eye"]) if "eye" in row else ""
        paths = {column: _beside(manifest, row[column]) for column in ("path", *LABEL_COLUMNS) if column in row}
        yield ListedFile(paths.pop("path"), row["subject"], eye, paths, row)
