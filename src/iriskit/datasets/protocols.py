"""Lists of pairs: a protocol's, and those in another system's score file."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from iriskit.datasets.captures import Capture, Source
from iriskit.formats.manifest import read_text, table_rows
from iriskit.support.errors import DataSetError, prefix_errors, warn

DIRECTIONS = {"distances": "distance", "similarities": "similarity"}  # and the column that says the same
_SCORE_COLUMN = re.compile(r'(?:^|(?<=[,;\t|])) *"?(distance|similarity|score)"? *(?=[,;\t|\r]|$)', re.I | re.M)
_BOB_LINE = re.compile(r"^ *(-?1)[ \t]+(\S+)[ \t\r]*$", re.M)
_VERDICTS = dict.fromkeys(("1", "true", "yes", "genuine"), True)
_VERDICTS |= dict.fromkeys(("0", "-1", "false", "no", "impostor"), False)
# A spreadsheet would run the first kind as a formula, and turn the second into a number or a date.
_NOT_TEXT = re.compile(r"\s*[=+\-@'\t\r]|[\d\s.,:/%eE+-]+\Z")


class Row(NamedTuple):
    line: int
    a: str
    b: str
    genuine: bool | None = None
    distance: float = math.inf


@dataclass(frozen=True)
class PairFile:
    """`path` is where the rows came from. `named` is false if the file gave the pairs no names."""

    path: Path
    rows: list[Row]
    named: bool = True


def as_spreadsheet_text(name: str) -> str:
    return f"'{name}" if _NOT_TEXT.match(name) else name


def read_protocol(pairs: Source | Iterable[tuple[Source, Source]]) -> PairFile:
    if not isinstance(pairs, str | os.PathLike):
        return PairFile(Path("pairs"), [Row(line, str(a), str(b)) for line, (a, b) in enumerate(pairs, 1)])
    with prefix_errors(pairs):
        return PairFile(Path(pairs), [_row(line, cells) for line, cells in table_rows(read_text(pairs), ("a", "b"))])


def read_score_file(path: Source, scores_are: str | None) -> dict[str, PairFile]:
    """Return the rows of each system in the file. Similarities are negated, which makes them distances."""
    with prefix_errors(path):
        text = read_text(path)
        if _BOB_LINE.match(text):
            text = "genuine,score\n" + _BOB_LINE.sub(r"\1,\2", text)
        columns = [name.lower() for name in _SCORE_COLUMN.findall(text[:10_000])]
        if len(set(columns)) != 1:
            raise DataSetError("a score file needs a header with one column named distance, similarity or score")
        sign, systems = _sign(columns[0], scores_are), dict[str, list[Row]]()
        table = list(table_rows(text, columns[:1]))
        if not table:
            raise DataSetError("holds no scores")
        named = any("a" in cells or "b" in cells for _, cells in table)
        for line, cells in table:
            row = _row(line, cells if named else cells | {"a": f"line {line} a", "b": f"line {line} b"})
            row = row._replace(distance=_distance(line, cells.get(columns[0], "nan"), sign))
            systems.setdefault(_from_spreadsheet(cells.get("system", Path(path).stem)), []).append(row)
        return {name: PairFile(Path(path), rows, named) for name, rows in systems.items()}


def captures_in(file: PairFile) -> list[Capture]:
    """Make captures of the names in a file with no manifest. Names that genuine pairs link are one eye."""
    parent = {name: name for row in file.rows for name in (row.a, row.b)}

    def eye_of(name: str) -> str:
        while parent[name] != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for row in file.rows:
        if row.genuine is None:
            raise DataSetError(f"{file.path}: line {row.line} has no genuine cell (1 or 0); add it, or give a manifest")
        if row.genuine:
            parent[eye_of(row.b)] = eye_of(row.a)
    if not file.named:
        warn(f"{file.path} names no images, so its pairs count as independent and the intervals are too narrow")
    return [Capture(Path(name), eye_of(name), "", cells={"path": name}) for name in parent]


def capture_names(captures: Sequence[Capture]) -> list[str]:
    """Return the paths as the manifest spells them, unless several manifests spell two alike."""
    names = [capture.cells.get("path", str(capture.path)) for capture in captures]
    return names if len(set(names)) == len(names) else [str(capture.path) for capture in captures]


class CaptureFinder:
    """Finds the capture that a pair names: as the manifest does, by any path to it, or by a unique end of its path."""

    def __init__(self, captures: Sequence[Capture]) -> None:
        self.captures = captures
        self._by_name = {_spelling(name): position for position, name in enumerate(capture_names(captures))}

    def pairs_in(self, file: PairFile) -> dict[tuple[int, int], float]:
        """Return each pair's distance by its captures' positions, in the file's order."""
        found: dict[tuple[int, int], float] = {}
        known: dict[str, int] = {}
        with prefix_errors(file.path):
            for row in file.rows:
                for name in {row.a, row.b} - known.keys():
                    known[name] = self._position(_spelling(name), file.path.parent, row.line)
                a, b = known[row.a], known[row.b]
                if row.genuine not in (None, self.captures[a].identity == self.captures[b].identity):
                    kind = "genuine" if row.genuine else "impostor"
                    raise DataSetError(f"line {row.line} is marked {kind}, against the other labels; mend one of them")
                if a != b and found.setdefault((a, b), row.distance) != row.distance:
                    raise DataSetError(f"line {row.line} gives {row.a} and {row.b} a second score; keep one")
            if not found:
                raise DataSetError("holds no pairs")
        if left_out := len(file.rows) - len(found):
            warn(f"{file.path}: left out {left_out:,} rows that repeat a pair or match an image with itself")
        return found

    def _position(self, name: str, folder: Path, line: int) -> int:
        if name in self._by_name:
            return self._by_name[name]
        matches = self._by_ending.get(_spelling(os.path.realpath(folder / name))) or self._by_ending.get(name, set())
        if len(matches) != 1:
            fault = f"could be any of {len(matches)} images" if matches else "is not in the data set"
            raise DataSetError(f"line {line}: {name} {fault}; spell it as the manifest's path column does")
        return min(matches)

    @cached_property
    def _by_ending(self) -> dict[str, set[int]]:
        endings: dict[str, set[int]] = {}
        for position, capture in enumerate(self.captures):
            for ending in _endings(capture.path):
                endings.setdefault(_spelling(ending), set()).add(position)
        return endings


def _endings(path: Path) -> Iterator[str]:
    yield os.path.realpath(path)
    for start in range(len(path.parts)):
        ending = "/".join(path.parts[start:])
        yield from (ending, ending.removesuffix(path.suffix))


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _from_spreadsheet(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NOT_TEXT.match(cell[1:]) else cell


def _row(line: int, cells: Mapping[str, str]) -> Row:
    if "a" not in cells or "b" not in cells or "\n" in cells["a"] + cells["b"] or "\0" in cells["a"] + cells["b"]:
        raise DataSetError(f"line {line} needs one image's name in each of the columns a and b")
    if (verdict := cells.get("genuine", "").lower()) and verdict not in _VERDICTS:
        raise DataSetError(f"line {line}: genuine is {verdict}; give 1 or 0")
    return Row(line, _from_spreadsheet(cells["a"]), _from_spreadsheet(cells["b"]), _VERDICTS.get(verdict))


def _sign(column: str, scores_are: str | None) -> int:
    if column == "score" and scores_are is None:
        raise DataSetError(
            "does not say which way its scores run; name the column distance or similarity, "
            "or give --scores-are (scores_are=) distances or similarities"
        )
    return 1 if (DIRECTIONS[scores_are or ""] if column == "score" else column) == "distance" else -1


def _distance(line: int, cell: str, sign: int) -> float:
    try:
        distance = sign * float(cell.replace(",", "."))  # a decimal comma
    except ValueError as cause:
        raise DataSetError(f"line {line}: the score {cell} is no number; leave a failed pair's empty") from cause
    return distance if math.isfinite(distance) else math.inf
