"""The parts that the fluid chapters make their experiments from."""
