"""Training the published learned codecs. Images run from -1 to 1 here."""
