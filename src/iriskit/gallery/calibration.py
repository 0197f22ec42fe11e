"""Telling a user's own calibration, which an import or upgrade must not drop, from a shipped one."""

from iriskit.api.encoders import load_encoder
from iriskit.core.template import Scheme


def has_custom_calibration(scheme: Scheme) -> bool:
    """Tell whether a scheme's calibration is other than the one that is shipped for its kind of encoder."""
    return scheme.impostors != load_encoder(scheme.kind).scheme.impostors
