"""Comparing every stored capture with every other, a block at a time, with a checkpoint to resume from."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from iriskit.gallery.index import Snapshot
from iriskit.gallery.shards import Hit, PairHit, Query, read_blocks
from iriskit.gallery.store import template_in
from iriskit.matching.codes import BLOCK
from iriskit.support.arrays import Array
from iriskit.support.errors import GalleryError, prefix_errors, warn
from iriskit.support.files import MAX_FILE_BYTES, holds_content, read_file, write_file
from iriskit.support.parallel import tracked_work

_VERSION = 1  # of the checkpoint
_SAVE_SECONDS = 10
_MOST_IN_A_ROUND = 8  # blocks
_ROUND_WORK = 256  # pairs of blocks for each thread: several seconds of the exact search
_RATE_SLACK = 1.1  # a gallery that has shrunk a little asks for a laxer rate, and is not worth starting again for


@dataclass
class _Progress:
    """Every two of the blocks in `done` have been compared, when they had these stamps. It holds no name or code."""

    gallery: int
    terms: list[int | bool]
    fmr: float
    done: dict[int, int] = field(default_factory=dict)
    pairs: list[PairHit] = field(default_factory=list)

    def save(self, path: Path) -> None:
        fields = {"iriskit_duplicates": _VERSION, **vars(self), "done": list(self.done.items())}
        write_file(path, json.dumps(fields).encode(), private=True, overwrite=True)

    def resumed(self, path: Path, stamps: Sequence[int]) -> "_Progress":
        """Return what still holds of a checkpoint. Blocks that have changed since are to be compared again."""
        try:
            fields = json.loads(read_file(path, MAX_FILE_BYTES, GalleryError))
            if fields["iriskit_duplicates"] != _VERSION or fields["gallery"] != self.gallery:
                raise GalleryError("the checkpoint is of another gallery, or a newer iriskit; name another file")
            if fields["terms"] != self.terms or self.fmr > _RATE_SLACK * fields["fmr"]:
                warn(f"{path}: the checkpoint is of another encoder, options or rate, so the comparison starts again")
                return self
            done = {number: stamp for number, stamp in fields["done"] if stamp in stamps[number : number + 1]}
            pairs = [(Hit(*a), Hit(*b)) for a, b in fields["pairs"]]
            kept = [(a, b) for a, b in pairs if a.slot // BLOCK in done and b.slot // BLOCK in done]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise GalleryError("it is not a checkpoint of 'duplicates'; name another file") from None
        return replace(self, fmr=min(self.fmr, fields["fmr"]), done=done, pairs=kept)


def close_pairs(
    snapshot: Snapshot, fmr: float, fast: bool, any_roll: bool, checkpoint: Path | None = None
) -> list[PairHit]:
    """Return the closest captures of every two subjects who match at the rate `fmr` for one comparison."""
    progress = _Progress(snapshot.identity, [snapshot.encoder_stamp, fast, any_roll], fmr)
    if checkpoint:
        with prefix_errors(checkpoint):
            progress = progress.resumed(checkpoint, snapshot.stamps) if holds_content(checkpoint) else progress
        progress.save(checkpoint)  # a place that cannot be written shows now
    among, saved = np.isin(np.arange(len(snapshot.stamps)), list(progress.done)), time.monotonic()
    for numbers in tracked_work(list(_rounds(among, snapshot.pool.threads)), "Comparing"):
        queries, owners = [], []
        for number, entries in zip(numbers, _read(snapshot, numbers), strict=True):
            among[number] = True  # so each block meets itself and those before it
            used = np.flatnonzero(entries["subject"])
            queries.append(replace(_query(snapshot, entries[used], progress.fmr, fast, any_roll), among=among.copy()))
            owners.append(np.column_stack([entries["subject"][used], number * BLOCK + used]).tolist())
        for own, found in zip(owners, snapshot.ask(queries), strict=True):
            progress.pairs += [(Hit(hit.distance, *own[n]), hit) for n, hit in found if hit.subject != own[n][0]]
        progress.done |= {number: snapshot.stamps[number] for number in numbers}
        if checkpoint and (among.all() or time.monotonic() - saved >= _SAVE_SECONDS):
            progress.save(checkpoint)
            saved = time.monotonic()
    threshold = snapshot.encoder.scheme.impostors.threshold(fmr)
    return closest_pairs(pair for pair in progress.pairs if pair[0].distance <= threshold)


def close_pairs_seconds(snapshot: Snapshot, fmr: float, fast: bool) -> float:
    """Estimate the time of `close_pairs` from a few searches."""
    blocks = (_read(snapshot, [number])[0] for number in range(len(snapshot.stamps)))
    if (entries := next((block[block["subject"] > 0] for block in blocks if block["subject"].any()), None)) is None:
        return 0.0
    snapshot.ask([_query(snapshot, entries[:1], fmr, fast)])  # loads the kernel, and makes any sketches
    query, started = _query(snapshot, entries[: 64 if fast else 8], fmr, fast), time.perf_counter()
    snapshot.ask([query])
    return (time.perf_counter() - started) / len(query.templates) * snapshot.size / 2


def closest_pairs(pairs: Iterable[PairHit]) -> list[PairHit]:
    """Keep the closest pair of captures for each two subjects, with the earlier subject's first."""
    ordered = ((a, b) if a.subject < b.subject else (b, a) for a, b in pairs if a.subject != b.subject)
    return list({(a.subject, b.subject): (a, b) for a, b in sorted(ordered, reverse=True)}.values())


def _rounds(done: Array, threads: int) -> Iterator[tuple[list[int], int]]:
    """Yield the blocks that are left, a few at a time, with the pairs of blocks that they make."""
    left, behind = np.flatnonzero(~done).tolist(), int(done.sum())
    while left:
        size = min(max(_ROUND_WORK * threads // (behind + 1), 1), _MOST_IN_A_ROUND, len(left))
        yield left[:size], sum(range(behind + 1, behind + size + 1))
        left, behind = left[size:], behind + size


def _read(snapshot: Snapshot, numbers: Sequence[int]) -> list[Array]:
    return list(read_blocks(snapshot.database, numbers, snapshot.encoder.scheme, snapshot.encoder_stamp))


def _query(snapshot: Snapshot, entries: Array, fmr: float, fast: bool, any_roll: bool = False) -> Query:
    templates = [template_in(entry, snapshot.encoder.scheme) for entry in entries]
    return snapshot.query(templates, [fmr] * len(templates), fast, any_roll)
