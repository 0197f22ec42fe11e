"""Compressing eye images to a byte budget."""
