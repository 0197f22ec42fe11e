"""The matcher, made differentiable: genuine pairs must stand clear of the batch's closest impostors."""

import torch
from torch import Tensor
from torch.nn import functional

from iriskit.matching.scores import usual_reach
from iriskit.training.layers import hardened
from iriskit.training.loop import Batch

# In deviations of the impostor scores.
_MARGIN, _SOFTNESS = 7.0, 3.0
# The share of the usable iris's bits to trust at most: every trusted bit costs search time.
_DENSITY = 0.62


def code_loss(output: Tensor, batch: Batch) -> Tensor:
    code, trust = output.float().unbind(1)
    mask = hardened(trust.sigmoid(), (trust > 0).float())
    signed = hardened(code.tanh(), code.sign()) * mask
    significance = _correlate(signed) / (_correlate(mask) + 16).sqrt()

    same_eye = batch["eye"][:, None] == batch["eye"]
    genuine = same_eye & (batch["capture"][:, None] != batch["capture"])
    # Scaling by the measured deviation means that repeating bits gains nothing. Do not put the template's own
    # redundancy estimate here: the network learns correlations that it misses, and impostors move closer.
    deviation = ((significance.square().mean(2) * ~same_eye).sum() / (~same_eye).sum()).sqrt()
    best = significance.amax(2) / deviation
    tail = best.masked_fill(same_eye, -1e3).flatten().topk(max(best.numel() // 500, 8)).values.mean()
    shortfall = functional.softplus((tail + _MARGIN - best) / _SOFTNESS)
    crowding = (mask.mean() / batch["strips"][:, 1].mean() - _DENSITY).relu()
    return (shortfall * genuine).sum() / genuine.sum() + 10 * crowding**2


def _correlate(codes: Tensor) -> Tensor:
    """Return the inner product of every pair of codes at every shift that the matcher searches."""
    columns = codes.shape[-1]
    reach = usual_reach(columns)
    wrapped = torch.cat([codes[..., -reach:], codes, codes[..., :reach]], dim=-1)
    return torch.einsum("arc,brsc->abs", codes, wrapped.unfold(-1, columns, 1)).float()
