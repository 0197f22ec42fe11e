"""Measuring the toolkit on labelled data."""
