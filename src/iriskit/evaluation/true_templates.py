"""Distance in feature space (Wang et al., 2020): how far a capture's template is from its eye's true one."""

from collections import defaultdict
from collections.abc import Sequence

from iriskit.core.template import Template
from iriskit.datasets.captures import Capture
from iriskit.matching.fusion import fuse_templates
from iriskit.matching.scores import compare_templates
from iriskit.support.errors import IrisError
from iriskit.support.parallel import map_batch

WORST = 0.5  # what another eye scores, and so what a capture with no template scores
# The same number for every data set, since a template fused from more captures is closer to all of them.
_FUSED = 4


def true_templates(
    captures: Sequence[Capture], templates: Sequence[Template | IrisError], settle_for_one: bool = False
) -> list[Template | None]:
    """For each capture, fuse other captures of its eye. None where there are too few that agree.

    Training must also see the eyes whose captures are all too poor to agree, so it will `settle_for_one` of them.
    """
    eyes = defaultdict(list)
    for position, (capture, template) in enumerate(zip(captures, templates, strict=True)):
        if isinstance(template, Template):
            eyes[capture.identity].append((position, template))

    def truth(position: int) -> Template | None:
        others = [template for other, template in eyes.get(captures[position].identity, []) if other != position]
        if len(others) < 2:
            return None
        others.sort(key=lambda template: -template.mask.sum())
        try:
            # Spread over the clearer half, so that the truth covers the iris and not one sitting alone.
            return fuse_templates(others[:: max(1, len(others) // (2 * _FUSED))][:_FUSED]).template
        except IrisError:
            return others[0] if settle_for_one else None

    return map_batch(truth, range(len(captures)))


def feature_distance(template: Template | IrisError, truth: Template) -> float:
    return min(compare_templates(template, truth).distance, WORST) if isinstance(template, Template) else WORST
