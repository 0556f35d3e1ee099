"""Following the picture, and each fruit in it, from frame to frame."""
