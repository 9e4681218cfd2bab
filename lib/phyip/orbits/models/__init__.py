"""The transformers, their pretraining, and checkpoints from elsewhere."""
