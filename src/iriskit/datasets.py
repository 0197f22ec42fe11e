"""Lists of labelled captures, from a manifest or from a data set's native folders."""

import csv
import hashlib
import io
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from iriskit.arrays import Mask
from iriskit.errors import DataSetError, IrisError, naming
from iriskit.files import read_file
from iriskit.folders import scan
from iriskit.images import SUFFIXES, read_image
from iriskit.layouts import eye_named as eye_named
from iriskit.layouts import identities

MAX_MANIFEST_BYTES = 500_000_000
HELD_OUT_SHARE = 0.22
REQUIRED_COLUMNS = ("path", "subject", "eye")
# `mask` is the iris under whichever convention its data set follows; the others name their class.
LABEL_COLUMNS = ("mask", "eyeball", "iris", "pupil", "eyelashes", "reflections", "usable")


@dataclass(frozen=True)
class Capture:
    """One image of one eye, with the paths of its label masks by column name."""

    path: Path
    subject: str
    eye: str
    labels: Mapping[str, Path] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        # An accent counts the same however it was typed, as it does in a gallery.
        object.__setattr__(self, "subject", unicodedata.normalize("NFC", self.subject))

    @property
    def identity(self) -> tuple[str, str]:
        """A person's two irises are unrelated, so each is an identity of its own."""
        return self.subject, self.eye

    @property
    def iris_column(self) -> str | None:
        """Which of the labels outlines the iris, if any."""
        return next((column for column in ("iris", "mask", "usable") if column in self.labels), None)

    def read_label(self, column: str, shape: tuple[int, ...]) -> Mask:
        """Return a label mask. Masks saved as 0 and 1 read the same as those saved as 0 and 255."""
        levels = read_image(self.labels[column])
        if levels.shape != shape:
            raise DataSetError(
                f"{self.labels[column]}: the mask is {levels.shape[1]}x{levels.shape[0]} "
                f"but its image is {shape[1]}x{shape[0]}"
            )
        return levels > int(levels.max()) // 2


def load_captures(
    *sources: str | os.PathLike[str],
    suffixes: Collection[str] = SUFFIXES,
    need_eyes: bool = True,
    on_unreadable: Callable[[Path, IrisError], None] | None = None,
) -> list[Capture]:
    """Read manifests (`path,subject,eye[,mask]`) or folders in one of the layouts of docs/evaluation.md.

    Without `need_eyes`, an eye may be left empty, and a folder may hold SUBJECT/NAME.png or SUBJECT.png.
    A part of a folder that cannot be read is an error, unless `on_unreadable` takes it.
    """
    captures: dict[Path, Capture] = {}
    for source in map(Path, sources):
        with naming(source):
            if source.is_dir():
                found = _read_folder(source, suffixes, need_eyes, on_unreadable)
            else:
                found = list(_read_manifest(source, need_eyes))
            if not found:
                raise DataSetError("holds no images" if ".png" in suffixes else "holds no templates")
            for capture in found:
                if captures.setdefault(capture.path, capture) is not capture:
                    raise DataSetError(f"{capture.path} is listed twice, and would be matched with itself")
    return list(captures.values())


def hold_out(
    captures: Sequence[Capture], share: float = HELD_OUT_SHARE, min_eyes: int = 0, min_images: int = 0
) -> tuple[list[Capture], list[Capture]]:
    """Split by subject into (kept, held out), by a hash of the name. More are held out to reach the minimums."""
    place = {c.subject: int.from_bytes(hashlib.sha256(c.subject.encode()).digest()[:4]) / 2**32 for c in captures}
    for limit in (share, *sorted(value + 1e-12 for value in place.values() if value >= share)):
        held = [c for c in captures if place[c.subject] < limit]
        if len(held) >= min_images and len({c.identity for c in held}) >= min_eyes:
            break
    return [c for c in captures if place[c.subject] >= limit], held


def numbered(names: Iterable[object]) -> list[int]:
    """Replace each name by a number, the same for equal names."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault(name, len(numbers)) for name in names]


def _read_folder(
    folder: Path, suffixes: Collection[str], need_eyes: bool, on_unreadable: Callable[[Path, IrisError], None] | None
) -> list[Capture]:
    found = scan(folder, suffixes)
    for path, error in found.unreadable.items():
        if not (on_unreadable and found.files):
            raise DataSetError(*error.args)
        on_unreadable(path, error)
    labels = identities([path.relative_to(folder) for path in found.files], need_eyes)
    return [Capture(path, subject, eye) for path, (subject, eye) in zip(found.files, labels, strict=True)]


def _read_manifest(manifest: Path, need_eyes: bool) -> Iterator[Capture]:
    required = REQUIRED_COLUMNS if need_eyes else REQUIRED_COLUMNS[:2]
    try:
        text = read_file(manifest, MAX_MANIFEST_BYTES, DataSetError).decode("utf-8-sig")
        rows = list(_table_rows(text, required))
    except UnicodeDecodeError as cause:
        raise DataSetError("not UTF-8 text; save the manifest as CSV UTF-8") from cause
    for line, row in rows:
        if missing := [column for column in required if column not in row]:
            raise DataSetError(f"line {line} has no {missing[0]}")
        with naming(f"line {line}"):
            eye = eye_named(row["eye"]) if "eye" in row else ""
        paths = {
            column: manifest.parent / row[column].replace("\\", "/")
            for column in ("path", *LABEL_COLUMNS)
            if column in row
        }
        yield Capture(paths.pop("path"), row["subject"], eye, paths)


def _table_rows(text: str, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and filled cells of each row under the header, wherever that stands."""
    lines = io.StringIO(text, newline=None).readlines()
    for separator in ",;\t|":
        rows = _csv_rows(lines, separator)
        names = ((span, [cell.lower() for cell in cells]) for span, cells in rows)
        if not (found := next(((span, row) for span, row in names if set(required) <= set(row)), None)):
            continue
        header = found[1]
        if repeated := [name for name in (*REQUIRED_COLUMNS, *LABEL_COLUMNS) if header.count(name) > 1]:
            raise DataSetError(f"two columns are named {repeated[0]}")
        for span, cells in chain([found], rows):  # the header's own quote may be the open one
            if len(span) > 1 and any(_lists_a_file(lines[number - 1], separator, header) for number in span[1:]):
                raise _unclosed_quote(span[0])
            if any(cells[len(header) :]):
                raise DataSetError(f"line {span[0]} has more cells than the header; quote its text")
            row = {name: cell for name, cell in zip(header, cells, strict=False) if cell}
            if any("\n" in row.get(name, "") for name in (*REQUIRED_COLUMNS, *LABEL_COLUMNS)):
                raise _unclosed_quote(span[0])
            if row and [cell.lower() for cell in cells] != header:
                yield span[0], row
        return
    raise DataSetError(f"found no header row with the columns {', '.join(required[:-1])} and {required[-1]}")


def _csv_rows(lines: Sequence[str], separator: str) -> Iterator[tuple[range, list[str]]]:
    """Yield the numbers of the lines that each row takes up, and its cells."""
    # Only a quote that is still open takes the added empty line into its row.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if first <= len(lines) < reader.line_num:
                raise _unclosed_quote(first)
            yield range(first, reader.line_num + 1), [cell.strip() for cell in cells]
            first = reader.line_num + 1
    except csv.Error as cause:  # a cell past the reader's limit
        if reader.line_num > first:
            raise _unclosed_quote(first) from cause
        raise DataSetError(f"not a CSV file ({cause})") from cause


def _lists_a_file(line: str, separator: str, header: Sequence[str]) -> bool:
    """Tell a row that a stray quote has swallowed from the second line of a note."""
    row = dict(zip(header, (cell.strip(' "\n') for cell in line.split(separator)), strict=False))
    return bool(row.get("subject") and re.search(r"\w[./\\]\w", row.get("path", "")))


def _unclosed_quote(line: int) -> DataSetError:
    return DataSetError(f'line {line} opens a quote (") and does not close it; close it, or take it out')
