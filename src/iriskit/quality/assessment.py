"""One capture's score, measures and advice."""

from collections.abc import Mapping
from dataclasses import dataclass

GOOD_SCORE = 35  # from here up a capture is expected to match, and gets no advice
# The predicted distances that score 100 and 1. A score of 0 is kept for images that give no template.
_BEST, _USELESS = 0.05, 0.45
_LIKELY_CAUSE = 0.2


@dataclass(frozen=True)
class Quality:
    """`score` runs from 0 to 100. `advice` puts the most limiting cause first, and is empty for a good capture.

    `measures` holds None for what could not be measured, and `flagged` names those past their thresholds.
    """

    score: float
    advice: tuple[str, ...]
    measures: Mapping[str, float | None]
    flagged: tuple[str, ...]
