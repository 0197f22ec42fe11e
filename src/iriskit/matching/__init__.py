"""Comparing templates."""
