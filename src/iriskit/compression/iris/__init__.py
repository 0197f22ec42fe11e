"""The `iris` codec: an outline of the eye in a few bytes, and the iris pattern in all the rest."""
