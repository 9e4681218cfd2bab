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
