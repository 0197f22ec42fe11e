"""Taking out what different eyes share: a camera's patterns, and the print of a contact lens."""
