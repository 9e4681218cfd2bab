"""Formulas as the user sees them: as sympy expressions in the user's units and names, and as text and LaTeX."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic.fitting import Rows, evaluate, root_mean_square
from phyip.symbolic.formula import BRACKET, FUNCTIONS, KINDS, Factor, Formula, Term, anchor, is_simple, with_numbers

DIGITS = 4
MAX_DIGITS = 15
ROUNDING_TOLERANCE = 2e-3
"""How far rounding may move a formula's values, as a share of their range."""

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
    """What each variable and the target are divided by, to be of order 1. Nothing is shifted, so laws keep form."""

    names: tuple[str, ...]
    variables: tuple[float, ...]
    target: float

    @classmethod
    def of(cls, names: tuple[str, ...], points: Array, target: Array) -> Self:
        """The median size of each variable's non-zero values, and the target's root mean square."""
        sizes = tuple(float(np.median(np.abs(column[column != 0]))) for column in points)
        peak = float(np.abs(target).max())
        return cls(names, sizes, peak * root_mean_square(target / peak) if peak else 1.0)

    def rows(self, points: Array) -> Rows:
        """Points of shape (variables, rows), rescaled."""
        return Rows(points / np.array(self.variables)[:, None])

    def predict(self, formula: Formula, points: Array) -> Array:
        """The value of a rescaled formula, from and in the user's units."""
        return self.target * evaluate(formula, self.rows(points))

    def numbers(self, formula: Formula) -> list[sympy.Expr]:
        """The number in each slot of a rescaled formula, in the user's units. sympy's floats cannot overflow."""
        return [number for term in formula for number in self._term_numbers(term, self.target)]

    def expression(self, formula: Formula, pinned: Iterable[tuple[int, float]] = ()) -> sympy.Expr:
        """A rescaled formula in the user's units and names. `pinned` gives the slots that hold exact numbers."""
        numbers = self.numbers(formula)
        for index, number in pinned:
            numbers[index] = _exact(number)
        return self._sum(with_numbers(formula, numbers))

    def base(self, factor: Factor) -> sympy.Expr:
        """A factor without its exponent, in the user's units and names."""
        alone = (Term(1.0, (0,) * len(self.names), (factor._replace(power=1),)),)
        return self.expression(alone, [(0, 1)])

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


def as_text(expression: sympy.Expr, digits: int = DIGITS) -> str:
    """Plain text, with constants rounded for reading. A name that is not one word is bracketed."""
    names = {symbol: sympy.Symbol(_text_name(symbol.name)) for symbol in expression.free_symbols}
    return str(sympy.sstr(_rounded(expression, digits).xreplace(names), full_prec=False))


def as_latex(expression: sympy.Expr, digits: int = DIGITS) -> str:
    """LaTeX without dollar signs, with constants rounded for reading. A name that is not one word stays text."""
    names = {symbol: _latex_name(symbol.name) for symbol in expression.free_symbols if not is_plain(symbol.name)}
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
