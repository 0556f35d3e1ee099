"""Crown and trunk by image abstraction and adaptive mean shift. See docs/trees.md."""
