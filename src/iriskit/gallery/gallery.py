"""The public `Gallery`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.api.pipeline import CaptureLike
from iriskit.api.segmenters import SegmenterName
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR, check_rate, per_try
from iriskit.encoding.encoder import Encoder, under_calibration_of
from iriskit.gallery import exchange
from iriskit.gallery.database import Database
from iriskit.gallery.enrollment import Checks, Enrollment, GivenEye, Labelled, Preparing, admit, admit_all, prepare
from iriskit.gallery.identification import (
    Candidate,
    Duplicate,
    Probes,
    best_comparison,
    identify,
    probe_template,
    probe_templates,
)
from iriskit.gallery.index import Index
from iriskit.gallery.location import locate_database
from iriskit.gallery.schema import check_eye
from iriskit.gallery.store import Store, Subject
from iriskit.gallery.upgrade import upgrade
from iriskit.gallery.writer import Writer
from iriskit.matching.scores import Comparison
from iriskit.support.errors import GalleryError, IrisError, UnknownSubjectError, prefix_errors
from iriskit.support.pools import open_pool, stream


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
        self._images_named = keep_images is not None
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
        with Store.open(self._database) as store:
            exists = store.exists()
        if not exists and not create:
            raise GalleryError(f"{self._database.name}: no gallery is there; 'enroll' makes one")
        named = self._named_encoder
        if not exists:
            if named:
                named.scheme.impostors.require_calibrated()
            with Writer.open(self._database) as writer:
                if not writer.exists():  # another process may have been quicker
                    writer.create(named or load_encoder(), keep_images is not False)
        with Store.open(self._database) as store, prefix_errors(self._database.name):
            if keep_images not in (None, kept := store.settings.keep_images):
                raise GalleryError(f"the gallery was made to keep {'' if kept else 'no '}images")
        if named is None:
            return
        own = self.encoder
        if not named.calibrated:  # a bare function or network takes the gallery's calibration
            with prefix_errors(self._database.name):
                named = under_calibration_of(own, named)
        if named.scheme != own.scheme:
            raise GalleryError(
                f"{self._database.name}: the gallery has another encoder or calibration ({own.scheme}); upgrade it"
            )
        self._index.given_encoder = named

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The number of subjects."""
        with Store.open(self._database) as store:
            return store.subject_count()

    def __contains__(self, subject: object) -> bool:
        with Store.open(self._database) as store:
            return isinstance(subject, str) and store.subject_id(subject) is not None

    def __iter__(self) -> Iterator[str]:
        with Store.open(self._database) as store:
            return (name for _, name in sorted(store.names().items()))

    def subjects(self, offset: int = 0, limit: int | None = None) -> list[Subject]:
        """Return everyone, or a page of them, in the order of their enrolment."""
        with Store.open(self._database) as store:
            return store.subjects(offset, limit)

    @property
    def encoder(self) -> Encoder:
        """The gallery's own encoder, for making templates that suit it."""
        with Store.open(self._database) as store:
            return self._index.encoder(store)

    @property
    def keeps_images(self) -> bool:
        with Store.open(self._database) as store:
            return bool(store.settings.keep_images)

    @property
    def name(self) -> str:
        """The file's full path, or a URL that says which database it is and holds no password."""
        return self._database.name

    def load(self) -> int:
        """Bring the templates into memory now, and not at the first search. Return their number."""
        return self._index.snapshot().size

    def enroll(
        self,
        subject: str,
        capture: CaptureLike,
        eye: str | None = None,
        *,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
    ) -> Enrollment:
        """Store an image or template, durably. An `EnrollmentError` says why not, unless that cause is allowed.

        With no `eye`, an ISO record's own label is used.
        """
        checks = Checks(not allow_poor, not allow_duplicate, not allow_mismatch)
        return admit(self._index, subject, eye, self._preparing(checks)((capture, GivenEye(eye))), checks)

    def enroll_all(
        self,
        captures: Iterable[Labelled],
        *,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
    ) -> list[Enrollment | IrisError]:
        """Enrol in order, encoding on all cores. A refusal takes its capture's place. A repeat adds nothing twice."""
        checks = Checks(not allow_poor, not allow_duplicate, not allow_mismatch)
        return admit_all(self._index, [(*labelled, None)[:3] for labelled in captures], self._preparing(checks), checks)

    def _preparing(self, checks: Checks) -> Preparing:
        with Store.open(self._database) as store:
            return partial(prepare, self._index.encoder(store), self._segmenter, store.settings.keep_images, checks)

    def verify(self, subject: str, probe: CaptureLike, eye: str | None = None, fmr: float = DEFAULT_FMR) -> Comparison:
        """Compare with the subject's captures of that eye, or with all. The rate covers every capture tried."""
        check_eye(eye)
        check_rate(fmr)
        with Store.open(self._database) as store:
            encoder, held = self._index.encoder(store), store.captures_of(subject)
            tried = [capture for capture in held if eye is None or capture.eye in (eye, None)]
            templates = list(store.templates(tried, encoder.scheme))
        if not templates:
            raise UnknownSubjectError(f"{subject!r} has no {eye} eye in the gallery")
        return best_comparison(probe_template(probe, encoder, self._segmenter), templates, fmr)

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
        with Store.open(self._database) as store:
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
        with Writer.open(self._database) as writer:
            writer.erase(writer.captures_of(subject), self._index.encoder(writer).scheme)
        if self._index.in_use or self._shared:
            self.load()  # drops their codes from memory too

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the encoder and every capture to a file of JSON lines, readable by its owner alone."""
        exchange.export(self._index, Path(path), overwrite)

    def import_templates(self, source: str | os.PathLike[str] | Iterable[Labelled]) -> int:
        """Add ready templates, all or none, **without the checks of `enroll`**. Return how many were new.

        `source` is an export, a manifest or folder of template files, or (subject, template[, eye]) tuples.
        An empty gallery takes on their encoder and calibration, and an export's keeping no images, unless it was
        opened with those options.
        """
        return exchange.import_into(
            self._index, source, encoder_named=self._named_encoder is not None, images_named=self._images_named
        )

    def upgrade(self, encoder: EncoderName | None = None, *, allow_loss: bool = False) -> list[str]:
        """Move to another encoder, from the kept images, in one step. A new calibration alone needs no images.

        If a capture cannot be carried over, nothing changes and the error lists all such. With `allow_loss`
        they are erased instead, and the list is returned. With no `encoder` it moves to the default one, unless
        that would lose a custom calibration.
        """
        named = None if encoder is None else load_encoder(encoder)
        erased = upgrade(self._index, named, self._segmenter, allow_loss)
        if named and named.takes_images:
            self._index.given_encoder = named
        return erased
