"""The terms that an encoder's weights carry."""

from collections.abc import Mapping
from typing import Any

OPEN_TERMS, RESEARCH_TERMS, OWN_TERMS, UNKNOWN_TERMS = (
    "Apache-2.0",
    "research only",
    "those of your own data",
    "not recorded",
)

# Galleries hold copies of these from before encoders noted their terms, and their files may have been deleted.
_RESEARCH_IDENTITIES = (
    "a1eee03d585cb825b7f3f34c86af8922",  # learned
    "f120274461bd14afb1014cd6cc9d9d28",  # learned-1
    "d0488bdde52dea9489a4fd2fcd62fee3",  # gabor
    "7fbfc41950b7adb01bbd15df08ad256a",  # ordinal
)


def terms_of(identity: str, notes: Mapping[str, Any]) -> str:
    """An older encoder that was fine-tuned notes the start of its origin's identity."""
    origin = str(notes.get("start") or "")
    if identity in _RESEARCH_IDENTITIES or any(origin.endswith(known[:8]) for known in _RESEARCH_IDENTITIES):
        return RESEARCH_TERMS
    return str(notes.get("terms", UNKNOWN_TERMS))


def terms_after_training(origin: str | None, research_segmenter: bool) -> str:
    """Return the terms of an encoder that learned from a user's images, given those of any that it started from."""
    if research_segmenter or origin == RESEARCH_TERMS:
        return RESEARCH_TERMS
    return UNKNOWN_TERMS if origin == UNKNOWN_TERMS else OWN_TERMS
