"""The kinds of table that an equation is turned into: clean, noisy, and flawed as real tables are."""

from typing import NamedTuple

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.benchmarks.feynman.equations import SEED, Equation, is_recovered

NOISES = {"no noise": 0.0, "1% noise": 0.01}
FLAWS = ("outliers", "offsets", "scatter", "error bars")
SLIPS = (10, 0.1, -1, 0, 10)
"""What the outliers are multiplied by: a slipped decimal point, a lost sign, and a missing value stored as 0."""
BASELINE = 20
"""The target's offset, in units of its root mean square."""
ORIGIN = 1987
SCATTER = 0.1
FEW_ROWS = 40


class Table(NamedTuple):
    """Rows of an equation, and what was done to them.

    Attributes:
        slipped: The rows that are outliers.
        baseline: What was added to the target.
        origin: What was added to the first variable.
    """

    equation: Equation
    points: Array
    target: Array
    errors: Array | None = None
    slipped: tuple[int, ...] = ()
    baseline: float = 0.0
    origin: int = 0

    def is_right(self, expression: sympy.Expr) -> bool:
        """Whether the formula is the equation. The small term that a fitted offset leaves behind is forgiven."""
        if not (self.baseline or self.origin):
            return is_recovered(expression, self.equation)
        first = sympy.Symbol("x0")
        restored = sympy.expand_mul(expression.xreplace({first: first + self.origin}).doit() - self.baseline)
        return any(is_recovered(restored, self.equation, negligible=share) for share in (0.0, 0.02))


def table_of(equation: Equation, kind: str) -> Table:
    """The equation's table of one of the `NOISES` or `FLAWS`."""
    if kind in NOISES:
        return Table(equation, *equation.observe(NOISES[kind]))
    rng = np.random.default_rng([SEED, FLAWS.index(kind), *equation.name.encode()])
    points, exact = equation.observe(0.0)
    _, noisy = equation.observe(0.01)
    size = float(np.sqrt(np.mean(exact**2)))
    if kind == "outliers":
        slipped = rng.choice(len(noisy), len(SLIPS), replace=False)
        noisy[slipped] *= SLIPS
        return Table(equation, points, noisy, slipped=tuple(slipped.tolist()))
    if kind == "offsets":
        if rng.random() < 0.5:
            return Table(equation, points, noisy + BASELINE * size, baseline=BASELINE * size)
        points[0] += ORIGIN
        return Table(equation, points, noisy, origin=ORIGIN)
    if kind == "scatter":
        return Table(equation, points, exact * rng.lognormal(0, SCATTER, len(exact)))
    errors = size * 10 ** rng.uniform(-2.5, -1, FEW_ROWS)
    return Table(equation, points[:, :FEW_ROWS], rng.normal(exact[:FEW_ROWS], errors), errors)
