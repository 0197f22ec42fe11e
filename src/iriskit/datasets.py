"""Lists of labelled captures, from a manifest or from a data set's native folders."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from iriskit.arrays import Mask
from iriskit.errors import DataSetError, naming
from iriskit.files import read_file
from iriskit.images import find_images, read_image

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


def load_captures(*sources: str | os.PathLike[str]) -> list[Capture]:
    """Read manifests (`path,subject,eye[,mask]`) or folders in the CASIA, IITD or MMU layout."""
    captures: dict[Path, Capture] = {}
    for source in map(Path, sources):
        with naming(source):
            found = list(_read_folder(source) if source.is_dir() else _read_manifest(source))
            if not found:
                raise DataSetError("holds no images")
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


def _read_folder(folder: Path) -> Iterator[Capture]:
    for path in find_images(folder):
        relative = path.relative_to(folder).as_posix()
        match = next(filter(None, (layout.fullmatch(relative) for layout in _LAYOUTS)), None)
        if match is None:
            raise DataSetError(
                f"cannot tell whose eye {relative} is; lay images out as SUBJECT/L/NAME, SUBJECT/left/NAME "
                "or SUBJECT/01_L.bmp, or list them in a manifest"
            )
        yield Capture(path, match["subject"], _EYES[match["eye"].lower()])


def _read_manifest(manifest: Path) -> Iterator[Capture]:
    try:
        text = read_file(manifest, MAX_MANIFEST_BYTES, DataSetError).decode("utf-8-sig")
        rows = list(_table_rows(text))
    except UnicodeDecodeError as cause:
        raise DataSetError("not UTF-8 text; save the manifest as CSV UTF-8") from cause
    except csv.Error as cause:
        raise DataSetError(f"not a CSV file ({cause})") from cause
    for line, row in rows:
        if missing := [column for column in REQUIRED_COLUMNS if column not in row]:
            raise DataSetError(f"line {line} has no {missing[0]}")
        if row["eye"].lower() not in _EYES:
            raise DataSetError(f"line {line}: eye is {row['eye']!r}; write left, right, L or R")
        paths = {
            column: manifest.parent / row[column].replace("\\", "/")
            for column in ("path", *LABEL_COLUMNS)
            if column in row
        }
        yield Capture(paths.pop("path"), row["subject"], _EYES[row["eye"].lower()], paths)


def _table_rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and filled cells of each row under the header, wherever that stands."""
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        names = ([cell.strip().lower() for cell in cells] for cells in reader)
        header = next((row for row in names if set(REQUIRED_COLUMNS) <= set(row)), None)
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
    raise DataSetError("found no header row with the columns path, subject and eye")
