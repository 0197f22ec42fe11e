"""The public functions. They take paths, bytes and names of models, read once, segment once, and join the stages."""
