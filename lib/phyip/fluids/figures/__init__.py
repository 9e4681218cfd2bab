"""The figures of the fluid chapters."""
