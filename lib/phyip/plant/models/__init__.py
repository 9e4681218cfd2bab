"""The world model, its loss and its training."""
