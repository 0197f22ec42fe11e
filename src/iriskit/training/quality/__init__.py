"""Training the quality predictor."""
