"""What identity systems put around an iris record or image. Each gives a `Record`."""
