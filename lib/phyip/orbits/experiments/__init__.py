"""The parts from which the orbit chapters build their experiments."""
