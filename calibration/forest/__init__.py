"""The apple paper's Random Forests."""
