"""A finite-volume solver for the Euler equations of an ideal gas, in one to three dimensions."""

from phyip.fluids.system.solver.gas import Box, Gas

__all__ = ["Box", "Gas"]
