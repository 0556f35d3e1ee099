"""The class ids in every mask."""

OTHER, FRUIT, FOLIAGE, TRUNK = range(4)
UNLABELLED = 255
CLASS_NAMES = ("other", "fruit", "foliage", "trunk")
