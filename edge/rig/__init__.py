"""The rig file, and the geometry that follows from it."""
