"""A user's batches, and the samples in them."""
