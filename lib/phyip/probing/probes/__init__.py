"""The ridge probe, and the two larger readouts."""
