"""Rebuilds the bundled apple networks. Needs the `train` extra; nothing else imports it."""
