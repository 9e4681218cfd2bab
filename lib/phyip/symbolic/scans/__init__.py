"""Searches that try thousands of formulas of one kind at once, by linear algebra, and propose the best few."""
