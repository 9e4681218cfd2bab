"""Symbolic regression: find a short formula for a column of numbers, with Operon or PySR."""

from phyip.symbolic.discovery import discover
from phyip.symbolic.engines import available_engines
from phyip.symbolic.law import Law

__all__ = ["Law", "available_engines", "discover"]
