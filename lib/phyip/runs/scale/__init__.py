"""Larger machines: what a run needs, and training shared among processes."""
