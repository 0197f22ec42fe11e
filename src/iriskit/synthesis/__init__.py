"""Procedural eyes with identities and exact labels, and hard conditions to lay over any eye."""
