"""Labelled data for studies."""
