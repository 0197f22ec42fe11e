"""Procedural eyes with identities and exact labels, and hard conditions to lay over any eye."""

from iriskit.synthesis.labelled import LabelledEye
from iriskit.synthesis.renderer import Pose, render_eye

__all__ = ["LabelledEye", "Pose", "render_eye"]
