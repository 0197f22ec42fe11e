"""The matcher, made differentiable: genuine pairs must stand clear of the batch's closest impostors."""

import torch
from torch import Tensor
from torch.nn import functional

from iriskit.matching.scores import usual_reach
from iriskit.training.layers import hardened
from iriskit.training.loop import Batch

# In deviations of the impostor scores.
_MARGIN, _SOFTNESS = 7.0, 2.5
# The share of the usable iris's bits to trust at most: every trusted bit costs search time.
_DENSITY = 0.6


def code_loss(output: Tensor, batch: Batch) -> Tensor:
    code, trust = output.float().unbind(1)
    mask = hardened(trust.sigmoid(), (trust > 0).float())
    signed = hardened(code.tanh(), code.sign()) * mask
    significance = _correlate(signed) / (_correlate(mask).clamp(min=0) + 16).sqrt()
    reach = usual_reach(code.shape[-1])
    searched = torch.cat([significance[..., -reach:], significance[..., : reach + 1]], dim=-1)

    same_eye = batch["eye"][:, None] == batch["eye"]
    genuine = same_eye & (batch["capture"][:, None] != batch["capture"])
    # Each code is scaled by its own measured deviation, so repeating bits gains nothing. Do not put the template's
    # redundancy estimate here: the network learns correlations that it misses, and impostors move closer.
    squares = (significance.square().mean(2) + searched.square().mean(2)) / 2
    variance = (squares * ~same_eye).sum(1) / (~same_eye).sum(1) + 0.3
    best = searched.amax(2) / (variance[:, None] * variance) ** 0.25
    tail = best.masked_fill(same_eye, -1e3).flatten().topk(max(best.numel() // 500, 8)).values.mean()
    shortfall = functional.softplus((tail + _MARGIN - best) / _SOFTNESS)
    crowding = (mask.mean() / batch["strips"][:, 1].mean() - _DENSITY).relu()
    loss: Tensor = (shortfall * genuine).sum() / genuine.sum() + 30 * crowding**2
    return loss


def _correlate(codes: Tensor) -> Tensor:
    """Return the inner product of every pair of codes at every shift."""
    spectra = torch.fft.rfft(codes).permute(2, 0, 1).contiguous()
    products: Tensor = torch.fft.irfft((spectra @ spectra.conj().transpose(1, 2)).permute(1, 2, 0))
    return products
