"""Lists of labelled captures, from a manifest or from a data set's native folders."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from iriskit.arrays import Mask
from iriskit.errors import DataSetError, naming
from iriskit.files import read_file
from iriskit.images import SUFFIXES, find_images, read_image

MAX_MANIFEST_BYTES = 500_000_000
HELD_OUT_SHARE = 0.22
REQUIRED_COLUMNS = ("path", "subject", "eye")
# `mask` is the iris under whichever convention its data set follows; the others name their class.
LABEL_COLUMNS = ("mask", "eyeball", "iris", "pupil", "eyelashes", "reflections", "usable")
_EYES = {"l": "left", "left": "left", "os": "left", "r": "right", "right": "right", "od": "right"}
_LAYOUTS = (
    re.compile(r"(?P<subject>.+)/(?P<eye>l|r|left|right)/[^/]+", re.IGNORECASE),  # CASIA, MMU
    re.compile(r"(?P<subject>.+)/\d+_(?P<eye>[lr])\.\w+", re.IGNORECASE),  # IITD
)
# These layouts, seen from inside one subject's folder.
_ONE_SUBJECT = re.compile(r"(?P<folder>l|r|left|right)/[^/]+|(\d+_)?(?P<file>l|r|left|right)\.\w+", re.IGNORECASE)
_LOOSE_LAYOUTS = (
    re.compile(r"(?P<subject>[^/]+)/(?P<eye>l|r|left|right)\.\w+", re.IGNORECASE),
    re.compile(r"(?P<subject>[^/]+)/(?P<eye>)[^/]+"),
    re.compile(r"(?P<subject>[^/]+)(?P<eye>)\.\w+"),
)


@dataclass(frozen=True)
class Capture:
    """One image of one eye, with the paths of its label masks by column name."""

    path: Path
    subject: str
    eye: str
    labels: Mapping[str, Path] = field(default_factory=dict, hash=False)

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
    *sources: str | os.PathLike[str], suffixes: Collection[str] = SUFFIXES, need_eyes: bool = True
) -> list[Capture]:
    """Read manifests (`path,subject,eye[,mask]`) or folders in the CASIA, IITD or MMU layout.

    Without `need_eyes`, an eye may be left empty, and a folder may hold SUBJECT/NAME.png or SUBJECT.png.
    """
    captures: dict[Path, Capture] = {}
    for source in map(Path, sources):
        with naming(source):
            found = list(
                _read_folder(source, suffixes, need_eyes) if source.is_dir() else _read_manifest(source, need_eyes)
            )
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


def eye_named(text: str) -> str:
    if text.lower() not in _EYES:
        raise DataSetError(f"eye is {text!r}; write left, right, L or R")
    return _EYES[text.lower()]


def eye_in(relative: str) -> str | None:
    """Return the eye that a path inside one subject's folder names, if it does."""
    match = _ONE_SUBJECT.fullmatch(relative)
    return match and eye_named(match["folder"] or match["file"])


def _read_folder(folder: Path, suffixes: Collection[str], need_eyes: bool) -> Iterator[Capture]:
    layouts = _LAYOUTS if need_eyes else _LAYOUTS + _LOOSE_LAYOUTS
    for path in find_images(folder, suffixes):
        relative = path.relative_to(folder).as_posix()
        if eye_in(relative):
            raise DataSetError("this looks like one subject's folder; give the folder above it, or name the subject")
        match = next(filter(None, (layout.fullmatch(relative) for layout in layouts)), None)
        if match is None:
            raise DataSetError(
                f"cannot tell whose eye {relative} is; lay images out as SUBJECT/L/NAME, SUBJECT/left/NAME "
                "or SUBJECT/01_L.bmp, or list them in a manifest"
            )
        yield Capture(path, match["subject"], match["eye"] and eye_named(match["eye"]))


def _read_manifest(manifest: Path, need_eyes: bool) -> Iterator[Capture]:
    required = REQUIRED_COLUMNS if need_eyes else REQUIRED_COLUMNS[:2]
    try:
        text = read_file(manifest, MAX_MANIFEST_BYTES, DataSetError).decode("utf-8-sig")
        rows = list(_table_rows(text, required))
    except UnicodeDecodeError as cause:
        raise DataSetError("not UTF-8 text; save the manifest as CSV UTF-8") from cause
    except csv.Error as cause:
        raise DataSetError(f"not a CSV file ({cause})") from cause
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
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        names = ([cell.strip().lower() for cell in cells] for cells in reader)
        header = next((row for row in names if set(required) <= set(row)), None)
        if header is None:
            continue
        if repeated := [name for name in (*REQUIRED_COLUMNS, *LABEL_COLUMNS) if header.count(name) > 1]:
            raise DataSetError(f"two columns are named {repeated[0]}")
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise DataSetError(f"line {reader.line_num} has more cells than the header; quote its text")
            row = {name: cell.strip() for name, cell in zip(header, cells, strict=False) if cell.strip()}
            if row and [cell.strip().lower() for cell in cells] != header:
                yield reader.line_num, row
        return
    raise DataSetError(f"found no header row with the columns {', '.join(required[:-1])} and {required[-1]}")
