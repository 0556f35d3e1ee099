"""A rendered orchard, a simulated machine, and the truth to score them against."""
