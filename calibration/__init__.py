"""What makes models: labels, feature selection, training, export and evaluation."""
