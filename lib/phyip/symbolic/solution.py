"""A table's formula, with each variable counted from the better origin and the outliers set aside."""

from dataclasses import dataclass, replace

import numpy as np

from phyip.arrays import Array
from phyip.symbolic.engines import Engine
from phyip.symbolic.fitting import Fit, description_length
from phyip.symbolic.outliers import missed, suspects
from phyip.symbolic.residuals import has_pattern
from phyip.symbolic.search import Pool, Problem

REFITS = 3


@dataclass(frozen=True, eq=False)
class Solution:
    """What a search found.

    Attributes:
        whole: The problem on every row, with those that are held out.
        fitted: A mask of the rows that are not held out.
        outliers: A mask of the rows that are set aside, held out or not.
        unshifted: If a variable is counted from a new origin, what was found with each counted from zero.
    """

    whole: Problem
    fitted: Array
    outliers: Array
    pool: Pool
    chosen: Fit
    unshifted: "Solution | None" = None

    @property
    def kept(self) -> Array:
        """A mask of the pool's rows."""
        return self.fitted & ~self.outliers

    @property
    def problem(self) -> Problem:
        """The problem on the pool's rows."""
        return self.whole.on(self.kept)

    @property
    def length(self) -> float:
        """The chosen formula's description length, on a scale that another origin shares."""
        return description_length(self.chosen, len(self.pool))


def solve(problems: list[Problem], fitted: Array, suspected: Array, engine: Engine) -> Solution:
    """Search without the suspected rows, and then let the formula say which rows are outliers.

    Args:
        problems: One table as it is, and perhaps also shifted. Where both do equally well, the shifted one is taken.
    """
    solutions = [Solution(each, fitted, suspected, *each.on(fitted & ~suspected).solve(engine)) for each in problems]
    solution = min(solutions, key=lambda each: each.length - solutions.index(each))
    if solution is not solutions[0]:
        solution = replace(solution, unshifted=solutions[0])
    whole = solution.whole
    for _ in range(REFITS):
        outliers = missed(solution.chosen, whole.task, fitted, solution.kept)
        is_wrong = (outliers | solution.outliers).any() and has_pattern(solution.chosen, solution.pool)
        if is_wrong:
            # A formula that is wrong misses good rows too, so its word alone is not enough.
            outliers &= np.where(fitted, suspected, suspects(whole.task.points, whole.task.target))
        if (outliers == solution.outliers)[fitted].all():
            return replace(solution, outliers=outliers)
        problem = whole.on(fitted & ~outliers)
        formulas = solution.pool.leaders()
        if is_wrong or (outliers & solution.kept).any():
            formulas += problem.proposals(None)
        solution = Solution(whole, fitted, outliers, *problem.choose(formulas), solution.unshifted)
    return solution
