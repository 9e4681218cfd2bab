"""The Feynman equations and twenty other laws, rows drawn from them, and whether a formula is the true one."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import sympy
from sympy.parsing.sympy_parser import auto_number, rationalize

from phyip.arrays import Array

ROWS = 500
SEED = 100
TOLERANCE = 0.05
"""How far a fitted constant may be from the true one, as a share of it."""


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
def by_name() -> dict[str, Equation]:
    """The 100 Feynman equations, and then the other laws."""
    found = {}
    for file in ("equations.txt", "others.txt"):
        for line in (files(__package__) / file).read_text().splitlines()[1:]:
            name, formula, spans = line.split(" | ")
            ranges: dict[str, tuple[float, float]] = {}
            for *variables, low, high in map(str.split, spans.split(",")):
                ranges |= dict.fromkeys(variables, (float(low), float(high)))
            symbols = dict(zip(ranges, sympy.symbols(f"x:{len(ranges)}", positive=True), strict=True))
            truth = sympy.parse_expr(formula, symbols, (auto_number, rationalize))
            found[name] = Equation(name, truth, tuple(ranges.values()))
    return found


def half(reported: bool) -> list[Equation]:
    """The 50 that are reported, or the 50 on which the search was tuned. The split is random and fixed."""
    order = np.random.default_rng(0).permutation(100)
    return [each for each, place in zip(by_name().values(), order, strict=False) if (place >= 50) == reported]


def other_laws() -> list[Equation]:
    """Twenty laws that are not among the 100, and on which nothing was tuned."""
    return list(by_name().values())[100:]


def is_recovered(expression: sympy.Expr, equation: Equation, *, negligible: float = 0.0) -> bool:
    """Whether sympy reduces formula / truth to a number near 1, once each constant is rounded to one of the truth's.

    Args:
        expression: Over symbols named x0, x1, ...
        negligible: A term below this share of its sum's root mean square may be dropped first, at any depth.
    """
    expression = expression.xreplace({sympy.Symbol(symbol.name): symbol for symbol in equation.symbols})
    points = equation.draw(np.random.default_rng(0), 50)
    truth = equation.truth

    def values(formula: sympy.Expr) -> Array:
        with np.errstate(all="ignore"):
            return np.broadcast_to(sympy.lambdify(equation.symbols, formula, "numpy")(*points), 50)

    if expression.has(sympy.zoo, sympy.nan, sympy.oo, sympy.I):
        return False
    true = values(truth)
    size = np.linalg.norm(true)
    if not np.linalg.norm(values(expression) - true) < TOLERANCE * size:
        return False

    def trimmed(total: sympy.Expr) -> sympy.Expr:
        least = negligible * np.linalg.norm(values(total))
        return sympy.Add(*(term for term in sympy.Add.make_args(total) if np.linalg.norm(values(term)) >= least))

    versions = [trimmed(expression), expression.replace(lambda x: x.is_Add, trimmed)] if negligible else [expression]
    numbers = _numbers(truth)
    for form in dict.fromkeys(form for version in versions for form in _forms(version)):
        exact = _exact(form, numbers)
        ratios = values(exact) / true
        # Only a formula that passes on numbers is worth sympy's time.
        if np.allclose(ratios, ratios[0], rtol=1e-7, atol=0) and ratios[0] and _is_number(exact / truth):
            return True
    return False


def _forms(expression: sympy.Expr) -> list[sympy.Expr]:
    """The formula as it is and multiplied out, each without its overall factor."""
    forms = dict.fromkeys([expression, sympy.expand_mul(expression)])
    return [_split(form)[1] for form in forms]


def _split(expression: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """A positive number, and the rest. Each sum that is no function's argument gets a largest coefficient of 1."""
    if expression.is_number:
        return abs(expression), sympy.sign(expression)
    if expression.is_Add:
        parts = [_split(term) for term in expression.args]
        largest = max((size for size, _ in parts), key=float)
        return largest, sympy.Add(*(size / largest * rest for size, rest in parts))
    if expression.is_Mul:
        sizes, rests = zip(*map(_split, expression.args), strict=True)
        return sympy.Mul(*sizes), sympy.Mul(*rests)
    if expression.is_Pow and expression.exp.is_number:
        size, rest = _split(expression.base)
        return size**expression.exp, rest**expression.exp
    if expression.is_Function:
        size, rest = _split(expression.args[0])
        return sympy.Integer(1), expression.func(sympy.Add(*(size * term for term in sympy.Add.make_args(rest))))
    return sympy.Integer(1), expression


def _numbers(truth: sympy.Expr) -> list[sympy.Expr]:
    """What a constant may be rounded to: small fractions, the truth's own, and their like with its powers of π."""
    numbers = [sympy.Rational(text) for text in ("1", "2", "1/2", "3", "1/3", "4", "1/4", "2/3", "3/2")]
    numbers += [abs(power.exp) for power in truth.atoms(sympy.Pow) if power.exp.is_Rational]
    numbers += sorted({abs(number) for form in _forms(truth) for number in form.atoms(sympy.Rational)})
    inner = [part.args[0] for part in truth.atoms(sympy.Function)] + list(truth.atoms(sympy.Add))
    for part in inner:
        for term in sympy.Add.make_args(part):
            factor = abs(term.as_independent(*truth.free_symbols, as_Add=False)[0])
            if factor.has(sympy.pi):
                numbers += [factor, 2 * factor, 1 / factor]
    return numbers


def _exact(expression: sympy.Expr, numbers: list[sympy.Expr]) -> sympy.Expr:
    def nearest(number: sympy.Float) -> sympy.Expr:
        best = min(numbers, key=lambda exact: abs(float(abs(number) / exact) - 1))
        return sympy.sign(number) * best if abs(float(abs(number) / best) - 1) < TOLERANCE else number

    return expression.xreplace({number: nearest(number) for number in expression.atoms(sympy.Float)})


def _is_number(ratio: sympy.Expr) -> bool:
    """Squaring rids roots of their signs, which the check on numbers has settled."""
    return any(
        sympy.simplify(form).is_number
        for form in (ratio, sympy.factor(ratio**2), sympy.cancel(sympy.expand(ratio.rewrite(sympy.exp))))
    )
