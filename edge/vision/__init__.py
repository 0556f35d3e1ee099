"""From a frame to classes and fruit."""
