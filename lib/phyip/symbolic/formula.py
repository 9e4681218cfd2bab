"""Formulas in a normal form, in which two spellings of one law coincide and every constant can be fitted.

A formula is a sum of terms. A term is a number, times powers of the variables, times powers of factors that hold a
formula of their own. Products of plain sums are multiplied out and like terms are collected. An exponent that is a
simple fraction is part of the form, and any other is a constant to be fitted.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from phyip.symbolic.functions import NAMED

Kind: TypeAlias = str
"""`"times"` for a bracket, or the name of a function."""

Powers: TypeAlias = tuple[float, ...]


class Factor(NamedTuple):
    """A bracket or a function of one, to a power."""

    kind: Kind
    inner: "Formula"
    power: float = 1


class Term(NamedTuple):
    """`coefficient`, times each variable to its entry of `powers`, times `factors`."""

    coefficient: float
    powers: Powers
    factors: tuple[Factor, ...] = ()


Formula: TypeAlias = tuple[Term, ...]
"""The empty formula is zero."""

Shape: TypeAlias = tuple[tuple[Powers, tuple[tuple[str, "Shape", float], ...]], ...]

DENOMINATORS = (1, 2, 3, 4, 5)
_SIMPLE = frozenset(top / bottom for bottom in DENOMINATORS for top in range(-40 * bottom, 40 * bottom + 1))


def is_simple(exponent: float) -> bool:
    """Whether the exponent is a fraction with one of the `DENOMINATORS`."""
    return exponent in _SIMPLE


def tidy(exponent: float) -> float:
    """The exponent, or the simple fraction that it misses only by rounding."""
    if exponent in _SIMPLE or not math.isfinite(exponent):
        return exponent
    near = round(60 * exponent) / 60
    return near if near in _SIMPLE and abs(near - exponent) < 1e-12 else exponent


def shape(formula: Formula) -> Shape:
    """The formula without its constants and its fitted exponents."""
    return tuple(_term_shape(term) for term in formula)


def complexity(formula: Formula) -> int:
    """About how many numbers, variables and operators it takes to write the formula in its shortest spelling."""
    return max(_size(shape(formula)), 1)


def is_constant(formula: Formula) -> bool:
    """Whether the formula holds no variable."""
    return not any(term.factors or any(term.powers) for term in formula)


def all_terms(formula: Formula) -> Iterator[Term]:
    """Every term at any depth, each before the terms inside it."""
    for term in formula:
        yield term
        for factor in term.factors:
            yield from all_terms(factor.inner)


def used_variables(formula: Formula) -> list[int]:
    """The positions of the variables that the formula holds."""
    return sorted({axis for term in all_terms(formula) for axis, power in enumerate(term.powers) if power})


def constant(value: float, width: int) -> Formula:
    """A number, as a formula in `width` variables."""
    return add((Term(value, (0,) * width),))


def add(*formulas: Formula) -> Formula:
    """The sum, with like terms collected."""
    collected: dict[tuple[Powers, tuple[Factor, ...]], float] = {}
    for formula in formulas:
        for coefficient, powers, factors in formula:
            collected[powers, factors] = collected.get((powers, factors), 0.0) + coefficient
    terms = [Term(coefficient, *rest) for rest, coefficient in collected.items() if coefficient != 0]
    return tuple(sorted(terms, key=_term_shape) if len(terms) > 1 else terms)


def scale(formula: Formula, number: float) -> Formula:
    """The formula times a number."""
    return tuple(term._replace(coefficient=number * term.coefficient) for term in formula) if number else ()


def multiply(left: Formula, right: Formula) -> Formula:
    """The product. It is multiplied out, unless that would copy a factor into several terms."""
    if len(left) > 1 and any(term.factors for term in right):
        left = (_bracket(left, 1),)
    if len(right) > 1 and any(term.factors for term in left):
        right = (_bracket(right, 1),)
    return add(tuple(_product(one, other) for one in left for other in right))


def raised(formula: Formula, exponent: float) -> Formula:
    """The formula to a power, as for positive variables. Raises `ZeroDivisionError` for zero to a negative one."""
    if exponent == 1:
        return formula
    if not formula:
        if exponent <= 0:
            raise ZeroDivisionError
        return ()
    coefficient, powers, factors = formula[0]
    if exponent == 0:
        return constant(1.0, len(powers))
    if coefficient < 0 and exponent % 1 and is_constant(formula):
        raise FloatingPointError
    # A product under one fitted exponent stays whole, so that the exponent stays one.
    shared = not is_simple(exponent) and sum(map(bool, powers)) + len(factors) > 1
    if len(formula) > 1 or shared or (coefficient < 0 and exponent % 1):
        return (_bracket(formula, exponent),)
    result: Formula = (Term(coefficient**exponent, tuple(tidy(power * exponent) for power in powers)),)
    return with_factors(result, [factor._replace(power=tidy(factor.power * exponent)) for factor in factors])


def reciprocal(formula: Formula) -> Formula:
    """One over the formula. Raises `ZeroDivisionError` for zero."""
    return raised(formula, -1)


def apply(kind: Kind, argument: Formula, width: int) -> Formula:
    """A function of the formula. Raises an `ArithmeticError` if that is a number and is not finite."""
    if kind == "times":
        return argument
    offset = sum(term.coefficient for term in argument if is_constant((term,)))
    if is_constant(argument):
        with np.errstate(all="raise", under="ignore"):
            return constant(float(NAMED[kind].value(np.array(offset, dtype=float))), width)
    if kind in ("sin", "cos"):
        return wave(kind, argument, width)
    size = 1.0
    if kind == "exp":
        size, argument = math.exp(offset), tuple(term for term in argument if not is_constant((term,)))
    elif kind == "log":
        [(coefficient, powers, factors), *others] = argument
        if not (others or factors) and coefficient > 0 and max(powers) <= 0:
            size, argument = -1.0, reciprocal(argument)
    elif argument[-1].coefficient < 0:
        size, argument = 1.0 if kind == "cosh" else -1.0, scale(argument, -1)
    return add((Term(size, (0,) * width, (Factor(kind, argument),)),))


def wave(kind: str, argument: Formula, width: int) -> Formula:
    """The sine or cosine, with whole quarter turns taken out of its phase so that a needless phase is near zero."""
    phase = sum(term.coefficient for term in argument if is_constant((term,)))
    if not math.isfinite(phase):
        raise FloatingPointError
    sign = math.copysign(1, [term for term in argument if not is_constant((term,))][-1].coefficient)
    turns = round(sign * phase / (math.pi / 2))
    argument = add(scale(argument, sign), constant(-turns * math.pi / 2, width))
    turns += kind == "cos"
    size = (sign if kind == "sin" else 1.0) * (-1.0 if turns % 4 > 1 else 1.0)
    return (Term(size, (0,) * width, (Factor("cos" if turns % 2 else "sin", argument),)),)


def with_factors(part: Formula, factors: list[Factor]) -> Formula:
    """One plain term times factors whose contents are in normal form."""
    if not part:
        return ()
    width = len(part[0].powers)
    pieces = [_factor_formula(factor, width) for factor in factors]
    # Sums come last, so that they are multiplied out only when no other factor is left.
    for piece in sorted(pieces, key=len):
        part = multiply(part, piece)
    return part


def normal(formula: Formula) -> Formula:
    """The normal form. A coefficient of zero removes its term. Raises an `ArithmeticError` where there is no value."""
    return add(
        *(
            with_factors(
                add((Term(term.coefficient, term.powers),)),
                [factor._replace(inner=normal(factor.inner)) for factor in term.factors],
            )
            for term in formula
        )
    )


def leading(formula: Formula) -> int:
    """The position of the term with the largest coefficient. In a bracket that coefficient is 1 or -1."""
    return max(range(len(formula)), key=lambda index: abs(formula[index].coefficient))


def _term_shape(term: Term) -> tuple[Powers, tuple[tuple[str, Shape, float], ...]]:
    factors = tuple(
        (kind, shape(inner), power if power in _SIMPLE else math.inf) for kind, inner, power in term.factors
    )
    return tuple([power if power in _SIMPLE else math.inf for power in term.powers]), factors


@lru_cache(maxsize=4096)
def _size(form: Shape) -> int:
    """Powers that all the terms share are written once."""
    columns = zip(*(powers for powers, _ in form), strict=True)
    common = [
        column[0] if len(form) > 1 and len(set(column)) == 1 and is_simple(column[0]) else 0 for column in columns
    ]
    sizes = (_term_size(_shifted(powers, common, -1), factors) for powers, factors in form)
    return len(form) - 1 + _powers_size(common) + sum(sizes)


def _term_size(powers: Powers, factors: tuple[tuple[str, Shape, float], ...]) -> int:
    """A bracket may be divided by any of its terms, as in 1 - v²/c² for c² - v²."""
    size = 1
    for kind, inner, power in factors:
        spellings = [(powers, inner)]
        if kind == "times" and is_simple(power) and all(is_simple(p) for each, _ in inner for p in each):
            spellings += [
                (_shifted(powers, by, power), tuple((_shifted(each, by, -1), rest) for each, rest in inner))
                for by, _ in inner
            ]
        powers, inner = min(spellings, key=lambda pair: _powers_size(pair[0]) + _size(pair[1]))
        size += (
            _size(inner)
            + _exponent_size(power)
            + (2 * (power >= 2) if kind == "times" else NAMED[kind].size + (power < 0))
        )
    return size + _powers_size(powers)


def _shifted(powers: Powers, by: Sequence[float], times: float) -> Powers:
    return tuple(tidy(power + times * step) for power, step in zip(powers, by, strict=True))


def _powers_size(powers: Sequence[float]) -> int:
    """A simple exponent that several variables share is written once."""
    sizes = [abs(power) for power in powers if power]
    return 2 * len(sizes) + sum(map(_exponent_size, set(sizes))) + 3 * max(sizes.count(math.inf) - 1, 0)


def _exponent_size(exponent: float) -> int:
    size = abs(exponent)
    return 0 if size == 1 else 1 if size in (0.5, 2) else 2 if size in (1.5, 3, 4) else 3


def _factor_formula(factor: Factor, width: int) -> Formula:
    kind, inner, power = factor
    if kind == "exp":
        return apply(kind, scale(inner, power), width)
    value = apply(kind, inner, width)
    if kind == "times" or power in (0, 1) or is_constant(value):
        return raised(value, power)
    [(sign, powers, [function])] = value
    if sign < 0 and power % 1:
        raise FloatingPointError
    return (Term(sign**power, powers, (function._replace(power=power),)),)


def _product(one: Term, other: Term) -> Term:
    powers = tuple([tidy(a + b) for a, b in zip(one.powers, other.powers, strict=True)])
    factors = one.factors + other.factors
    if one.factors and other.factors:
        merged: dict[tuple[Kind, Formula], float] = {}
        for kind, inner, power in factors:
            if kind != "exp":
                merged[kind, inner] = tidy(merged.get((kind, inner), 0) + power)
        if growth := add(*(inner for kind, inner, _ in factors if kind == "exp")):
            merged["exp", growth] = 1
        kept = (Factor(*key, power) for key, power in merged.items() if power)
        factors = tuple(sorted(kept, key=lambda factor: (factor.kind, shape(factor.inner), factor.power)))
    return Term(one.coefficient * other.coefficient, powers, factors)


def _bracket(formula: Formula, exponent: float) -> Term:
    """A sum to a power as one term, with its common powers and its largest coefficient taken outside."""
    size = formula[leading(formula)].coefficient
    size = abs(size) if exponent % 1 else size
    columns = zip(*(term.powers for term in formula), strict=True)
    movable = is_simple(exponent) and len(formula) > 1
    common = [min(column) if movable and all(map(is_simple, column)) else 0 for column in columns]
    inverse = Term(1.0, tuple(-power for power in common))
    inner = add(tuple(_product(term, inverse)._replace(coefficient=term.coefficient / size) for term in formula))
    return Term(size**exponent, tuple(tidy(power * exponent) for power in common), (Factor("times", inner, exponent),))
