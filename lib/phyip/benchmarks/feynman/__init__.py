"""How many of the Feynman equations `discover` recovers, beside its two engines on their own."""

from phyip.benchmarks.feynman.table import main

__all__ = ["main"]
