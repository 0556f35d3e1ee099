"""Training Random Forest models."""
