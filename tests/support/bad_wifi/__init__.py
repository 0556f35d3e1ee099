"""The page's own scripts against the real server, over a network that drops, delays and repeats requests."""
