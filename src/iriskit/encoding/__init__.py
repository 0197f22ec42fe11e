"""Turning a strip into a template."""
