"""Training segmentation networks."""
