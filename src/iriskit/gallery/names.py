"""What may be a name or an attribute, and how they are compared."""

import re
import unicodedata
from collections.abc import Mapping

from iriskit.support.errors import IrisError

EYES = ("left", "right", None)
MAX_NAME = 1000  # characters, for an attribute's name and value too
MAX_ATTRIBUTES = 50
_MAX_ACTOR = 100


def name_key(name: str) -> str:
    """Return the form in which names are compared: an accent counts the same however it was typed."""
    return unicodedata.normalize("NFC", name)


def words_in(*texts: str) -> set[str]:
    """Return the words to search by, without case or accents. A date or an ID counts as its parts."""
    text = " ".join(texts)
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return set(re.findall(r"[^\W_]+", text.casefold())) or set(text.split())


def quoted(name: str) -> str:
    """Return a name for a message, as it was typed. Front ends make a whole message safe to show."""
    return f"'{name}'"


def check_name(name: object, what: str = "a subject's name") -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > MAX_NAME:
        raise IrisError(f"{what} must be text of 1 to {MAX_NAME:,} characters, not all blank")
    if name.encode(errors="replace").decode() != name:
        raise IrisError(f"{what}, {name!r}, is not valid Unicode")


def checked_attributes(attributes: object) -> dict[str, str]:
    if not isinstance(attributes, Mapping) or len(attributes) > MAX_ATTRIBUTES:
        raise IrisError(f"attributes are a mapping of at most {MAX_ATTRIBUTES} names to text")
    for key, value in attributes.items():
        check_name(key, "an attribute's name")
        check_name(value, f"the attribute {quoted(key)}")
    return dict(attributes)


def differing_attributes(held: Mapping[str, str], given: Mapping[str, str]) -> list[str]:
    return [key for key in given if key in held and name_key(held[key]) != name_key(given[key])]


def check_actor(actor: object, what: str = "an actor") -> None:
    if not isinstance(actor, str) or not actor.strip() or not actor.isprintable() or len(actor) > _MAX_ACTOR:
        raise IrisError(f"{what} must be 1 to {_MAX_ACTOR} printable characters")


def check_eye(eye: object) -> None:
    if eye not in EYES:
        raise IrisError(f"eye is {eye!r}; give 'left', 'right' or none")
