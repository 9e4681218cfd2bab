"""Read the text that an engine prints into a formula, without running it."""

import ast
import math

from phyip.symbolic.formula import (
    Formula,
    Term,
    add,
    apply,
    constant,
    is_constant,
    multiply,
    raised,
    reciprocal,
    scale,
    tidy,
)
from phyip.symbolic.functions import NAMED
from phyip.symbolic.slots import slots


def parse_formula(text: str, width: int) -> Formula | None:
    """Parse arithmetic, powers and the named functions over the variables `x0`, `x1`, ...

    Returns:
        The formula, or None if it divides by zero or holds a number that is not finite. Engines do propose those.

    Raises:
        ValueError: The text holds anything else.
    """
    try:
        formula = _read(ast.parse(text.strip().replace("^", "**"), mode="eval").body, width)
    except ArithmeticError:
        return None
    return formula if all(math.isfinite(slot.value) for slot in slots(formula)) else None


def _read(node: ast.expr, width: int) -> Formula:
    names = [f"x{index}" for index in range(width)]
    match node:
        case ast.Constant(value=int() | float() as value):
            return constant(float(value), width)
        case ast.Name(id="inf" | "nan" | "Inf" | "NaN"):
            raise FloatingPointError
        case ast.Name(id=name) if name in names:
            return (Term(1.0, tuple(int(other == name) for other in names)),)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return scale(_read(operand, width), -1)
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return add(_read(left, width), _read(right, width))
        case ast.BinOp(left=left, op=ast.Sub(), right=right):
            return add(_read(left, width), scale(_read(right, width), -1))
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            return multiply(_read(left, width), _read(right, width))
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return multiply(_read(left, width), reciprocal(_read(right, width)))
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            base, exponent = _read(left, width), _read(right, width)
            if is_constant(exponent):
                return raised(base, tidy(sum(term.coefficient for term in exponent)))
            return apply("exp", multiply(exponent, apply("log", base, width)), width)
        case ast.Call(func=ast.Name(id="sqrt" | "square" as name), args=[argument], keywords=[]):
            return raised(_read(argument, width), 0.5 if name == "sqrt" else 2)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in NAMED:
            return apply(name, _read(argument, width), width)
    raise ValueError(f"The engine wrote {ast.unparse(node)!r}, which is not one of the operators that it was given.")
