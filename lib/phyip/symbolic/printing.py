"""Write a formula so that it reads as it computes, whatever its variables are called."""

import re
from collections.abc import Mapping
from functools import reduce

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.symbolic.functions import NAMED

DIGITS = 4
MAX_DIGITS = 15
TOLERANCE = 2e-3
"""How far rounding may move a formula's values, as a share of their range."""

_IN_MATHS = {character: rf"\{character}" for character in "$%&#_{} "} | {
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"\sim ",
    "|": r"\vert ",
    "*": r"\ast ",
    "`": r"\grave{\ }",
    **{character: f"{{{character}}}" for character in "<>[]"},
}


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
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 else f"`{text}`"


def is_plain(name: str) -> bool:
    """Whether the name is a word, with or without subscripts."""
    return bool(re.fullmatch(r"[^\W\d_][^\W_]*(_[^\W_]+)*", name))


def digits_needed(expression: sympy.Expr, variables: Mapping[str, Array]) -> int:
    """The fewest digits, from four up, with which the formula keeps its values on these rows."""
    if not expression.free_symbols:
        return DIGITS
    with np.errstate(all="ignore"):
        exact = _values(expression, variables, 17)
        # Small values count too, where they are not just a crossing of zero.
        size = np.abs(exact) + np.quantile(np.abs(exact), 0.2)
        limit = TOLERANCE * np.minimum(np.ptp(exact), 5 * size)
        enough = (
            n for n in range(DIGITS, MAX_DIGITS) if (abs(_values(expression, variables, n) - exact) <= limit).all()
        )
        return next(enough, MAX_DIGITS)


def _values(expression: sympy.Expr, variables: Mapping[str, Array], digits: int) -> Array:
    if expression.is_Symbol:
        return variables[expression.name]
    if expression.is_Atom:
        return np.array(float(f"{float(expression):.{digits if expression.is_Float else 17}g}"))
    parts = [_values(part, variables, digits) for part in expression.args]
    if expression.is_Function:
        return NAMED[type(expression).__name__].value(*parts)
    return reduce(np.add if expression.is_Add else np.multiply if expression.is_Mul else np.power, parts)


def _rounded(expression: sympy.Expr, digits: int) -> sympy.Expr:
    numbers = expression.atoms(sympy.Float)
    return expression.xreplace({number: sympy.Float(str(sympy.Float(number, digits)), digits) for number in numbers})


def _text_name(name: str) -> str:
    if name.isidentifier():
        return name
    depths = np.cumsum([(character == "(") - (character == ")") for character in name])
    misread = depths.min() < 0 or depths[-1] != 0 or not name.isprintable() or re.fullmatch(r"[-+\d.eE ]+", name)
    return repr(name) if misread else f"({name})"


def _latex_name(name: str) -> str:
    text = "".join(_IN_MATHS.get(character, character) for character in " ".join(name.split()))
    return rf"\left(\mathrm{{{text}}}\right)"
