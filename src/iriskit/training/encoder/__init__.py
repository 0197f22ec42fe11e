"""Training the learned iris code."""
