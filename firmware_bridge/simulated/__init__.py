"""A controller and a line in Python. The controller mirrors the C core, and tests hold the two equal."""
