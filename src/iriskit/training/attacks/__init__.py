"""Training the attack detector."""
