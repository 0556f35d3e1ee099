"""The class ids in every mask."""

OTHER, FRUIT, FOLIAGE, TRUNK = range(4)
PLANT_CLASSES = FRUIT, FOLIAGE, TRUNK
UNLABELLED = 255
CLASS_NAMES = ("other", "fruit", "foliage", "trunk")
MODEL_LABELLED = "model-labelled"
"""The mark on every file of labels that a model made."""
