"""The part of `Gallery` that an administrator needs: exchange, upgrades, backups, keys, tokens and the audit trail."""

import os
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from iriskit.api.encoders import EncoderName, load_encoder
from iriskit.gallery import export_file, integrity, tokens
from iriskit.gallery.audit import Note, read_events, write_notes
from iriskit.gallery.backups import copy_gallery, copy_to_file
from iriskit.gallery.base import OpenGallery, overrides, system_user
from iriskit.gallery.cipher import check_key
from iriskit.gallery.database import Database
from iriskit.gallery.duplicates import duplicate_error
from iriskit.gallery.importing import Source, Terms, import_into, read_source
from iriskit.gallery.location import locate_database, names_server
from iriskit.gallery.names import quoted
from iriskit.gallery.results import Event, ImportReport, Integrity, Token
from iriskit.gallery.rewriting import change_key
from iriskit.gallery.schema import VERSION
from iriskit.gallery.store import Store
from iriskit.gallery.upgrade import upgrade
from iriskit.gallery.writer import Writer
from iriskit.support.errors import GalleryError, WrongEyeError, warn
from iriskit.support.files import write_file
from iriskit.support.parallel import tracked

_MOST_NAMED = 5  # in a message


class _Rehearsed(Exception):
    """Undoes a transaction that was only a trial."""


class Administration(OpenGallery):
    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the encoder and everyone's captures to a file, for its owner alone. A gallery's key encrypts it too.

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
        path = Path(path)
        if path.suffix.lower() != export_file.SUFFIX or str(path.resolve()) == self.name:
            raise GalleryError(f"{path}: name the export NAME{export_file.SUFFIX}, other than the gallery itself")
        self._trail.now(Note(self._actor, "export"))
        with self._trail.refusals(Note(self._actor, "export")), Store.open(self._database) as store:
            lines = tracked(export_file.export_lines(store, self._index.encoder(store)), "Exporting")
            write_file(path, lines, private=True, durable=True, overwrite=overwrite)

    def import_templates(
        self, source: Source, *, key: bytes | None = None, check: bool = False, allow_mismatch: bool = False
    ) -> int:
        """Add ready templates, all or none.

        An empty gallery takes on their encoder and calibration, and an export's setting to keep no images. Options
        that it was opened with come first.

        Args:
            source: An export, a manifest or folder of template files, or (subject, template[, eye]) tuples.
            key: The key of an encrypted export, if it is not this gallery's.
            check: Also refuse eyes that are another's, and subjects who contradict themselves in the source.
            allow_mismatch: Accept a subject whose eyes or attributes contradict those held. Both people will verify.

        Returns:
            How many were new.

        Raises:
            WrongEyeError: A subject contradicts the one of that name who is held.
            DuplicateEyeError: With `check`, an eye would be held under two names.
            EncoderMismatchError: The templates are not of the gallery's encoder.
            IrisError: The source cannot be read, or is damaged.

        Example:
            >>> template = iriskit.encode(iriskit.render_eye(1).image)
            >>> gallery.import_templates([("Ann", template, "left")])
            1
        """
        with self._changing("import", overrides(check=check, allow_mismatch=allow_mismatch)) as (writer, note):
            report = self._import(writer, source, key, check)
            if report.contradictions and not allow_mismatch:
                reasons = "; ".join(list(report.contradictions.values())[:_MOST_NAMED])
                raise WrongEyeError(
                    f"nothing was imported, as {len(report.contradictions):,} of its names seem to be other people's: "
                    f"{reasons}. Rename them in one of the galleries"
                )
            if pairs := report.duplicates:
                names = "; ".join(f"{quoted(pair.second)} is {quoted(pair.first)}" for pair in pairs[:_MOST_NAMED])
                raise duplicate_error(
                    pairs, f"nothing was imported, as {len(pairs):,} eyes would have two names: {names}"
                )
            note.detail = f"{note.detail} added={report.added}".strip()
        if report.new_eyes:
            warn(
                f"{len(report.new_eyes):,} subjects gained an eye with none in common to show that it is theirs: "
                + ", ".join(map(quoted, report.new_eyes[:_MOST_NAMED]))
            )
        return report.added

    def check_import(self, source: Source, *, key: bytes | None = None) -> ImportReport:
        """Try an import with every check, and change nothing.

        Args:
            source: As for `import_templates`.
            key: The key of an encrypted export, if it is not this gallery's.

        Returns:
            An `ImportReport`.

        Raises:
            IrisError: The source cannot be read, is damaged, or is of another encoder.

        Example:
            >>> gallery.check_import([("Ann", iriskit.encode(iriskit.render_eye(1).image))]).added, len(gallery)
            (1, 0)
        """
        with suppress(_Rehearsed), Writer.open(self._database) as writer:
            report = self._import(writer, source, key, check=True)
            raise _Rehearsed
        self._trail.soon(Note(self._actor, "check import"))
        return report

    def _import(self, writer: Writer, source: Source, key: bytes | None, check: bool) -> ImportReport:
        origin, entries = read_source(source, check_key(key) or self._database.key)
        terms = Terms(self._actor, self._named_encoder is not None, self._images_named, check)
        return import_into(self._index, writer, origin, entries, terms)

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
        erased = upgrade(self._index, lambda: self._changing("upgrade"), named, self._segmenter, allow_loss, recode)
        if named and named.takes_images:
            self._index.given_encoder = named
        return erased

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy everything, as it stands at one moment, into a new SQLite gallery under the same key.

        Args:
            path: A file that is not there yet. It is for its owner alone, and on the disk when this returns.

        Raises:
            IrisError: The name is taken, or the file cannot be written.

        Example:
            >>> gallery.backup("monday.db")
            >>> len(iriskit.Gallery("monday.db", create=False))
            0
        """
        self._trail.now(Note(self._actor, "backup"))
        with self._trail.refusals(Note(self._actor, "backup")):
            copy_to_file(self._database, path)

    @staticmethod
    def restore(backup: str | os.PathLike[str], path_or_url: str | os.PathLike[str], key: bytes | None = None) -> None:
        """Check a backup, and make a gallery of it.

        Args:
            backup: A file from `backup`.
            path_or_url: A file that is not there yet, or a PostgreSQL database that holds no gallery.
            key: The key that the gallery had then.

        Raises:
            GalleryError: The backup is damaged, or the key is wrong.
            IrisError: The place is taken, or cannot be written.

        Example:
            >>> gallery.backup("monday.db")
            >>> iriskit.Gallery.restore("monday.db", "again.db")
        """

        def record(writer: Writer) -> None:
            write_notes(writer, Note(system_user(), "restore"))

        with closing(Database(locate_database(backup, create=False), check_key(key))) as source:
            with Store.open(source) as store:
                if store.version() != VERSION:
                    raise GalleryError(f"{source.name}: not a file from 'backup'")
                if faults := integrity.check(store).faults:
                    raise GalleryError(f"{source.name}: the backup is damaged: {'; '.join(faults)}")
            if not names_server(path_or_url):
                copy_to_file(source, path_or_url, record)
                return
            with closing(Database(locate_database(path_or_url, create=True), source.key)) as target:
                copy_gallery(source, target, record)

    def check(self) -> Integrity:
        """Read every name, template and image, and see that the tables agree.

        Returns:
            An `Integrity`, which is true if nothing is damaged.

        Raises:
            GalleryError: The gallery cannot be read at all.

        Example:
            >>> gallery.check().faults
            []
        """
        with Store.open(self._database) as store:
            found = integrity.check(store)
        if found:  # a damaged file is left as it is
            self._trail.soon(Note(self._actor, "check"))
        return found

    def change_key(self, key: bytes | None) -> None:
        """Encrypt the gallery, or change its key, in one step. Others who have it open must open it again.

        Args:
            key: The new key, of 32 random bytes; or None to decrypt. Without it, the data is lost for good.

        Raises:
            IrisError: The key is malformed, or the gallery is damaged. Nothing was changed.

        Example:
            >>> import secrets
            >>> gallery.change_key(secrets.token_bytes(32))
            >>> gallery.encrypted
            True
        """
        key = check_key(key)
        with self._changing("change key", "" if key else "decrypted") as (writer, _):
            change_key(writer, key)
        self._database.key = key

    def audit(
        self,
        subject: str | None = None,
        *,
        actor: str | None = None,
        action: str | None = None,
        outcome: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Event]:
        """Read the audit trail.

        Args:
            subject: Only what concerned this person, or anyone who was merged into them.
            actor: Only what this actor did.
            action: Only this action.
            outcome: Only "done", "match", "no match" or "refused".
            since: Only from this time on. A time without a zone is local.
            until: Only before this time.
            before: Only events with a lower id, for the next page.
            limit: The most to return; by default all.

        Returns:
            Each `Event`, latest first.

        Raises:
            IrisError: There is no such subject, action or outcome.

        Example:
            >>> gallery.identify(iriskit.render_eye(1).image)
            []
            >>> [event.outcome for event in gallery.audit(action="identify")]
            ['no match']
        """
        self._trail.flush()
        with Store.open(self._database) as store:
            equal = {"actor": actor, "action": action, "outcome": outcome}
            return read_events(store, subject, equal, since, until, before, limit)

    def add_token(self, name: str, role: str) -> str:
        """Make a token for the service. It works at once.

        Args:
            name: Its holder, as the audit trail will show them. No name is used twice.
            role: "monitor", "station", "supervisor" or "administrator".

        Returns:
            The secret. Only its hash is kept, so it cannot be shown again.

        Raises:
            IrisError: The name is taken, or there is no such role.

        Example:
            >>> len(gallery.add_token("front desk", "station"))
            43
        """
        with self._changing("add token") as (writer, note):
            secret, note.detail = tokens.add_token(writer, name, role), f"{role}: {name}"
        return secret

    def tokens(self) -> list[Token]:
        """List the service's named tokens.

        Returns:
            Each `Token`, oldest first, revoked ones too.

        Example:
            >>> gallery.tokens()
            []
        """
        with Store.open(self._database) as store:
            return tokens.list_tokens(store)

    def revoke_token(self, name: str) -> None:
        """End a token. A running service refuses its next request.

        Args:
            name: The token's name.

        Raises:
            IrisError: No token of that name is in use.

        Example:
            >>> _ = gallery.add_token("front desk", "station")
            >>> gallery.revoke_token("front desk")
        """
        with self._changing("revoke token") as (writer, note):
            tokens.revoke_token(writer, name)
            note.detail = name
