"""Finding an eye under two names: as it comes in, or among those that are held."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from iriskit.api.images import read_image
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.impostors import DEFAULT_FPIR, per_try
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.all_pairs import close_pairs, close_pairs_seconds, closest_pairs
from iriskit.gallery.index import Snapshot
from iriskit.gallery.names import quoted
from iriskit.gallery.results import Duplicate
from iriskit.gallery.shards import Hit, PairHit
from iriskit.gallery.store import Store
from iriskit.matching.codes import BLOCK
from iriskit.matching.turning import searches_in_circle
from iriskit.support.errors import DuplicateEyeError, GalleryError, IrisError, warn
from iriskit.support.parallel import batches, tracked


def look_for(snapshot: Snapshot, eyes: Sequence[Sequence[Template]]) -> list[dict[int, Hit]]:
    """Search for eyes that are coming in, each by all of its views, at the default rate."""
    return snapshot.search([(views, per_try(DEFAULT_FPIR, snapshot.size * len(views))) for views in eyes])


def held_by_others(
    store: Store, name: str, own_id: int | None, eye: str | None, hits: Mapping[int, Hit]
) -> dict[int, Duplicate]:
    """Return who else holds an eye that is to be `name`'s, but for those who were found to be someone else."""
    if not hits.keys() - {own_id}:
        return {}
    names = store.names(hits.keys() - {own_id} - store.cleared_for(name, own_id))
    held = store.captures_in(hits[owner].slot for owner in names)
    return {
        owner: Duplicate(names[owner], name, hit.distance, held[hit.slot].eye, eye, held[hit.slot].id)
        for owner, hit in hits.items()
        if owner in names and hit.slot in held
    }


def duplicate_error(found: Sequence[Duplicate], message: str | None = None) -> DuplicateEyeError:
    found = sorted(found, key=lambda pair: pair.distance)
    which = f"the {found[0].second_eye} eye" if found[0].second_eye else "this eye"
    error = DuplicateEyeError(message or f"{which} is already enrolled as {quoted(found[0].first)}")
    error.duplicates = tuple(found)
    return error


def _tries_a_pair(snapshot: Snapshot, turned: bool) -> int:
    """A pair is tried round the circle, and then mirrored from either side."""
    return 3 * searches_in_circle(snapshot.encoder.scheme) if turned else 1


def _pair_rate(snapshot: Snapshot, fpir: float, turned: bool) -> float:
    return per_try(fpir, _tries_a_pair(snapshot, turned) * snapshot.size * (snapshot.size - 1) // 2)


def seconds_to_find(snapshot: Snapshot, fast: bool, turned: bool) -> float:
    rate = _pair_rate(snapshot, DEFAULT_FPIR, turned)
    return close_pairs_seconds(snapshot, rate, fast) * _tries_a_pair(snapshot, turned)


def find_duplicates(
    snapshot: Snapshot, fpir: float, fast: bool, turned: bool, segmenter: SegmenterName, checkpoint: Path | None
) -> list[Duplicate]:
    fmr = _pair_rate(snapshot, fpir, turned)
    mirrored = _mirrored_pairs(snapshot, fmr, fast, segmenter) if turned else ()
    pairs = closest_pairs(chain(close_pairs(snapshot, fmr, fast, turned, checkpoint), mirrored))
    with Store.open(snapshot.database) as store:
        cleared = {frozenset(pair) for pair in store.distinct_pairs().values()}
        hits = list(chain(*pairs))
        names, held = store.names({hit.subject for hit in hits}), store.captures_in(hit.slot for hit in hits)
    found = [
        Duplicate(names[a.subject], names[b.subject], a.distance, first.eye, second.eye, first.id, second.id)
        for a, b in pairs
        if (first := held.get(a.slot)) and (second := held.get(b.slot))
        if (first.subject, second.subject) == (a.subject, b.subject)  # or one was removed or merged meanwhile
        if frozenset((a.subject, b.subject)) not in cleared
    ]
    return sorted(found, key=lambda pair: (pair.distance, pair.first, pair.second))


def _mirrored_pairs(snapshot: Snapshot, fmr: float, fast: bool, segmenter: SegmenterName) -> Iterator[PairHit]:
    """A code cannot be mirrored, so each kept image is encoded again."""
    with Store.open(snapshot.database) as store:
        listed = store.captures()
    work, left_out = partial(_mirrored_template, snapshot.encoder, segmenter), 0
    for part in tracked(list(batches(listed, BLOCK)), "Mirroring"):
        with Store.open(snapshot.database) as store:
            records = store.records(part)
        encoded = zip(part, snapshot.pool.map(work, [records.get(c.id) for c in part]), strict=True)
        made = [(capture, template) for capture, template in encoded if not isinstance(template, IrisError)]
        left_out += len(part) - len(made)
        found = snapshot.search([([template], fmr) for _, template in made], fast, any_roll=True)
        for (capture, _), hits in zip(made, found, strict=True):
            yield from ((Hit(hit.distance, capture.subject, capture.slot), hit) for hit in hits.values())
    if left_out:
        warn(f"{left_out:,} captures have no image to mirror, so two of those that mirror each other are not found")


def _mirrored_template(encoder: Encoder, segmenter: SegmenterName, record: bytes | None) -> Template:
    if record is None:
        raise GalleryError("no image was kept")
    return encoder(segment_and_unwrap(read_image(record), segmenter)[1].mirrored())
