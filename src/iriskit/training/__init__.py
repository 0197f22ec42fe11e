"""Fitting models to data. The only package that imports torch."""
