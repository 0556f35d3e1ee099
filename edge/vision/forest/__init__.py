"""Random Forest models."""
