"""Finding the parts of an eye."""
