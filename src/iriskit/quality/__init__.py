"""Judging whether a capture will match later, and what to change if not."""
