"""What an engine is asked to do."""

from typing import NamedTuple

from phyip.arrays import Array
from phyip.symbolic.units import Dimension


class Task(NamedTuple):
    """A search on rescaled data. `points` has shape (variables, rows)."""

    points: Array
    target: Array
    functions: tuple[str, ...]
    dimensions: list[Dimension] | None
    target_dimension: Dimension | None
    effort: int
    seed: int

    @property
    def common_functions(self) -> list[str]:
        """The functions for an engine. Rarer ones would dilute its search, and are left to the scans."""
        return [name for name in self.functions if name in ("sin", "cos", "exp", "log", "sqrt")]
