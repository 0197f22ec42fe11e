"""Plumbing that knows nothing of irises."""
