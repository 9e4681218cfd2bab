"""Formulas as the user sees them: as sympy expressions in the user's units and names, and as text and LaTeX."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, evaluate, root_mean_square
from phyip.symbolic.formula import (
    BRACKET,
    FUNCTIONS,
    KINDS,
    Factor,
    Formula,
    Term,
    all_terms,
    anchor,
    is_simple,
    with_numbers,
)

DIGITS = 4
MAX_DIGITS = 15
ROUNDING_TOLERANCE = 2e-3
"""How far rounding may move a formula's values, as a share of their range."""
FAR = 5.0
"""A variable is far from zero if it stays this many times its range away, as years and timestamps do."""
MAX_FAR_POWER = 12
"""A higher power of such a variable is an exponential in disguise."""
MAX_DECADES = 280
"""Floating point ends at 308 decades."""

_LATEX_ESCAPES = {character: rf"\{character}" for character in "$%&#_{} "} | {
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"\sim ",
    "|": r"\vert ",
    "*": r"\ast ",
    "`": r"\grave{\ }",
    **{character: f"{{{character}}}" for character in "<>[]"},
}


@dataclass(frozen=True)
class Scaling:
    """What each variable and the target are divided by, to be of order 1.

    Attributes:
        origins: By name, what a variable is counted from, if not from zero.
        far: The positions of the variables that are far from zero, and are counted from it all the same.
    """

    names: tuple[str, ...]
    variables: tuple[float, ...]
    target: float
    origins: tuple[tuple[str, float], ...] = ()
    far: tuple[int, ...] = ()

    @classmethod
    def choices(cls, names: tuple[str, ...], points: Array, target: Array) -> list[Self]:
        """The scaling that shifts nothing, and if any variables are far from zero, one that shifts them.

        Only the data can tell a temperature near 300 K, whose zero matters, from a year, whose zero does not. The sizes
        are the median of each variable's non-zero values, and the target's root mean square.
        """
        peak = float(np.abs(target).max())
        far = np.flatnonzero(np.abs(points).min(axis=1) > FAR * np.ptp(points, axis=1)).tolist()
        plain = cls(names, _sizes(points), peak * root_mean_square(target / peak) if peak else 1.0, far=tuple(far))
        if not far:
            return [plain]
        shifted = replace(plain, origins=tuple((names[axis], _round_start(points[axis])) for axis in far), far=())
        return [plain, replace(shifted, variables=_sizes(shifted._counted(points)))]

    def rows(self, points: Array) -> Rows:
        """Points of shape (variables, rows), rescaled."""
        return Rows(self._counted(points) / np.array(self.variables)[:, None])

    def _counted(self, points: Array) -> Array:
        return points - np.array([dict(self.origins).get(name, 0.0) for name in self.names])[:, None]

    def can_write(self, formula: Formula) -> bool:
        """Whether each term stays within floating point in the user's units, and disguises no exponential."""
        decades = [abs(math.log10(size)) for size in self.variables]
        for term in all_terms(formula):
            if any(abs(term.powers[axis]) > MAX_FAR_POWER for axis in self.far):
                return False
            if sum(abs(power) * each for power, each in zip(term.powers, decades, strict=True)) > MAX_DECADES:
                return False
        return True

    def written(
        self, formula: Formula, pinned: Iterable[tuple[int, float]], points: Array
    ) -> tuple[sympy.Expr, str, str]:
        """A rescaled formula for sympy, as text and as LaTeX, with the digits that these rescaled points need."""
        expression = self.expression(formula, pinned)
        columns = points * np.array(self.variables)[:, None]
        digits = digits_needed(expression, dict(zip(self.names, columns, strict=True)))
        origins = dict(self.origins)
        return (
            _from_origins(expression, origins),
            as_text(expression, digits, origins),
            as_latex(expression, digits, origins),
        )

    def predict(self, formula: Formula, points: Array) -> Array:
        """The value of a rescaled formula, from and in the user's units."""
        return self.target * evaluate(formula, self.rows(points))

    def numbers(self, formula: Formula) -> list[sympy.Expr]:
        """The number in each slot of a rescaled formula, in the user's units. sympy's floats cannot overflow."""
        return [number for term in formula for number in self._term_numbers(term, self.target)]

    def expression(self, formula: Formula, pinned: Iterable[tuple[int, float]] = ()) -> sympy.Expr:
        """A rescaled formula in the user's units and names, with each variable counted from its origin.

        `pinned` gives the slots that hold exact numbers.
        """
        numbers = self.numbers(formula)
        for index, number in pinned:
            numbers[index] = _exact(number)
        return self._sum(with_numbers(formula, numbers))

    def base(self, base: Factor | int) -> str:
        """A variable, or a factor without its exponent, in the user's units and names."""
        origins = dict(self.origins)
        if isinstance(base, int):
            name = self.names[base]
            return as_text(sympy.Symbol(name), origins=origins) if name in origins else name
        alone = (Term(1.0, (0,) * len(self.names), (base._replace(power=1),)),)
        return as_text(self.expression(alone, [(0, 1)]), origins=origins)

    def _term_numbers(self, term: Term, size: float = 1.0) -> list[sympy.Expr]:
        coefficient = sympy.Float(size) * sympy.Float(term.coefficient)
        for divisor, power in zip(self.variables, term.powers, strict=True):
            if power:
                coefficient /= sympy.Float(divisor) ** power
        rest = [_exact(power) for power in term.powers]
        for kind, inner, power in term.factors:
            parts = [self._term_numbers(part) for part in inner]
            if kind == BRACKET:
                # The anchor's coefficient must be ±1 in the user's units too.
                first = anchor(inner)
                head = abs(parts[first][0])
                coefficient *= head**power
                for index, part in enumerate(parts):
                    part[0] = sympy.sign(part[0]) if index == first else part[0] / head
            rest.append(_exact(power))
            for part in parts:
                rest += part
        return [coefficient, *rest]

    def _sum(self, formula: Formula) -> sympy.Expr:
        """The sympy form of a formula whose slots hold sympy's numbers."""
        terms = []
        for coefficient, powers, factors in formula:
            parts = [sympy.Symbol(name) ** power for name, power in zip(self.names, powers, strict=True)]
            parts += [KINDS[kind].symbolic(self._sum(inner)) ** power for kind, inner, power in factors]
            terms.append(sympy.Mul(coefficient, *parts))
        return sympy.Add(*terms)


def _exact(number: float) -> sympy.Expr:
    return sympy.Rational(round(60 * number), 60) if is_simple(number) else sympy.Float(number)


def _sizes(points: Array) -> tuple[float, ...]:
    return tuple(float(np.median(np.abs(column[column != 0]))) for column in points)


def _round_start(column: Array) -> float:
    """A round number at or just below the least value."""
    decade = math.floor(math.log10(np.ptp(column)))
    return float(f"{math.floor(column.min() / 10.0**decade)}e{decade}")


class Shifted(sympy.UnevaluatedExpr):
    """x - origin, kept whole until x has a value. sympy would multiply out exp(0.08 (x - 1990)), which overflows."""

    is_commutative = True

    def __new__(cls, difference: sympy.Expr) -> sympy.Expr:
        return difference if difference.is_number else super().__new__(cls, difference)

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return self.args[0].diff(symbol)


def _difference(name: str, origin: float) -> sympy.Expr:
    return sympy.Symbol(name) - (origin if origin % 1 else int(origin))


def _from_origins(expression: sympy.Expr, origins: Mapping[str, float]) -> sympy.Expr:
    return expression.xreplace({sympy.Symbol(name): Shifted(_difference(name, at)) for name, at in origins.items()})


def as_text(expression: sympy.Expr, digits: int = DIGITS, origins: Mapping[str, float] | None = None) -> str:
    """Plain text, with constants rounded for reading. A name that is not one word is bracketed."""
    names = {symbol: sympy.Symbol(_text_name(symbol.name)) for symbol in expression.free_symbols}
    origins = {_text_name(name): origin for name, origin in (origins or {}).items()}
    return str(sympy.sstr(_from_origins(_rounded(expression, digits).xreplace(names), origins), full_prec=False))


def as_latex(expression: sympy.Expr, digits: int = DIGITS, origins: Mapping[str, float] | None = None) -> str:
    """LaTeX without dollar signs, with constants rounded for reading. A name that is not one word stays text."""
    names = {symbol: _latex_name(symbol.name) for symbol in expression.free_symbols if not is_plain(symbol.name)}
    for name, origin in (origins or {}).items():
        symbol = sympy.Symbol(name)
        names[symbol] = rf"\left({sympy.latex(_difference(name, origin), symbol_names=names)}\right)"
    return str(sympy.latex(_rounded(expression, digits), symbol_names=names))


def as_code(text: str) -> str:
    """A Markdown code span, in which nothing is markup."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest + 1)
    return f"{fence} {text} {fence}" if longest else f"`{text}`"


def is_plain(name: str) -> bool:
    """Whether the name is a word, with or without subscripts."""
    return bool(re.fullmatch(r"[^\W\d_][^\W_]*(_[^\W_]+)*", name))


def digits_needed(expression: sympy.Expr, variables: Mapping[str, Array]) -> int:
    """The fewest digits, from four up, with which the formula keeps its values on these rows."""
    if not expression.free_symbols:
        return DIGITS
    exact = _values(expression, variables, 17)
    # Small values count too, where they are not just a crossing of zero.
    size = np.abs(exact) + np.quantile(np.abs(exact), 0.2)
    limit = ROUNDING_TOLERANCE * np.minimum(np.ptp(exact), 5 * size)
    for digits in range(DIGITS, MAX_DIGITS):
        if (abs(_values(expression, variables, digits) - exact) <= limit).all():
            return digits
    return MAX_DIGITS


def _values(expression: sympy.Expr, variables: Mapping[str, Array], digits: int) -> Array:
    """With each float rounded to `digits`. `sympy.lambdify` would be slower, and would run the names as code."""
    if expression.is_Symbol:
        return variables[expression.name]
    if expression.is_Float:
        return np.array(float(f"{float(expression):.{digits}g}"))
    if expression.is_Atom:
        return np.array(float(expression))
    parts = [_values(part, variables, digits) for part in expression.args]
    if expression.is_Function:
        return FUNCTIONS[type(expression).__name__].value(*parts)
    if expression.is_Pow:
        return np.power(*parts)
    return reduce(np.add if expression.is_Add else np.multiply, parts)


def _rounded(expression: sympy.Expr, digits: int) -> sympy.Expr:
    numbers = expression.atoms(sympy.Float)
    return expression.xreplace({number: sympy.Float(str(sympy.Float(number, digits)), digits) for number in numbers})


def _text_name(name: str) -> str:
    """In brackets, or in quotes if brackets would not make it read as one variable."""
    if name.isidentifier():
        return name
    depths = np.cumsum([(character == "(") - (character == ")") for character in name])
    unbalanced = depths.min() < 0 or depths[-1] != 0
    if unbalanced or not name.isprintable() or re.fullmatch(r"[-+\d.eE ]+", name):
        return repr(name)
    return f"({name})"


def _latex_name(name: str) -> str:
    text = "".join(_LATEX_ESCAPES.get(character, character) for character in " ".join(name.split()))
    return rf"\left(\mathrm{{{text}}}\right)"
