"""Encryption at rest: AES-256-GCM, under keys that are derived from the user's for each gallery and export."""

import hmac
import re
import secrets
import zlib
from dataclasses import dataclass, field
from functools import lru_cache

from iriskit.support.errors import IrisError, WrongKeyError

KEY_BYTES = 32
_SALT_BYTES, _NONCE_BYTES = 16, 12


class BrokenSealError(Exception):
    """Sealed data was altered, or moved to another place."""


@dataclass(frozen=True)
class Cipher:
    """With no `header`, data passes through in the clear. A header is a salt, and proof of the key that fits it."""

    header: bytes | None = None
    _sealing_key: bytes = field(default=b"", repr=False)
    _hashing_key: bytes = field(default=b"", repr=False)

    def seal(self, data: bytes, place: str) -> bytes:
        """Return data that opens only at the same `place`, so that nobody can swap two people's rows."""
        if self.header is None:
            return data
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + AESGCM(self._sealing_key).encrypt(nonce, data, place.encode())

    def open(self, stored: bytes, place: str) -> bytes:
        if self.header is None:
            return stored
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        try:
            return AESGCM(self._sealing_key).decrypt(
                stored[:_NONCE_BYTES], memoryview(stored)[_NONCE_BYTES:], place.encode()
            )
        except (InvalidTag, ValueError, TypeError):
            raise BrokenSealError from None

    def bucket(self, text: str) -> int:
        """Return a hash that is enough to find text by and to notice damage, and too short to give it away."""
        data = text.encode(errors="replace")
        if self.header is None:
            return zlib.crc32(data) & 0xFFFF
        return int.from_bytes(hmac.digest(self._hashing_key, data, "sha256")[:2])


CLEAR = Cipher()


def check_key(key: object) -> bytes | None:
    if key is not None and (not isinstance(key, bytes | bytearray) or len(key) != KEY_BYTES):
        raise IrisError(f"a key is {KEY_BYTES} random bytes, such as secrets.token_bytes({KEY_BYTES}) gives")
    return None if key is None else bytes(key)


def key_in(file: bytes) -> bytes:
    """Return the key in a key file: the bytes themselves, or their hexadecimal digits."""
    if digits := re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*([0-9a-fA-F]{64})\s*", file):
        return bytes.fromhex(digits[1].decode())
    if len(file) != KEY_BYTES:
        raise IrisError(
            f"a key file holds {KEY_BYTES} random bytes, or 64 hexadecimal digits; 'gallery new-key' makes one"
        )
    return file


def new_cipher(key: bytes | None) -> Cipher:
    return CLEAR if key is None else _derived(key, secrets.token_bytes(_SALT_BYTES))


def cipher_for(header: bytes | None, key: bytes | None, what: str) -> Cipher:
    """Return the cipher that wrote `what`, if the key fits."""
    if header is None:
        return CLEAR
    if key is None:
        raise WrongKeyError(f"{what} is encrypted; give its key")
    cipher = _derived(key, bytes(header[:_SALT_BYTES]))
    if not hmac.compare_digest(cipher.header or b"", header):
        raise WrongKeyError(f"{what} is encrypted with another key")
    return cipher


@lru_cache(maxsize=8)
def _derived(key: bytes, salt: bytes) -> Cipher:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    keys = HKDF(SHA256(), 3 * KEY_BYTES, salt, b"iriskit gallery").derive(key)
    return Cipher(salt + keys[:KEY_BYTES], keys[KEY_BYTES : 2 * KEY_BYTES], keys[2 * KEY_BYTES :])
