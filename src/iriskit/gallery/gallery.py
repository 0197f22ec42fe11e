"""The public `Gallery`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self

from iriskit.encoding import DEFAULT_ENCODER, Encoder, EncoderName, encoder_of, load_encoder
from iriskit.errors import DuplicateEyeError, GalleryError, IrisError, UnknownSubjectError, naming
from iriskit.files import write_file
from iriskit.gallery import exchange, upgrade
from iriskit.gallery.database import Database, locate_database
from iriskit.gallery.enrollment import Prepared, prepare, require_own_eye
from iriskit.gallery.identification import (
    Candidate,
    Duplicate,
    Probes,
    best_comparison,
    identify,
    probe_templates,
)
from iriskit.gallery.index import Index
from iriskit.gallery.schema import check_eye, check_name
from iriskit.gallery.shards import require_same_encoder
from iriskit.gallery.store import Entry, Store, Subject
from iriskit.gallery.writer import Writer
from iriskit.impostors import DEFAULT_FMR, DEFAULT_FPIR, check_rate, per_try
from iriskit.matching.scores import Comparison
from iriskit.parallel import keeping_errors, tracked
from iriskit.pipeline import Eye, as_template
from iriskit.pools import open_pool, stream
from iriskit.raster import source_name
from iriskit.segmentation import DEFAULT_SEGMENTER, SegmenterName

# A subject, a capture, and optionally its eye.
Labelled = tuple[str, Eye] | tuple[str, Eye, str | None]


@dataclass(frozen=True)
class Enrollment:
    """`added` is false if the subject had this very capture already. `quality` is None for a template."""

    subject: str
    eye: str | None
    added: bool
    quality: float | None


class Gallery:
    """People's eyes in a SQLite file or a PostgreSQL database. Threads and processes may share one.

    `encoder` and `keep_images` are fixed when the gallery is made. `scheduler` is the address of a Dask cluster
    that does the encoding and searching in place of `workers` threads here. Without `cache`, each search reads
    the templates afresh, in little memory.
    """

    def __init__(
        self,
        path_or_url: str | os.PathLike[str],
        create: bool = True,
        *,
        encoder: EncoderName | None = None,
        keep_images: bool | None = None,
        segmenter: SegmenterName = DEFAULT_SEGMENTER,
        scheduler: str | None = None,
        workers: int | None = None,
        cache: bool = True,
    ) -> None:
        self._segmenter, self._named_encoder = segmenter, load_encoder(encoder) if encoder else None
        with ExitStack() as opened:
            self._pool = open_pool(scheduler, workers, cache)
            opened.callback(self._pool.close)
            self._database = Database(locate_database(path_or_url, create))
            opened.callback(self._database.close)
            self._index, self._shared = Index(self._database, self._pool), bool(scheduler)
            opened.callback(self._index.clear)
            self._open(create, keep_images)
            self._opened = opened.pop_all()

    def _open(self, create: bool, keep_images: bool | None) -> None:
        with self._reading() as store:
            exists = store.exists()
        if not exists and not create:
            raise GalleryError(f"{self._database.name}: no gallery is there; 'enroll' makes one")
        if not exists:
            with self._writing() as writer:
                if not writer.exists():  # another process may have been quicker
                    writer.create(self._named_encoder or load_encoder(), keep_images is not False)
        with self._reading() as store, naming(self._database.name):
            self.keeps_images: bool = store.settings.keep_images
            if keep_images not in (None, self.keeps_images):
                raise GalleryError(f"the gallery was made to keep {'' if self.keeps_images else 'no '}images")
        if self._named_encoder and self._named_encoder.scheme != (own := self.encoder.scheme):
            raise GalleryError(
                f"{self._database.name}: the gallery has another encoder or calibration ({own}); upgrade it"
            )

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of subjects."""
        with self._reading() as store:
            return store.subject_count()

    def __contains__(self, subject: object) -> bool:
        with self._reading() as store:
            return isinstance(subject, str) and store.subject_id(subject) is not None

    def __iter__(self) -> Iterator[str]:
        with self._reading() as store:
            return (name for _, name in sorted(store.names().items()))

    def subjects(self, offset: int = 0, limit: int | None = None) -> list[Subject]:
        """Return everyone, or a page of them, in the order of their enrolment."""
        with self._reading() as store:
            return store.subjects(offset, limit)

    @property
    def encoder(self) -> Encoder:
        """The gallery's own encoder, for making templates that suit it."""
        with self._reading() as store:
            return self._index.encoder(store)

    @property
    def name(self) -> str:
        """The file's full path, or the URL without its password."""
        return self._database.name

    def load(self) -> int:
        """Bring the templates into memory now, and not at the first search. Return their number."""
        return self._index.snapshot().size

    def enroll(
        self,
        subject: str,
        capture: Eye,
        eye: str | None = None,
        *,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
    ) -> Enrollment:
        """Store an image or template, durably. An `EnrollmentError` says why not, unless that cause is allowed."""
        prepared = prepare((capture, eye), self.encoder, self._segmenter, self.keeps_images, allow_poor)
        return self._admit(subject, eye, prepared, allow_duplicate, allow_mismatch)

    def enroll_all(
        self,
        captures: Iterable[Labelled],
        *,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
    ) -> list[Enrollment | IrisError]:
        """Enrol in order, encoding on all cores. A refusal takes its capture's place. A repeat adds nothing twice."""
        listed = [(*labelled, None)[:3] for labelled in captures]
        work = partial(
            prepare,
            encoder=self.encoder,
            segmenter=self._segmenter,
            keep_image=self.keeps_images,
            allow_poor=allow_poor,
        )

        def admit(item: tuple[Any, Prepared]) -> Enrollment:
            (subject, capture, eye), prepared = item
            with naming(source_name(capture, "capture")):
                return self._admit(subject, eye, prepared, allow_duplicate, allow_mismatch)

        results: list[Enrollment | IrisError] = []
        for labelled, prepared in zip(
            listed, stream(self._pool, work, [item[1:] for item in listed], "Enrolling"), strict=True
        ):
            result = prepared if isinstance(prepared, IrisError) else keeping_errors(admit)((labelled, prepared))
            if isinstance(result, GalleryError):  # a full disk, say: the rest would fail too
                raise result
            results.append(result)
        return results

    def _admit(
        self, subject: str, eye: str | None, new: Prepared, allow_duplicate: bool, allow_mismatch: bool
    ) -> Enrollment:
        check_name(subject)
        check_eye(eye)
        if not allow_duplicate:
            self.load()  # before the lock, so that other writers do not wait for it
        with self._writing() as writer:
            encoder = self._index.encoder(writer)
            template, own_id = as_template(new.template, encoder), writer.subject_id(subject)
            held = writer.captures([own_id]) if own_id else []
            if any(capture.source == new.source and capture.eye == eye for capture in held):
                return Enrollment(subject, eye, False, new.quality)
            if not allow_duplicate:
                snapshot = self._index.snapshot()
                others = snapshot.search(template, per_try(DEFAULT_FPIR, snapshot.size))
                if names := writer.names(set(others) - {own_id or 0}):
                    closest = names[min(names, key=others.__getitem__)]
                    raise DuplicateEyeError(f"this eye is already enrolled as {closest!r}")
            if not allow_mismatch:
                own = zip((capture.eye for capture in held), writer.templates(held, encoder.scheme), strict=True)
                require_own_eye(subject, eye, template, list(own))
            writer.add([Entry(subject, eye, template, new.source, new.record)], encoder.scheme)
        return Enrollment(subject, eye, True, new.quality)

    def verify(self, subject: str, probe: Eye, eye: str | None = None, fmr: float = DEFAULT_FMR) -> Comparison:
        """Compare with the subject's captures of that eye, or with all. The rate covers every capture tried."""
        check_eye(eye)
        check_rate(fmr)
        with self._reading() as store:
            encoder, held = self._index.encoder(store), store.captures([self._id_of(store, subject)])
            tried = [capture for capture in held if eye is None or capture.eye in (eye, None)]
            templates = list(store.templates(tried, encoder.scheme))
        if not templates:
            raise UnknownSubjectError(f"{subject!r} has no {eye} eye in the gallery")
        return best_comparison(as_template(probe, encoder, self._segmenter), templates, fmr)

    def identify(self, probe: Probes, fpir: float = DEFAULT_FPIR, fast: bool = False) -> list[Candidate]:
        """Return the subjects who match one eye, or a person's two, best first.

        `fpir` is the chance that a stranger gets any candidate. `fast` searches only what a coarse pass leaves.
        """
        check_rate(fpir, "fpir")
        snapshot = self._index.snapshot()
        return identify(snapshot, probe_templates(probe, snapshot.encoder, self._segmenter), fpir, fast)

    def identify_all(
        self, probes: Iterable[Probes], fpir: float = DEFAULT_FPIR, fast: bool = False
    ) -> list[list[Candidate] | IrisError]:
        """Identify each probe, encoding on all cores. A bad probe's error takes its place."""
        check_rate(fpir, "fpir")
        snapshot = self._index.snapshot()
        work = partial(probe_templates, encoder=snapshot.encoder, segmenter=self._segmenter)
        encoded = stream(self._pool, work, list(probes), "Identifying")
        return [eyes if isinstance(eyes, IrisError) else identify(snapshot, eyes, fpir, fast) for eyes in encoded]

    def duplicates(self, fpir: float = DEFAULT_FPIR) -> list[Duplicate]:
        """Find everyone enrolled twice, closest first. `fpir` is the chance of any false pair in the whole list."""
        check_rate(fpir, "fpir")
        snapshot = self._index.snapshot()
        pairs = snapshot.close_pairs(per_try(fpir, snapshot.size * (snapshot.size - 1) // 2))
        with self._reading() as store:
            names = store.names(set(chain(*pairs)))
        found = (
            Duplicate(names[a], names[b], distance) for (a, b), distance in pairs.items() if a in names and b in names
        )
        return sorted(found, key=lambda pair: (pair.distance, pair.first, pair.second))

    def duplicates_seconds(self) -> float:
        """Estimate how long `duplicates` will take."""
        return self._index.snapshot().close_pairs_seconds()

    def remove(self, subject: str) -> None:
        """Erase a subject's name, templates and images."""
        with self._writing() as writer:
            writer.erase(writer.captures([self._id_of(writer, subject)]), self._index.encoder(writer).scheme)
        if self._index.in_use or self._shared:
            self.load()  # drops their codes from memory too

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the encoder and every capture to a file of JSON lines, readable by its owner alone."""
        target = Path(path)
        if target.suffix.lower() != exchange.SUFFIX or str(target.resolve()) == self._database.name:
            raise GalleryError(f"{path}: name the export NAME{exchange.SUFFIX}, other than the gallery itself")
        with self._reading() as store:
            lines = exchange.export_lines(store, self._index.encoder(store))
            write_file(target, tracked(lines, "Exporting"), private=True)

    def import_templates(self, source: str | os.PathLike[str] | Iterable[Labelled]) -> int:
        """Add ready templates, all or none, **without the checks of `enroll`**. Return how many were new.

        `source` is an export, a manifest or folder of template files, or (subject, template[, eye]) tuples.
        An empty gallery takes on their encoder, unless it was opened with one.
        """
        if isinstance(source, str | os.PathLike):
            carried, entries = exchange.read_source(Path(source))
        else:
            carried, entries = None, (exchange.entry_of(*labelled) for labelled in source)
        if (first := next(entries, None)) is None:
            return 0
        with self._writing() as writer:
            encoder, theirs = self._index.encoder(writer), first.template.scheme
            differs = carried.scheme != encoder.scheme if carried else theirs.identity != encoder.scheme.identity
            if differs and not self._named_encoder and not writer.subject_count():
                writer.replace_encoder(encoder := carried or encoder_of(theirs))
                writer.replace_codes({}, encoder.scheme)
            suited = exchange.suited(chain([first], entries), encoder.scheme, self.keeps_images)
            return writer.add(tracked(suited, "Importing"), encoder.scheme)

    def upgrade(self, encoder: EncoderName = DEFAULT_ENCODER, *, allow_loss: bool = False) -> list[str]:
        """Move to another encoder, from the kept images, in one step. A new calibration alone needs no images.

        If a capture cannot be carried over, nothing changes and the error lists all such. With `allow_loss`
        they are erased instead, and the list is returned.
        """
        new = load_encoder(encoder)
        with self._reading() as store:
            old, stamp, listed = self._index.encoder(store), store.settings.encoder_stamp, store.captures()
        recoded = new.scheme.identity != old.scheme.identity
        again = partial(upgrade.encode_again, encoders=(old, new), segmenter=self._segmenter, pool=self._pool)
        # The long part runs while others still use the gallery.
        outcomes = again(self._reading, listed) if recoded else {}
        with self._writing() as writer:
            require_same_encoder(writer, stamp)
            losses = []
            if recoded:
                listed = writer.captures()
                outcomes |= again(lambda: nullcontext(writer), [c for c in listed if c.id not in outcomes])
                losses = upgrade.swap_codes(writer, listed, outcomes, (old, new), allow_loss)
            writer.replace_encoder(new)
        self._named_encoder = self._named_encoder and new
        return losses

    @contextmanager
    def _reading(self) -> Iterator[Store]:
        with self._database.reading() as connection:
            yield Store(self._database, connection)

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        with self._database.writing() as connection:
            yield Writer(self._database, connection)

    @staticmethod
    def _id_of(store: Store, subject: str) -> int:
        check_name(subject)
        if (found := store.subject_id(subject)) is None:
            raise UnknownSubjectError(f"{subject!r} is not in the gallery")
        return found
