"""Symbolic regression: find a short formula for a column of numbers, with Operon or PySR."""

from phyip.symbolic.discovery import discover
from phyip.symbolic.engines import available_engines
from phyip.symbolic.law import Law
from phyip.symbolic.readout import Readout, discover_probe

__all__ = ["Law", "Readout", "available_engines", "discover", "discover_probe"]
