"""The public `Gallery`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.encoders import EncoderName, load_encoder, load_encoder_for
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_SEGMENTER
from iriskit.api.pipeline import CaptureLike
from iriskit.api.segmenters import SegmenterName
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR, check_rate
from iriskit.encoding.encoder import Encoder, under_calibration_of
from iriskit.gallery import exchange
from iriskit.gallery.database import Database
from iriskit.gallery.duplicates import Duplicate, find_duplicates, tries_a_pair
from iriskit.gallery.enrollment import Checks, Enrollment, GivenEye, Labelled, Preparing, admit, admit_all, prepare
from iriskit.gallery.identification import Candidate, best_comparison, identify
from iriskit.gallery.index import Index
from iriskit.gallery.location import locate_database
from iriskit.gallery.probes import Examiner, Probes
from iriskit.gallery.schema import check_eye
from iriskit.gallery.store import Store, Subject
from iriskit.gallery.upgrade import upgrade
from iriskit.gallery.writer import Writer
from iriskit.matching.scores import Comparison
from iriskit.support.errors import GalleryError, IrisError, UnknownSubjectError, prefix_errors
from iriskit.support.pools import open_pool, stream


class Gallery:
    """People's eyes in a SQLite file or a PostgreSQL database. Threads and processes may share one.

    `len`, `in` and iteration are over the subjects' names. The methods' examples start from an empty, open
    `gallery`.

    Args:
        path_or_url: A file's path, or a PostgreSQL URL or connection string.
        create: Make the gallery if it is not there.
        encoder: For a new gallery, a calibrated encoder as `load_encoder` takes it. A gallery whose encoder is a
            function needs that function each time it is opened to encode images.
        keep_images: Whether a new gallery keeps images, which `upgrade` needs. By default it does.
        segmenter: A name, model file or function: whatever `segment` takes.
        detector: The attack detector: whatever `assess` takes.
        scheduler: The address of a Dask cluster, to encode and search there.
        workers: The number of threads here; by default one a core.
        cache: Keep the templates in memory. Otherwise each search reads them afresh, in little memory.

    Raises:
        GalleryError: It cannot be opened, or was made with other options.
        ModelError: The encoder cannot be loaded, or is not calibrated.
        ClusterError: The scheduler cannot be reached.

    Example:
        >>> with iriskit.Gallery("staff.db") as staff:
        ...     _ = staff.enroll("Ann", iriskit.render_eye(1).image)
        ...     list(staff)
        ['Ann']
    """

    def __init__(
        self,
        path_or_url: str | os.PathLike[str],
        create: bool = True,
        *,
        encoder: EncoderName | None = None,
        keep_images: bool | None = None,
        segmenter: SegmenterName = DEFAULT_SEGMENTER,
        detector: DetectorName = DEFAULT_DETECTOR,
        scheduler: str | None = None,
        workers: int | None = None,
        cache: bool = True,
    ) -> None:
        self._segmenter, self._named_encoder = segmenter, load_encoder(encoder) if encoder else None
        self._images_named, self._detector = keep_images is not None, detector
        load_detector(detector)  # a wrong name is an error now
        with ExitStack() as opened:
            self._pool = open_pool(scheduler, workers, cache)
            opened.callback(self._pool.close)
            self._database = Database(locate_database(path_or_url, create))
            opened.callback(self._database.close)
            self._index, self._shared = Index(self._database, self._pool), bool(scheduler)
            opened.callback(self._index.clear)
            self._open(create, keep_images, encoder)
            self._opened = opened.pop_all()

    def _open(self, create: bool, keep_images: bool | None, encoder: EncoderName | None) -> None:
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
        if isinstance(encoder, str):
            named = load_encoder_for(encoder, own.scheme)
        if not named.calibrated:  # a bare function or network takes the gallery's calibration
            with prefix_errors(self._database.name):
                named = under_calibration_of(own, named)
        if named.scheme != own.scheme:
            raise GalleryError(
                f"{self._database.name}: the gallery has another encoder or calibration ({own.scheme}); upgrade it"
            )
        self._index.given_encoder = named

    def close(self) -> None:
        """Release the database, the templates in memory and any cluster. Leaving a `with` block does so too.

        Example:
            >>> iriskit.Gallery("staff.db").close()
        """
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
        """List everyone, or a page of them.

        Args:
            offset: How many to skip.
            limit: The most to return; by default all.

        Returns:
            Each `Subject`, in the order of enrolment.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> [subject.name for subject in gallery.subjects(limit=10)]
            ['Ann']
        """
        with Store.open(self._database) as store:
            return store.subjects(offset, limit)

    @property
    def encoder(self) -> Encoder:
        """The gallery's own encoder, for making templates that suit it."""
        with Store.open(self._database) as store:
            return self._index.encoder(store)

    @property
    def detector(self) -> DetectorName:
        """The attack detector that it was opened with."""
        return self._detector

    @property
    def keeps_images(self) -> bool:
        """Whether it keeps each capture's image, which `upgrade` needs."""
        with Store.open(self._database) as store:
            return bool(store.settings.keep_images)

    @property
    def name(self) -> str:
        """The file's full path, or a URL that says which database it is and holds no password."""
        return self._database.name

    def load(self) -> int:
        """Bring the templates into memory now, and not at the first search.

        Returns:
            The number of templates.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.load()
            0
        """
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
        allow_attack: bool = False,
    ) -> Enrollment:
        """Store a capture under a name. It is on disk when this returns.

        Args:
            subject: The person's name.
            capture: An image or a template.
            eye: "left" or "right". By default, an ISO record's own label, or none.
            allow_poor: Accept a capture whose quality score is under 30.
            allow_duplicate: Accept an eye that is enrolled under another name.
            allow_mismatch: Accept an eye that does not match the subject's. Whoever's it is will verify as them.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            An `Enrollment`.

        Raises:
            EnrollmentError: The capture is poor, another's, or not this subject's. Nothing was stored.
            AttackError: The image shows a print, a screen or a patterned lens.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
        """
        checks = Checks(not allow_poor, not allow_duplicate, not allow_mismatch)
        return admit(self._index, subject, eye, self._preparing(checks, allow_attack)((capture, GivenEye(eye))), checks)

    def enroll_all(
        self,
        captures: Iterable[Labelled],
        *,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
        allow_attack: bool = False,
    ) -> list[Enrollment | IrisError]:
        """Enrol many captures in order, encoding on all cores. A repeated run adds nothing twice.

        Args:
            captures: (subject, capture) or (subject, capture, eye) tuples.
            allow_poor: Accept a capture whose quality score is under 30.
            allow_duplicate: Accept an eye that is enrolled under another name.
            allow_mismatch: Accept an eye that does not match the subject's. Whoever's it is will verify as them.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            For each capture its `Enrollment`, or the `IrisError` that refused it.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> results = gallery.enroll_all([("Ann", iriskit.render_eye(1).image), ("Bob", b"no image")])
            >>> [type(result).__name__ for result in results]
            ['Enrollment', 'ImageError']
        """
        checks = Checks(not allow_poor, not allow_duplicate, not allow_mismatch)
        return admit_all(
            self._index, [(*labelled, None)[:3] for labelled in captures], self._preparing(checks, allow_attack), checks
        )

    def _preparing(self, checks: Checks, allow_attack: bool) -> Preparing:
        with Store.open(self._database) as store:
            examiner = self._examiner(self._index.encoder(store), allow_attack)
            return partial(prepare, examiner, store.settings.keep_images, checks)

    def _examiner(self, encoder: Encoder, allow_attack: bool) -> Examiner:
        return Examiner(encoder, self._segmenter, None if allow_attack else self._detector)

    def verify(
        self,
        subject: str,
        probe: CaptureLike,
        eye: str | None = None,
        fmr: float = DEFAULT_FMR,
        *,
        allow_attack: bool = False,
    ) -> Comparison:
        """Decide whether an eye is a subject's.

        Args:
            subject: Who the probe claims to be.
            probe: An image or a template.
            eye: "left" or "right", to try only that eye's captures.
            fmr: The chance of a false match to accept, over all of the captures tried.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            The `Comparison` with the closest capture.

        Raises:
            UnknownSubjectError: The gallery has no such subject, or not that eye of theirs.
            AttackError: The image shows a print, a screen or a patterned lens.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> gallery.verify("Ann", iriskit.render_eye(1, capture=1).image).match
            True
        """
        check_eye(eye)
        check_rate(fmr)
        with Store.open(self._database) as store:
            encoder, held = self._index.encoder(store), store.captures_of(subject)
            tried = [capture for capture in held if eye is None or capture.eye in (eye, None)]
            templates = list(store.templates(tried, encoder.scheme))
        if not templates:
            raise UnknownSubjectError(f"{subject!r} has no {eye} eye in the gallery")
        return best_comparison(self._examiner(encoder, allow_attack).probe_eye(probe), templates, fmr)

    def identify(
        self, probe: Probes, fpir: float = DEFAULT_FPIR, fast: bool = False, *, allow_attack: bool = False
    ) -> list[Candidate]:
        """Find whose eye a probe shows.

        Args:
            probe: An image or a template; or a person's two eyes, as a pair or one ISO record.
            fpir: The chance to accept that a stranger matches anyone, between 0 and 1.
            fast: Search only what a coarse pass leaves. It can lose a weak match, never add one.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            A `Candidate` for each subject who matches, best first. A stranger gets an empty list.

        Raises:
            AttackError: The image shows a print, a screen or a patterned lens.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> [candidate.subject for candidate in gallery.identify(iriskit.render_eye(1, capture=1).image)]
            ['Ann']
        """
        check_rate(fpir, "fpir")
        snapshot = self._index.snapshot()
        return identify(snapshot, self._examiner(snapshot.encoder, allow_attack).probe_eyes(probe), fpir, fast)

    def identify_all(
        self, probes: Iterable[Probes], fpir: float = DEFAULT_FPIR, fast: bool = False, *, allow_attack: bool = False
    ) -> list[list[Candidate] | IrisError]:
        """Identify many probes, encoding on all cores.

        Args:
            probes: Each as `identify` takes it.
            fpir: The chance to accept that a stranger matches anyone, between 0 and 1.
            fast: Search only what a coarse pass leaves. It can lose a weak match, never add one.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            For each probe its candidates, or the `IrisError` that it caused.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> probes = [iriskit.render_eye(eye, capture=1).image for eye in (1, 2)]
            >>> [len(found) for found in gallery.identify_all(probes)]
            [1, 0]
        """
        check_rate(fpir, "fpir")
        snapshot = self._index.snapshot()
        work = self._examiner(snapshot.encoder, allow_attack).light_probe_eyes
        encoded = stream(self._pool, work, list(probes), "Identifying")
        return [eyes if isinstance(eyes, IrisError) else identify(snapshot, eyes, fpir, fast) for eyes in encoded]

    def duplicates(self, fpir: float = DEFAULT_FPIR, *, turned: bool = False) -> list[Duplicate]:
        """Find everyone who is enrolled twice. The time grows with the square of the gallery.

        Args:
            fpir: The chance to accept of any false pair in the whole list.
            turned: Also find eyes that are held mirrored, or at any roll. This takes about 27 times as long.

        Returns:
            Each `Duplicate`, closest first.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> gallery.import_templates([("Ann", template), ("Anne", template)])
            2
            >>> len(gallery.duplicates())
            1
        """
        check_rate(fpir, "fpir")
        return find_duplicates(self._index.snapshot(), fpir, turned, self._segmenter)

    def duplicates_seconds(self, *, turned: bool = False) -> float:
        """Estimate how long `duplicates` will take, from a few searches.

        Args:
            turned: As for `duplicates`.

        Returns:
            The time in seconds.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.duplicates_seconds()
            0.0
        """
        snapshot = self._index.snapshot()
        return snapshot.close_pairs_seconds() * tries_a_pair(snapshot, turned)

    def remove(self, subject: str) -> None:
        """Erase a subject's name, templates and images.

        Args:
            subject: The person's name.

        Raises:
            UnknownSubjectError: The gallery has no such subject.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> gallery.remove("Ann")
            >>> "Ann" in gallery
            False
        """
        with Writer.open(self._database) as writer:
            writer.erase(writer.captures_of(subject), self._index.encoder(writer).scheme)
        if self._index.in_use or self._shared:
            self.load()  # drops their codes from memory too

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the encoder and every capture to a file, readable by its owner alone.

        Args:
            path: The file to write: NAME.jsonl.
            overwrite: Replace a file that has other content.

        Raises:
            IrisError: The name is wrong or taken, or the file cannot be written.

        Example:
            >>> gallery.export("all.jsonl")
            >>> Path("all.jsonl").exists()
            True
        """
        exchange.export(self._index, Path(path), overwrite)

    def import_templates(self, source: str | os.PathLike[str] | Iterable[Labelled]) -> int:
        """Add ready templates, all or none, **without the checks of `enroll`**.

        An empty gallery takes on their encoder and calibration, and an export's setting to keep no images. Options
        that it was opened with come first.

        Args:
            source: An export, a manifest or folder of template files, or (subject, template[, eye]) tuples.

        Returns:
            How many were new.

        Raises:
            EncoderMismatchError: The templates are not of the gallery's encoder.
            IrisError: The source cannot be read, or is damaged.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> gallery.import_templates([("Ann", template, "left")])
            1
        """
        return exchange.import_into(
            self._index, source, encoder_named=self._named_encoder is not None, images_named=self._images_named
        )

    def upgrade(
        self, encoder: EncoderName | None = None, *, allow_loss: bool = False, recode: bool = False
    ) -> list[str]:
        """Move to another encoder in one step, from the kept images. A new calibration alone needs no images.

        Args:
            encoder: Whatever `load_encoder` takes. By default the default one, unless that would lose a custom
                calibration.
            allow_loss: Erase the captures that cannot be carried over.
            recode: Encode the images again even if the encoder stays. Any that are turned are set upright.

        Returns:
            A line for each capture that was erased.

        Raises:
            UpgradeError: Something would be lost, so nothing was changed. The error lists it all.
            ModelError: The encoder is not calibrated, or a function that is needed was not given.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> gallery.upgrade("gabor"), gallery.encoder.scheme.kind
            ([], 'gabor')
        """
        named = None if encoder is None else load_encoder(encoder)
        erased = upgrade(self._index, named, self._segmenter, allow_loss, recode)
        if named and named.takes_images:
            self._index.given_encoder = named
        return erased
