"""Scores as files: our CSV, and the text that bob.measure and pyeer load."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from iriskit.datasets.protocols import as_spreadsheet_text, capture_names
from iriskit.evaluation.scores import Scores
from iriskit.support.errors import IrisError

CSV_START = b"a,b,genuine,distance"
# Format -> for each file of a system, what is added to its name and whether it holds genuine pairs, impostors or both.
_TEXT_FORMATS: dict[str, dict[str, tuple[bool, ...]]] = {
    "bob": {"": (True, False)},
    "pyeer": {".genuine": (True,), ".impostor": (False,)},
}


def score_paths(path: Path, score_format: str, systems: int) -> list[Path]:
    """Return the files that `score_files` will give, before there are scores."""
    if score_format == "csv":
        return [path]
    if score_format not in _TEXT_FORMATS:
        raise IrisError(f"{score_format}: no such format for scores; use csv, {' or '.join(_TEXT_FORMATS)}")
    numbers = [f".{number + 1}" if systems > 1 else "" for number in range(systems)]
    return [path.parent / f"{path.stem}{n}{part}{path.suffix}" for n in numbers for part in _TEXT_FORMATS[score_format]]


def score_files(path: Path, score_format: str, systems: Mapping[str, Scores]) -> dict[Path, Iterator[bytes]]:
    """Return each file's content in parts, since all pairs of a large set come to gigabytes."""
    paths = score_paths(path, score_format, len(systems))
    if score_format == "csv":
        return {path: _csv(systems)}
    parts = _TEXT_FORMATS[score_format].values()
    return dict(zip(paths, (_labelled(scores, kinds) for scores in systems.values() for kinds in parts), strict=True))


def _csv(systems: Mapping[str, Scores]) -> Iterator[bytes]:
    several = len(systems) > 1
    yield CSV_START + (b",system\r\n" if several else b"\r\n")
    for system, scores in systems.items():
        names = np.array([as_spreadsheet_text(name) for name in capture_names(scores.captures)], object)
        for pairs, distance in scores.chunks():
            genuine = np.equal(*scores.eyes[pairs.T]).astype(int).tolist()
            columns = [*names[pairs.T], genuine, distance.astype(str).tolist()]
            columns += [[as_spreadsheet_text(system)] * len(pairs)] if several else []
            text = io.StringIO()
            csv.writer(text).writerows(zip(*columns, strict=True))
            yield text.getvalue().encode(errors="surrogateescape")


def _labelled(scores: Scores, kinds: Iterable[bool]) -> Iterator[bytes]:
    """Both tools take similarities, and neither takes infinity: a miss by failure gets less than any real score."""
    worst = max(distance[np.isfinite(distance)].max(initial=0) for _, distance in scores.chunks())
    for genuine in kinds:
        for _, distance in scores.chunks(genuine):
            similarities = -np.minimum(distance, 2 * worst + 1)
            yield "".join(f"{1 if genuine else -1} {value}\n" for value in similarities.astype(str)).encode()
