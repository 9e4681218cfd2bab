"""The Feynman equations, their two halves, some other laws, and rows drawn from them."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import sympy
from sympy.parsing.sympy_parser import auto_number, rationalize

from phyip.arrays import Array

ROWS = 500
SEED = 100


class Equation(NamedTuple):
    """A formula over the positive symbols x0, x1, ..., and the range of each."""

    name: str
    truth: sympy.Expr
    ranges: tuple[tuple[float, float], ...]

    @property
    def symbols(self) -> list[sympy.Symbol]:
        """In the order of `ranges`."""
        return list(sympy.symbols(f"x:{len(self.ranges)}", positive=True))

    def draw(self, rng: np.random.Generator, count: int = ROWS) -> Array:
        """Uniform points, of shape (variables, rows)."""
        return np.array([rng.uniform(low, high, count) for low, high in self.ranges])

    def observe(self, noise: float) -> tuple[Array, Array]:
        """Points and targets. The noise is Gaussian, and its size is that share of the target's root mean square."""
        rng = np.random.default_rng([SEED, *self.name.encode()])
        points = self.draw(rng)
        values = sympy.lambdify(self.symbols, self.truth)(*points)
        return points, values + noise * np.sqrt(np.mean(values**2)) * rng.normal(size=ROWS)


@cache
def equations() -> dict[str, Equation]:
    """All 100, by name."""
    return _read("equations.txt")


@cache
def others() -> dict[str, Equation]:
    """Twenty laws that are not among them, and on which nothing was tuned."""
    return _read("others.txt")


def _read(file: str) -> dict[str, Equation]:
    found = {}
    for line in (files(__package__) / file).read_text().splitlines()[1:]:
        name, formula, spans = line.split(" | ")
        groups = [group.split() for group in spans.split(",")]
        ranges = {variable: (float(low), float(high)) for *variables, low, high in groups for variable in variables}
        symbols = dict(zip(ranges, sympy.symbols(f"x:{len(ranges)}", positive=True), strict=True))
        truth = sympy.parse_expr(formula, symbols, (auto_number, rationalize))
        found[name] = Equation(name, truth, tuple(ranges.values()))
    return found


def half(reported: bool) -> list[Equation]:
    """The 50 that are reported, or the 50 on which the search was tuned. The split is random and fixed."""
    order = np.random.default_rng(0).permutation(100)
    return [equation for equation, place in zip(equations().values(), order, strict=True) if (place >= 50) == reported]
