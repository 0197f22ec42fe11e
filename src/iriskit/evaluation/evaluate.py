"""`iriskit.evaluate`: choosing the pairs, and scoring every system on them."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from iriskit.api.encoders import EncoderName
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.datasets.captures import Capture, Source, captures_of
from iriskit.datasets.protocols import DIRECTIONS, CaptureFinder, PairFile, captures_in, read_protocol, read_score_file
from iriskit.evaluation.recognition import encode_with_each
from iriskit.evaluation.results import Evaluation
from iriskit.evaluation.scoring import Scoring
from iriskit.evaluation.system import System
from iriskit.support.errors import DataSetError, IrisError, prefix_errors, warn

MAX_GROUPS = 1000
_NO_VALUE = "(empty)"


def evaluate(
    data: Source | Sequence[Source | Capture] = (),
    encoder: EncoderName | Sequence[EncoderName] | Mapping[str, EncoderName] | None = None,
    *,
    pairs: Source | Iterable[tuple[Source, Source]] | None = None,
    by: str | Sequence[str] = (),
    embeddings: Any = None,
    templates: Any = None,
    distances: Any = None,
    score_files: Source | Sequence[Source] = (),
    scores_are: str | None = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: str = "cpu",
    workers: int | None = None,
) -> Evaluation:
    """Measure the error rates of one system, or of several side by side on the same pairs.

    `encoder`, `embeddings`, `templates` and `distances` each take one system, or a dict of them by name. The last
    three have an entry for each image, in the data's order. An image that fails misses all of its genuine pairs.

    Args:
        data: A manifest or folder, or a list of them to pool. Score files with a `genuine` column need none.
        encoder: A name, file, `Encoder` or function, or a list of them. With no other system, the default encoder.
        pairs: A CSV file with the columns `a` and `b`, or pairs of paths. Only these are scored. By default, the
            pairs of the first score file, or else all pairs of up to 20,000 images.
        by: A column of the manifest, or several, to give error rates for each of its values.
        embeddings: An array or .npy file with a row of floats for each image, compared by one minus the cosine.
            A row of NaN or zeros is a failure.
        templates: A list of `Template`s, with None for a failure.
        distances: A square array or .npy file, lower for more alike. NaN or infinity is a failure. If it is not
            symmetric, each pair counts both ways round.
        score_files: CSV files from any system, with the columns `a`, `b`, and `distance`, `similarity` or `score`.
        scores_are: "distances" or "similarities": which way a column named just `score` runs. It is never guessed.
        segmenter: A name, file or function, or "masks" for the manifest's own masks.
        device: "cpu" or "cuda".
        workers: How many images to encode at a time. By default, one a core.

    Returns:
        An `Evaluation`, with `figures`, `scores`, `summary()`, `difference()` and methods that write files.

    Raises:
        DataSetError: A file cannot be read, names an unknown image or does not fit the data; or the pairs are not
            of both kinds.
        ModelError: An encoder or the segmenter cannot be loaded.

    Example:
        >>> _ = Path("eyes.csv").write_text("path,subject,eye\\n1.png,ann,L\\n2.png,ann,L\\n3.png,bob,L")
        >>> result = iriskit.evaluate("eyes.csv", embeddings=[[1, 0], [2, 0], [0, 1]])
        >>> result.figures["eer"].value, result.scores.impostor.tolist()
        (0.0, [1.0, 1.0])
    """
    if scores_are not in (None, *DIRECTIONS):
        raise IrisError(f"scores_are is {scores_are}; give {' or '.join(DIRECTIONS)}")
    files = [named for path in _as_list(score_files) for named in read_score_file(path, scores_are).items()]
    if not (listed := captures_of(data)):
        if not files or any(given is not None for given in (encoder, embeddings, templates, distances)):
            raise DataSetError("give a manifest or a folder; only score files can do without")
        if len(files) > 1 and not all(file.named for _, file in files):
            raise DataSetError("score files need the columns a and b to be set side by side")
        listed = captures_in(files[0][1])
    scored, chosen = _choose_pairs(listed, [file for _, file in files], pairs)
    scoring = Scoring(listed, chosen)
    labels = {column: _labels(scoring.captures, column) for column in _as_list(by)}

    # What is ready comes first, so that a fault in it shows before the long work of encoding.
    ready: list[tuple[str, System]] = []
    kinds: dict[str, tuple[Any, Callable[[Any], System]]] = {
        "embeddings": (embeddings, scoring.of_embeddings),
        "templates": (templates, scoring.of_templates),
        "distances": (distances, scoring.of_matrix),
    }
    for kind, (given, system_of) in kinds.items():
        for name, source in _named(given, kind):
            with prefix_errors(source if isinstance(source, str | os.PathLike) else name):
                ready.append((name, system_of(source)))
    for (name, file), found in zip(files, scored, strict=True):
        with prefix_errors(file.path):
            ready.append((name, scoring.of_score_file(found)))

    encoded = []
    if encoders := _named_encoders(encoder) or ([] if ready else _named_encoders(DEFAULT_ENCODER)):
        names, chosen_encoders = zip(*encoders, strict=True)
        results = encode_with_each(
            scoring.captures, chosen_encoders, segmenter=segmenter, device=device, workers=workers
        )
        encoded = [(name, scoring.of_encoded(own, segmenter)) for name, own in zip(names, results, strict=True)]
    return Evaluation(_by_unique_name([*encoded, *ready]), labels)


def _choose_pairs(
    listed: Sequence[Capture], files: Sequence[PairFile], pairs: Source | Iterable[tuple[Source, Source]] | None
) -> tuple[list[dict[tuple[int, int], float]], list[tuple[int, int]] | None]:
    """Return each score file's distances by pair, and the pairs to score, or None for all."""
    finder = CaptureFinder(listed)
    scored = [finder.pairs_in(file) for file in files]
    if pairs is not None:
        return scored, list(finder.pairs_in(read_protocol(pairs)))
    for file, found in zip(files, scored, strict=True):
        if len(found) > len(scored[0]):
            warn(f"{file.path}: left out the pairs that {files[0].path} lacks")
    return scored, list(scored[0]) if scored else None


def _labels(captures: Sequence[Capture], column: str) -> list[str]:
    rows = [{**capture.cells, "subject": capture.subject, "eye": capture.eye} for capture in captures]
    if not any(column.lower() in row for row in rows):
        known = sorted({name for row in rows for name in row if name})
        raise DataSetError(f"the data has no values in a column named {column}; use one of {', '.join(known)}")
    labels = [unicodedata.normalize("NFC", row.get(column.lower()) or _NO_VALUE) for row in rows]
    if len(set(labels)) > MAX_GROUPS:
        raise DataSetError(f"the column {column} has over {MAX_GROUPS:,} values; sort them into fewer groups")
    return labels


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _named(given: Any, otherwise: str) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(name), source) for name, source in given.items()]
    return [] if given is None else [(Path(given).stem if isinstance(given, str | os.PathLike) else otherwise, given)]


def _named_encoders(given: Any) -> list[tuple[str, EncoderName]]:
    named: list[tuple[str, EncoderName]] = []
    for encoder in _as_list(given):
        if isinstance(encoder, str) and not Path(encoder).is_file():
            named.append((encoder, encoder))
        else:
            named += _named(encoder, getattr(encoder, "__name__", None) or str(getattr(encoder, "scheme", "encoder")))
    return named


def _by_unique_name(systems: Iterable[tuple[str, System]]) -> dict[str, System]:
    unique: dict[str, System] = {}
    for name, system in systems:
        with prefix_errors(name):
            system.pairs.require_both_kinds()
        while name in unique:
            name += f" ({len(unique) + 1})"
        unique[name] = system
    return unique
