"""The part of `Gallery` that a supervisor needs: looking people up, correcting them, and settling duplicates."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from iriskit.api.images import read_image
from iriskit.core.impostors import DEFAULT_FPIR, check_rate
from iriskit.gallery.audit import Note
from iriskit.gallery.base import OpenGallery, overrides
from iriskit.gallery.duplicates import find_duplicates, seconds_to_find
from iriskit.gallery.listing import captures_of, list_subjects, subjects_of
from iriskit.gallery.names import check_eye, check_name, checked_attributes, differing_attributes, name_key, quoted
from iriskit.gallery.results import Capture, Duplicate, Subject
from iriskit.gallery.sides import contradiction, shares_an_eye, sided
from iriskit.gallery.store import Store
from iriskit.support.arrays import Pixels
from iriskit.support.errors import EnrollmentError, IrisError, UnknownSubjectError, WrongEyeError


class Registry(OpenGallery):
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

    def subjects(self, offset: int = 0, limit: int | None = None, *, search: str | None = None) -> list[Subject]:
        """List everyone, or those who fit a search, or a page of them.

        Args:
            offset: How many to skip.
            limit: The most to return; by default all.
            search: Whole words, each of which must be in the name or an attribute. Case and accents do not count.

        Returns:
            Each `Subject`, in the order of enrolment.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> _ = gallery.enroll("P-17", iriskit.render_eye(1).image, attributes={"name": "Zoë Lee"})
            >>> [subject.name for subject in gallery.subjects(search="lee zoe")]
            ['P-17']
        """
        with Store.open(self._database) as store:
            found = list_subjects(store, search, offset, limit)
        if search is not None:
            self._trail.soon(Note(self._actor, "search", detail=f"found={len(found)}"))
        return found

    def subject(self, name: str) -> Subject:
        """Look one person up by their exact name or ID.

        Args:
            name: As it was enrolled.

        Returns:
            The `Subject`.

        Raises:
            UnknownSubjectError: The gallery has no such subject.

        Example:
            >>> _ = gallery.enroll("P-17", iriskit.render_eye(1).image, attributes={"name": "Ann Lee"})
            >>> gallery.subject("P-17").attributes
            {'name': 'Ann Lee'}
        """
        with Store.open(self._database) as store:
            return subjects_of(store, [store.enrolled_id(name)])[0]

    def captures(self, subject: str) -> list[Capture]:
        """List a person's captures.

        Args:
            subject: Their name.

        Returns:
            Each `Capture`, oldest first.

        Raises:
            UnknownSubjectError: The gallery has no such subject.

        Example:
            >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image, "left")
            >>> gallery.captures("Ann")[0].quality > 50
            True
        """
        with Store.open(self._database) as store:
            return captures_of(store, store.enrolled_id(subject))

    def image(self, capture_id: int) -> Pixels:
        """Read a capture's kept image: the part around the iris. The audit trail records it first.

        Args:
            capture_id: A `Capture`'s id.

        Returns:
            Grey levels, as a uint8 array.

        Raises:
            UnknownSubjectError: There is no such capture, or no image of it was kept.

        Example:
            >>> (number,) = gallery.enroll("Ann", iriskit.render_eye(1).image).captures
            >>> gallery.image(number).ndim
            2
        """
        with self._trail.refusals(note := Note(self._actor, "image")), Store.open(self._database) as store:
            capture = store.capture(capture_id)
            note.subject, note.capture = capture.subject, capture.id
            if (record := store.records([capture]).get(capture.id)) is None:
                raise UnknownSubjectError(f"no image of capture {capture.id} was kept")
        self._trail.now(note)
        return read_image(record)

    def set_attributes(self, subject: str, attributes: Mapping[str, str | None]) -> None:
        """Change some of a person's attributes. The old values are erased.

        Args:
            subject: Their name.
            attributes: The new text by name, or None to erase one. Others stay.

        Raises:
            UnknownSubjectError: The gallery has no such subject.

        Example:
            >>> _ = gallery.enroll("P-17", iriskit.render_eye(1).image, attributes={"name": "Ann Lea"})
            >>> gallery.set_attributes("P-17", {"name": "Ann Lee"})
        """
        with self._changing("attributes") as (writer, note):
            note.subject = owner = writer.enrolled_id(subject)
            name, held = writer.details([owner])[owner]
            kept = {key: value for key, value in {**held, **attributes}.items() if value is not None}
            writer.replace_details(owner, (name, checked_attributes(kept)))

    def rename(self, subject: str, new: str) -> None:
        """Change a person's name or ID. The old one is erased, and their history follows them.

        Args:
            subject: Their name now.
            new: A name that nobody else has.

        Raises:
            UnknownSubjectError: The gallery has no such subject.
            EnrollmentError: The new name is another's.

        Example:
            >>> _ = gallery.enroll("Anne", iriskit.render_eye(1).image)
            >>> gallery.rename("Anne", "Ann")
            >>> list(gallery)
            ['Ann']
        """
        with self._changing("rename") as (writer, note):
            note.subject = owner = writer.enrolled_id(subject)
            check_name(new)
            if writer.subject_id(new) not in (None, owner):
                raise EnrollmentError(f"{quoted(new)} is enrolled already; if they are one person, merge them")
            writer.replace_details(owner, (new, writer.details([owner])[owner][1]))

    def merge(self, subject: str, into: str, *, allow_mismatch: bool = False) -> dict[str, str]:
        """Make two subjects one. The first's captures keep their ids, and its name is erased.

        Args:
            subject: The name that goes.
            into: The name that stays. It gains the attributes that it lacked.
            allow_mismatch: Merge even if their eyes contradict each other. Both people will then verify.

        Returns:
            The attributes of `subject` that were dropped, because `into` has other values for them.

        Raises:
            UnknownSubjectError: The gallery lacks one of them.
            WrongEyeError: The eyes cannot be one person's.

        Example:
            >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image)
            >>> _ = gallery.enroll("Anne", iriskit.render_eye(1, capture=1).image, allow_duplicate=True)
            >>> gallery.merge("Anne", into="Ann"), len(gallery.captures("Ann"))
            ({}, 2)
        """
        with self._changing("merge", overrides(allow_mismatch=allow_mismatch)) as (writer, note):
            note.subject, note.other = stays, goes = writer.enrolled_id(into), writer.enrolled_id(subject)
            if stays == goes:
                raise IrisError(f"{quoted(subject)} cannot be merged into themselves")
            scheme, details = self._index.encoder(writer).scheme, writer.details([stays, goes])
            held, joining = (sided(writer, writer.captures([owner]), scheme) for owner in (stays, goes))
            if not allow_mismatch and (reason := contradiction(into, held, joining, shares_an_eye(joining, held))):
                raise WrongEyeError(f"{quoted(subject)} does not seem to be {quoted(into)}: {reason}")
            (name, kept), (_, theirs) = details[stays], details[goes]
            writer.move_captures(goes, stays, scheme)
            writer.replace_details(stays, (name, checked_attributes({**theirs, **kept})))
        return {key: theirs[key] for key in differing_attributes(kept, theirs)}

    def remove(self, subject: str, eye: str | None = None) -> None:
        """Erase a subject's name, attributes, templates and images; or the captures of one eye.

        Args:
            subject: The person's name. It goes with their last capture.
            eye: "left" or "right", to erase only that.

        Raises:
            UnknownSubjectError: The gallery has no such subject, or not that eye of theirs.

        Example:
            >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image, "left")
            >>> gallery.remove("Ann")
            >>> "Ann" in gallery
            False
        """
        check_eye(eye)
        with self._changing("remove", f"eye={eye}" if eye else "") as (writer, note):
            check_name(subject)
            # Someone who was cleared and never came back is known by their name alone.
            awaited = [row for row, (_, name) in writer.distinct_pairs().items() if name == name_key(subject)]
            if awaited and not eye:
                writer.blank_distinct(awaited)
                return
            note.subject = writer.enrolled_id(subject)
            if not (listed := [capture for capture in writer.captures([note.subject]) if eye in (None, capture.eye)]):
                raise UnknownSubjectError(f"{quoted(subject)} has no {eye} eye in the gallery")
            writer.erase(listed, self._index.encoder(writer).scheme)
        self._drop_erased_codes()

    def remove_capture(self, capture_id: int) -> None:
        """Erase one capture. A subject goes with their last.

        Args:
            capture_id: A `Capture`'s id.

        Raises:
            UnknownSubjectError: There is no such capture.

        Example:
            >>> (number,) = gallery.enroll("Ann", iriskit.render_eye(1).image).captures
            >>> gallery.remove_capture(number)
        """
        with self._changing("remove capture") as (writer, note):
            capture = writer.capture(capture_id)
            note.subject, note.capture = capture.subject, capture.id
            writer.erase([capture], self._index.encoder(writer).scheme)
        self._drop_erased_codes()

    def duplicates(
        self,
        fpir: float = DEFAULT_FPIR,
        fast: bool = False,
        *,
        turned: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> list[Duplicate]:
        """Find everyone who is enrolled twice. The time grows with the square of the gallery.

        Args:
            fpir: The chance to accept of any false pair in the whole list.
            fast: Compare only what a coarse pass leaves. It can lose a weak pair, never add one.
            turned: Also find eyes that are held mirrored, or at any roll. This takes about 27 times as long.
            checkpoint: A file that keeps the progress. Given it again, a run compares only what is left or has changed.

        Returns:
            Each `Duplicate`, closest first, but for the pairs that `mark_distinct` has settled.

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
        kept_in = None if checkpoint is None else Path(checkpoint)
        found = find_duplicates(self._index.snapshot(), fpir, fast, turned, self._segmenter, kept_in)
        self._trail.soon(Note(self._actor, "duplicates", detail=f"found={len(found)}"))
        return found

    def duplicates_seconds(self, fast: bool = False, *, turned: bool = False) -> float:
        """Estimate how long `duplicates` will take, from a few searches.

        Args:
            fast: As for `duplicates`.
            turned: As for `duplicates`.

        Returns:
            The time in seconds.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.duplicates_seconds()
            0.0
        """
        return seconds_to_find(self._index.snapshot(), fast, turned)

    def mark_distinct(self, first: str, second: str) -> None:
        """Record that two subjects are not the same person, so that no duplicate check raises them again.

        Args:
            first: An enrolled subject.
            second: Another, or the name whose enrolment was refused as a duplicate of the first.

        Raises:
            UnknownSubjectError: The first is not in the gallery.

        Example:
            >>> _ = gallery.enroll("Ann", iriskit.render_eye(1).image)
            >>> gallery.mark_distinct("Ann", "Bea")
            >>> gallery.enroll("Bea", iriskit.render_eye(1, capture=1).image).added
            True
        """
        with self._changing("distinct") as (writer, note):
            check_name(second)
            note.subject, note.other = writer.enrolled_id(first), writer.subject_id(second)
            if note.subject == note.other:
                raise IrisError(f"{quoted(first)} and {quoted(second)} are one subject")
            if note.subject not in writer.cleared_for(second, note.other):
                writer.add_distinct(note.subject, note.other or second)
