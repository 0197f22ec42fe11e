"""The part of `Gallery` that a station needs: enrolling, verifying and identifying."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR, check_rate
from iriskit.encoding.encoder import Encoder
from iriskit.gallery.audit import MATCH, NO_MATCH, Note
from iriskit.gallery.base import OpenGallery, overrides
from iriskit.gallery.bulk_enrollment import Labelled, Preparing, admit_all
from iriskit.gallery.enrollment import Desk, Person, admit
from iriskit.gallery.identification import best_comparison, compare_both, identify
from iriskit.gallery.names import check_eye, checked_attributes, name_key, quoted
from iriskit.gallery.preparation import Checks, GivenEye, prepare
from iriskit.gallery.probes import Examiner, ProbeEye, Probes, refuse_if_too_poor
from iriskit.gallery.results import Candidate, Enrollment
from iriskit.gallery.store import Store
from iriskit.matching.fusion import PersonComparison
from iriskit.matching.scores import Comparison
from iriskit.support.errors import IrisError, PoorCaptureError, UnknownSubjectError
from iriskit.support.parallel import batches
from iriskit.support.pools import stream

_PROBES_A_PASS = 128


class Station(OpenGallery):
    def enroll(
        self,
        subject: str,
        capture: Probes,
        eye: str | None = None,
        *,
        attributes: Mapping[str, str] | None = None,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
        allow_attack: bool = False,
    ) -> Enrollment:
        """Store one eye, or both, under a name: all or nothing. It is on disk when this returns.

        Args:
            subject: The person's name or ID.
            capture: An image or a template; or both eyes, as {"left": a, "right": b}, a record or a frame. A
                burst, such as a video or a list of frames, gives one capture of each eye, fused from its best.
            eye: "left" or "right". By default, what the capture itself says, or none. Of two eyes, it chooses one.
            attributes: Free text by name, such as a date of birth. It may add to what is held, but not change it.
            allow_poor: Accept a capture whose quality score is under 30.
            allow_duplicate: Accept an eye that is enrolled under another name.
            allow_mismatch: Accept an eye that does not match the subject's. Whoever's it is will verify as them.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            An `Enrollment`.

        Raises:
            EnrollmentError: An eye is poor, another's, not this subject's, or an attack. Nothing was stored.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> eyes = {"left": iriskit.render_eye(1).image, "right": iriskit.render_eye(2).image}
            >>> gallery.enroll("P-17", eyes, attributes={"name": "Ann Lee"}).eye
            'both'
        """
        desk, preparing = self._desk(allow_poor, allow_duplicate, allow_mismatch, allow_attack)
        with self._trail.refusals(desk.note):
            person = Person(subject, checked_attributes({} if attributes is None else attributes))
            (result,) = admit(desk, person, [preparing((capture, GivenEye(eye)))], desk.note)
        if isinstance(result, IrisError):
            raise result
        return result

    def enroll_all(
        self,
        captures: Iterable[Labelled],
        *,
        attributes: Mapping[str, Mapping[str, str]] | None = None,
        allow_poor: bool = False,
        allow_duplicate: bool = False,
        allow_mismatch: bool = False,
        allow_attack: bool = False,
    ) -> list[Enrollment | IrisError]:
        """Enrol many people in order, encoding on all cores. A repeated run adds nothing twice.

        None of a person's captures is stored if one is another's eye, or if one of their eyes has no usable capture.

        Args:
            captures: (subject, capture) or (subject, capture, eye) tuples.
            attributes: Each subject's attributes, by their name.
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
        desk, preparing = self._desk(allow_poor, allow_duplicate, allow_mismatch, allow_attack)
        by_key = {name_key(name): checked_attributes(own) for name, own in (attributes or {}).items()}
        return admit_all(desk, [(*labelled, None)[:3] for labelled in captures], preparing, by_key)

    def verify(
        self,
        subject: str,
        probe: Probes,
        eye: str | None = None,
        fmr: float = DEFAULT_FMR,
        *,
        allow_attack: bool = False,
    ) -> Comparison | PersonComparison:
        """Decide whether one eye, or two, are a subject's.

        Args:
            subject: Who the probe claims to be.
            probe: An image or a template; or both eyes, as `enroll` takes them.
            eye: "left" or "right", to try only that eye's captures.
            fmr: The chance of a false match to accept, over all of the captures tried.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            The `Comparison` with the closest capture, or for two eyes a `PersonComparison`.

        Raises:
            UnknownSubjectError: The gallery has no such subject, or not that eye of theirs.
            PoorCaptureError: There is no match, but the image is too poor to tell.
            AttackError: The image shows a print, a screen or a patterned lens.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> gallery.verify("Ann", iriskit.render_eye(1, capture=1).image).match
            True
        """
        note = Note(self._actor, "verify", detail=_terms(allow_attack, "fmr", fmr, DEFAULT_FMR))
        check_eye(eye)
        with self._trail.refusals(note):
            with Store.open(self._database) as store:
                encoder, note.subject = self._index.encoder(store), store.enrolled_id(subject)
                tried = [held for held in store.captures([note.subject]) if eye is None or held.eye in (eye, None)]
                templates = list(store.templates(tried, encoder.scheme))
            if not templates:
                raise UnknownSubjectError(f"{quoted(subject)} has no {eye} eye in the gallery")
            eyes = self._examiner(encoder, allow_attack).probe_eyes(probe, eye)
            result = compare_both(eyes, templates, fmr) if len(eyes) == 2 else best_comparison(eyes[0], templates, fmr)
            if not result:
                refuse_if_too_poor(eyes)
        note.outcome = MATCH if result else NO_MATCH
        self._trail.soon(note)
        return result

    def identify(
        self, probe: Probes, fpir: float = DEFAULT_FPIR, fast: bool = False, *, allow_attack: bool = False
    ) -> list[Candidate]:
        """Find whose eye a probe shows.

        Args:
            probe: An image or a template; or a person's two eyes, as a pair or as `enroll` takes them.
            fpir: The chance to accept that a stranger matches anyone, between 0 and 1.
            fast: Search only what a coarse pass leaves. It can lose a weak match, never add one.
            allow_attack: Accept a capture that looks like a print, a screen or a patterned lens.

        Returns:
            A `Candidate` for each subject who matches, best first. A stranger gets an empty list.

        Raises:
            PoorCaptureError: Nobody matches, but the image is too poor to tell.
            AttackError: The image shows a print, a screen or a patterned lens.
            IrisError: The capture cannot be read or encoded; see `encode`.

        Example:
            >>> gallery.enroll("Ann", iriskit.render_eye(1).image, "left").added
            True
            >>> [candidate.subject for candidate in gallery.identify(iriskit.render_eye(1, capture=1).image)]
            ['Ann']
        """
        detail, snapshot = _terms(allow_attack, "fpir", fpir, DEFAULT_FPIR), self._index.snapshot()
        with self._trail.refusals(Note(self._actor, "identify", detail=detail)):
            eyes = self._examiner(snapshot.encoder, allow_attack).probe_eyes(probe)
        return self._concluded(eyes, identify(snapshot, [eyes], fpir, fast)[0], detail)

    def identify_all(
        self, probes: Iterable[Probes], fpir: float = DEFAULT_FPIR, fast: bool = False, *, allow_attack: bool = False
    ) -> list[list[Candidate] | IrisError]:
        """Identify many probes, encoding on all cores. They share their passes over the gallery.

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
        detail, snapshot = _terms(allow_attack, "fpir", fpir, DEFAULT_FPIR), self._index.snapshot()

        def answers(part: list[list[ProbeEye] | IrisError]) -> Iterator[list[Candidate] | IrisError]:
            found = iter(identify(snapshot, [eyes for eyes in part if isinstance(eyes, list)], fpir, fast))
            for eyes in part:
                if isinstance(eyes, IrisError):
                    self._trail.soon(Note(self._actor, "identify", detail=detail).refused(eyes))
                    yield eyes
                    continue
                try:
                    yield self._concluded(eyes, next(found), detail)
                except PoorCaptureError as error:
                    yield error

        examiner, listed = self._examiner(snapshot.encoder, allow_attack), list(probes)
        # A lone probe can keep its image, and be assessed only if nothing matches.
        work = examiner.probe_eyes if len(listed) == 1 and not self._shared else examiner.judged_probe_eyes
        parts = batches(stream(self._pool, work, listed, "Identifying"), _PROBES_A_PASS)
        return [answer for part in parts for answer in answers(part)]

    def _concluded(self, eyes: Sequence[ProbeEye], found: dict[int, Candidate], detail: str) -> list[Candidate]:
        if found:
            self._trail.soon(*(Note(self._actor, "identify", MATCH, owner, detail=detail) for owner in found))
            return list(found.values())
        with self._trail.refusals(note := Note(self._actor, "identify", NO_MATCH, detail=detail)):
            refuse_if_too_poor(eyes)
        self._trail.soon(note)
        return []

    def _desk(self, poor: bool, duplicate: bool, mismatch: bool, attack: bool) -> tuple[Desk, Preparing]:
        checks = Checks(not poor, not duplicate, not mismatch)
        detail = overrides(allow_poor=poor, allow_duplicate=duplicate, allow_mismatch=mismatch, allow_attack=attack)
        with Store.open(self._database) as store:
            examiner = self._examiner(self._index.encoder(store), attack)
            preparing = partial(prepare, examiner, store.settings.keep_images, checks)
        return Desk(self._index, self._trail, checks, Note(self._actor, "enroll", detail=detail)), preparing

    def _examiner(self, encoder: Encoder, allow_attack: bool) -> Examiner:
        return Examiner(encoder, self._segmenter, None if allow_attack else self._detector)


def _terms(allow_attack: bool, name: str, rate: float, usual: float) -> str:
    """Check a rate, and return what the audit trail should say of a decision's terms."""
    check_rate(rate, name)
    return overrides(allow_attack=allow_attack, **{f"{name}={rate:g}": rate != usual})
