"""Photos with their labels, in the forms that people bring them."""
