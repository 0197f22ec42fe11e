"""Finding the people who are enrolled under two names."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from iriskit.api.images import read_image
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.impostors import per_try
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.index import Snapshot, least_by_key
from iriskit.gallery.store import Store
from iriskit.matching.scores import BLOCK
from iriskit.matching.turning import searches_in_circle
from iriskit.support.errors import GalleryError, IrisError, warn
from iriskit.support.parallel import batches, tracked


@dataclass(frozen=True)
class Duplicate:
    """Two subjects who have an eye in common, from `Gallery.duplicates`.

    Attributes:
        first: The name that was enrolled earlier.
        second: The other name.
        distance: Between their closest captures, from 0 to 1.

    Example:
        >>> template = iriskit.encode(iriskit.render_eye(1).image)
        >>> gallery.import_templates([("Ann", template), ("Anne", template)])
        2
        >>> [(pair.first, pair.second) for pair in gallery.duplicates()]
        [('Ann', 'Anne')]
    """

    first: str
    second: str
    distance: float


def tries_a_pair(snapshot: Snapshot, turned: bool) -> int:
    """A pair is tried round the circle, and then mirrored from either side."""
    return 3 * searches_in_circle(snapshot.encoder.scheme) if turned else 1


def find_duplicates(snapshot: Snapshot, fpir: float, turned: bool, segmenter: SegmenterName) -> list[Duplicate]:
    fmr = per_try(fpir, tries_a_pair(snapshot, turned) * snapshot.size * (snapshot.size - 1) // 2)
    pairs = snapshot.close_pairs(fmr, any_roll=turned)
    if turned:
        pairs = least_by_key(chain(pairs.items(), _mirrored_pairs(snapshot, fmr, segmenter)))
    with Store.open(snapshot.database) as store:
        names = store.names(set(chain(*pairs)))
    found = (Duplicate(names[a], names[b], distance) for (a, b), distance in pairs.items() if a in names and b in names)
    return sorted(found, key=lambda pair: (pair.distance, pair.first, pair.second))


def _mirrored_pairs(
    snapshot: Snapshot, fmr: float, segmenter: SegmenterName
) -> Iterator[tuple[tuple[int, int], float]]:
    """A code cannot be mirrored, so each kept image is encoded again."""
    with Store.open(snapshot.database) as store:
        listed = store.captures()
    work, left_out = partial(_mirrored_template, snapshot.encoder, segmenter), 0
    for part in tracked(list(batches(listed, BLOCK)), "Mirroring"):
        with Store.open(snapshot.database) as store:
            records = store.records(part)
        for capture, template in zip(part, snapshot.pool.map(work, [records[c.id] for c in part]), strict=True):
            if isinstance(template, IrisError):
                left_out += 1
                continue
            for other, distance in snapshot.search(template, fmr, any_roll=True).items():
                if other != capture.subject:
                    yield (min(other, capture.subject), max(other, capture.subject)), distance
    if left_out:
        warn(f"{left_out:,} captures have no image to mirror, so two of those that mirror each other are not found")


def _mirrored_template(encoder: Encoder, segmenter: SegmenterName, record: bytes | None) -> Template:
    if record is None:
        raise GalleryError("no image was kept")
    return encoder(segment_and_unwrap(read_image(record), segmenter)[1].mirrored())
