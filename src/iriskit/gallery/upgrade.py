"""Encoding a gallery's stored images again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from iriskit.api.encoders import has_custom_calibration, load_encoder
from iriskit.api.images import read_image
from iriskit.api.names import DEFAULT_ENCODER
from iriskit.api.segmenters import SegmenterName
from iriskit.api.unwrapping import segment_and_unwrap
from iriskit.core.impostors import DEFAULT_FMR
from iriskit.core.template import Template
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.audit import Note
from iriskit.gallery.index import Index
from iriskit.gallery.names import quoted
from iriskit.gallery.store import Store, StoredCapture
from iriskit.gallery.writer import Writer
from iriskit.matching.codes import BLOCK
from iriskit.matching.turning import compare_turned
from iriskit.support.errors import GalleryError, IrisError, UpgradeError
from iriskit.support.parallel import batches, tracked
from iriskit.support.pools import Pool

Outcomes = dict[int, Template | IrisError]  # by capture


def upgrade(
    index: Index,
    changing: Callable[[], AbstractContextManager[tuple[Writer, Note]]],
    named: Encoder | None,
    segmenter: SegmenterName,
    allow_loss: bool,
    recode: bool,
) -> list[str]:
    with Store.open(index.database) as store:
        old, stamp, listed = index.encoder(store), store.settings.encoder_stamp, store.captures()
    new = named or _default_after(old)
    recoded, losses = recode or new.scheme.identity != old.scheme.identity, []
    new.scheme.impostors.require_calibrated()
    for encoder in (old, new):
        if recoded and listed and encoder.lacks_function:  # or every capture would count as lost
            encoder.require_images()
    again = partial(_encode_again, encoders=(old, new), segmenter=segmenter, pool=index.pool)
    # The long part runs while others still use the gallery. What they add meanwhile is encoded under the lock.
    outcomes = again(partial(Store.open, index.database), listed) if recoded else {}
    with changing() as (writer, note):
        writer.require_encoder(stamp)
        if recoded:
            listed = writer.captures()
            outcomes |= again(lambda: nullcontext(writer), [c for c in listed if c.id not in outcomes])
            losses = _swap_codes(writer, listed, outcomes, (old, new), allow_loss)
        writer.replace_encoder(new)
        note.detail = f"encoder={new.scheme.identity[:8]} erased={len(losses)}"
    return losses


def _default_after(old: Encoder) -> Encoder:
    """Return the encoder for an upgrade that names none, which must not cost the gallery its calibration."""
    default = load_encoder()
    if default.scheme.identity == old.scheme.identity:
        return old
    if has_custom_calibration(old.scheme):
        raise UpgradeError(
            f"nothing was changed, because the gallery's encoder ({old.scheme}) has a calibration of its own, which "
            f"would be lost; calibrate '{DEFAULT_ENCODER}' and name that file, or name '{DEFAULT_ENCODER}' to drop it"
        )
    return default


def _encode_again(
    reading: Callable[[], AbstractContextManager[Store]],
    listed: Sequence[StoredCapture],
    encoders: tuple[Encoder, Encoder],
    segmenter: SegmenterName,
    pool: Pool,
) -> Outcomes:
    """Return each capture's template under the second of `encoders`. One that was removed meanwhile is left out."""
    work = partial(_new_template, *encoders, segmenter)

    def outcomes() -> Iterator[tuple[int, Template | IrisError]]:
        for part in batches(listed, BLOCK):
            with reading() as store:
                present = set(store.captures({capture.subject for capture in part}))
                part = [capture for capture in part if capture in present]
                records, old = store.records(part), list(store.templates(part, encoders[0].scheme))
            inputs = [(records.get(capture.id), template) for capture, template in zip(part, old, strict=True)]
            yield from zip((capture.id for capture in part), pool.map(work, inputs), strict=True)

    return dict(tracked(outcomes(), "Encoding", len(listed)))


def _swap_codes(
    writer: Writer,
    listed: Sequence[StoredCapture],
    outcomes: Outcomes,
    encoders: tuple[Encoder, Encoder],
    allow_loss: bool,
) -> list[str]:
    """Put the new templates in place of the old. Return a line for each capture that had to be erased."""
    lost = [capture for capture in listed if isinstance(outcomes[capture.id], IrisError)]
    names = writer.names({capture.subject for capture in lost})
    losses = [f"{quoted(names[c.subject])} ({c.eye or 'unlabelled'} eye): {outcomes[c.id]}" for c in lost]
    if losses and not allow_loss:
        raise UpgradeError("nothing was changed, because these captures would be lost:", *losses)
    writer.erase(lost, encoders[0].scheme)
    writer.replace_codes({n: t for n, t in outcomes.items() if isinstance(t, Template)}, encoders[1].scheme)
    return losses


def _new_template(
    old: Encoder, new: Encoder, segmenter: SegmenterName, stored: tuple[bytes | None, Template]
) -> Template:
    record, template = stored
    if record is None:
        raise GalleryError("no image was kept")
    found, strip = segment_and_unwrap(read_image(record), segmenter)
    # A segmentation that went wrong would give a template that its owner never matches.
    if not compare_turned(template, old(strip), found.roll.to_try(), DEFAULT_FMR):
        raise GalleryError("the kept image no longer matches its template")
    return new(strip)
