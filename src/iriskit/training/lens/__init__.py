"""Training the detector of patterned lenses."""
