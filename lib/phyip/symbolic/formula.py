"""Formulas in a normal form, in which two spellings of one law coincide and every constant can be fitted.

A formula is a sum of terms. A term is a number, times powers of the variables, times powers of factors. A factor is a
bracket or a function, and holds a formula of its own. Products of plain sums are multiplied out and like terms are
collected. An exponent that is a simple fraction is part of the form, and any other is a constant to be fitted.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
import sympy

from phyip.arrays import Array


class Function(NamedTuple):
    """A function y(x), its derivative given x and y, its sympy form, and what it adds to a formula's complexity."""

    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array | float]
    symbolic: Callable[[sympy.Expr], sympy.Expr]
    size: int = 3


FUNCTIONS = {
    "sin": Function(np.sin, lambda x, _: np.cos(x), sympy.sin),
    "cos": Function(np.cos, lambda x, _: -np.sin(x), sympy.cos),
    "tan": Function(np.tan, lambda _, y: 1 + y * y, sympy.tan, 4),
    "asin": Function(np.arcsin, lambda x, _: 1 / np.sqrt(1 - x * x), sympy.asin, 4),
    "atan": Function(np.arctan, lambda x, _: 1 / (1 + x * x), sympy.atan, 4),
    "exp": Function(np.exp, lambda _, y: y, sympy.exp),
    "log": Function(np.log, lambda x, _: 1 / x, sympy.log),
    "sinh": Function(np.sinh, lambda x, _: np.cosh(x), sympy.sinh, 4),
    "cosh": Function(np.cosh, lambda x, _: np.sinh(x), sympy.cosh, 4),
    "tanh": Function(np.tanh, lambda _, y: 1 - y * y, sympy.tanh, 4),
}
BRACKET = "times"
"""The kind of a factor that is a plain bracket. Factors are sorted by kind, so it follows every function."""
KINDS = FUNCTIONS | {BRACKET: Function(lambda x: x, lambda x, y: 1.0, lambda x: x, 0)}

DENOMINATORS = (1, 2, 3, 4, 5)
_SIMPLE = frozenset(top / bottom for bottom in DENOMINATORS for top in range(-40 * bottom, 40 * bottom + 1))

Powers: TypeAlias = tuple[float, ...]


class Factor(NamedTuple):
    """kind(inner) ** power."""

    kind: str
    inner: "Formula"
    power: float = 1


class Term(NamedTuple):
    """`coefficient`, times each variable to its entry of `powers`, times `factors`."""

    coefficient: float
    powers: Powers
    factors: tuple[Factor, ...] = ()


Formula: TypeAlias = tuple[Term, ...]
"""The empty formula is zero. Its width is the number of variables, which is the length of every `powers`."""

TermShape: TypeAlias = tuple[Powers, tuple[tuple[str, "Shape", float], ...]]
Shape: TypeAlias = tuple[TermShape, ...]


def is_simple(exponent: float) -> bool:
    """Whether the exponent is a fraction with one of the `DENOMINATORS`."""
    return exponent in _SIMPLE


def tidy(exponent: float) -> float:
    """The exponent, or the simple fraction that it misses only by rounding."""
    if exponent in _SIMPLE or not math.isfinite(exponent):
        return exponent
    near = round(60 * exponent) / 60
    return near if near in _SIMPLE and abs(near - exponent) < 1e-12 else exponent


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


def leading(formula: Formula) -> int:
    """The position of the term with the largest coefficient."""
    return max(range(len(formula)), key=lambda index: abs(formula[index].coefficient))


# Arithmetic. Each operation takes and returns normal forms, and raises an `ArithmeticError` where there is no value.


def constant(value: float, width: int) -> Formula:
    """A number, as a formula in `width` variables."""
    return add((Term(value, (0,) * width),))


def monomial(coefficient: float, powers: Array) -> Formula:
    """One product of powers of the variables."""
    return (Term(float(coefficient), tuple((powers + 0.0).tolist())),)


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
    return add(tuple(_term_product(one, other) for one in left for other in right))


def raised(formula: Formula, exponent: float) -> Formula:
    """The formula to a power, by the rules for positive variables."""
    if exponent == 1:
        return formula
    if not formula:
        if exponent <= 0:
            raise ZeroDivisionError
        return ()
    coefficient, powers, factors = formula[0]
    if exponent == 0:
        return constant(1.0, len(powers))
    root_of_negative = coefficient < 0 and exponent % 1
    if root_of_negative and is_constant(formula):
        raise FloatingPointError
    # A product under a fitted exponent stays in its bracket, so that there is still only one exponent to fit.
    shared = not is_simple(exponent) and sum(map(bool, powers)) + len(factors) > 1
    if len(formula) > 1 or shared or root_of_negative:
        return (_bracket(formula, exponent),)
    plain = Term(coefficient**exponent, tuple(tidy(power * exponent) for power in powers))
    return with_factors((plain,), [factor._replace(power=tidy(factor.power * exponent)) for factor in factors])


def apply(kind: str, argument: Formula, width: int) -> Formula:
    """A function of the formula, with its symmetries used to move signs and constants outside."""
    if kind == BRACKET:
        return argument
    offset = sum(term.coefficient for term in argument if is_constant((term,)))
    varying = tuple(term for term in argument if not is_constant((term,)))
    if not varying:
        with np.errstate(all="raise", under="ignore"):
            return constant(float(FUNCTIONS[kind].value(np.array(offset, dtype=float))), width)
    outside = 1.0
    if kind in ("sin", "cos"):
        # Whole quarter turns leave the phase, so that a needless phase is near zero and can be pruned.
        if not math.isfinite(offset):
            raise FloatingPointError
        sign = math.copysign(1, varying[-1].coefficient)
        turns = round(sign * offset / (math.pi / 2))
        argument = add(scale(argument, sign), constant(-turns * math.pi / 2, width))
        if kind == "cos":
            turns += 1
        else:
            outside = sign
        if turns % 4 > 1:
            outside = -outside
        kind = "cos" if turns % 2 else "sin"
    elif kind == "exp":
        outside = math.exp(offset)
        argument = varying
    elif kind == "log":
        coefficient, powers, factors = argument[0]
        if len(argument) == 1 and not factors and coefficient > 0 and max(powers) <= 0:
            outside = -1.0
            argument = raised(argument, -1)
    elif argument[-1].coefficient < 0:
        outside = 1.0 if kind == "cosh" else -1.0
        argument = scale(argument, -1)
    return add((Term(outside, (0,) * width, (Factor(kind, argument),)),))


def with_factors(plain: Formula, factors: list[Factor]) -> Formula:
    """One term without factors, times factors whose contents are in normal form."""
    if not plain:
        return ()
    width = len(plain[0].powers)
    product = plain
    # Sums come last, so that they are multiplied out only when no other factor is left.
    for piece in sorted((_factor_formula(factor, width) for factor in factors), key=len):
        product = multiply(product, piece)
    return product


def normal(formula: Formula) -> Formula:
    """The normal form of any sum of terms. A coefficient of zero removes its term."""
    terms = []
    for coefficient, powers, factors in formula:
        factors_now = [factor._replace(inner=normal(factor.inner)) for factor in factors]
        terms.append(with_factors(add((Term(coefficient, powers),)), factors_now))
    return add(*terms)


def normal_or_zero(formula: Formula) -> Formula:
    """The normal form, or zero if it has no value."""
    try:
        return normal(formula)
    except ArithmeticError:
        return ()


def _factor_formula(factor: Factor, width: int) -> Formula:
    kind, inner, power = factor
    if kind == "exp":
        return apply(kind, scale(inner, power), width)
    value = apply(kind, inner, width)
    if kind == BRACKET or power in (0, 1) or is_constant(value):
        return raised(value, power)
    [(sign, powers, [function])] = value
    if sign < 0 and power % 1:
        raise FloatingPointError
    return (Term(sign**power, powers, (function._replace(power=power),)),)


def _term_product(one: Term, other: Term) -> Term:
    """Equal factors add their powers, and exponentials add their arguments."""
    powers = tuple([tidy(a + b) for a, b in zip(one.powers, other.powers, strict=True)])
    factors = one.factors + other.factors
    if one.factors and other.factors:
        merged: dict[tuple[str, Formula], float] = {}
        for kind, inner, power in factors:
            if kind != "exp":
                merged[kind, inner] = tidy(merged.get((kind, inner), 0) + power)
        if argument := add(*(inner for kind, inner, _ in factors if kind == "exp")):
            merged["exp", argument] = 1
        kept = (Factor(*key, power) for key, power in merged.items() if power)
        factors = tuple(sorted(kept, key=lambda factor: (factor.kind, shape(factor.inner), factor.power)))
    return Term(one.coefficient * other.coefficient, powers, factors)


def _bracket(formula: Formula, exponent: float) -> Term:
    """A sum to a power as one term, with its common powers and its largest coefficient taken outside."""
    largest = formula[leading(formula)].coefficient
    if exponent % 1:
        largest = abs(largest)
    columns = zip(*(term.powers for term in formula), strict=True)
    movable = is_simple(exponent) and len(formula) > 1
    common = [min(column) if movable and all(map(is_simple, column)) else 0 for column in columns]
    inverse = Term(1.0, tuple(-power for power in common))
    divided = (_term_product(term, inverse)._replace(coefficient=term.coefficient / largest) for term in formula)
    factor = Factor(BRACKET, add(tuple(divided)), exponent)
    return Term(largest**exponent, tuple(tidy(power * exponent) for power in common), (factor,))


# Shape and complexity


def shape(formula: Formula) -> Shape:
    """The formula without its coefficients, and with infinity for each fitted exponent."""
    return tuple(_term_shape(term) for term in formula)


def complexity(formula: Formula) -> int:
    """About how many numbers, variables and operators it takes to write the formula in its shortest spelling."""
    return max(_size(shape(formula)), 1)


def _term_shape(term: Term) -> TermShape:
    powers = tuple([power if power in _SIMPLE else math.inf for power in term.powers])
    factors = [(kind, shape(inner), power if power in _SIMPLE else math.inf) for kind, inner, power in term.factors]
    return powers, tuple(factors)


@lru_cache(maxsize=4096)
def _size(terms: Shape) -> int:
    """Powers that all the terms share are written once."""
    common = []
    for column in zip(*(powers for powers, _ in terms), strict=True):
        shared = len(terms) > 1 and len(set(column)) == 1 and is_simple(column[0])
        common.append(column[0] if shared else 0)
    sizes = [_term_size((_shifted(powers, common, -1), factors)) for powers, factors in terms]
    return len(terms) - 1 + _powers_size(common) + sum(sizes)


def _term_size(term: TermShape) -> int:
    """A bracket may be divided by any of its terms, as in 1 - v²/c² for c² - v²."""
    powers, factors = term
    size = 1
    for kind, inner, power in factors:
        spellings = [(powers, inner)]
        if kind == BRACKET and is_simple(power) and all(is_simple(p) for each, _ in inner for p in each):
            for divisor, _ in inner:
                divided = tuple((_shifted(each, divisor, -1), rest) for each, rest in inner)
                spellings.append((_shifted(powers, divisor, power), divided))
        powers, inner = min(spellings, key=lambda pair: _powers_size(pair[0]) + _size(pair[1]))
        size += _size(inner) + _exponent_size(power) + KINDS[kind].size
        if kind == BRACKET and power >= 2:
            size += 2
        elif kind != BRACKET and power < 0:
            size += 1
    return size + _powers_size(powers)


def _shifted(powers: Powers, by: Sequence[float], times: float) -> Powers:
    return tuple(tidy(power + times * step) for power, step in zip(powers, by, strict=True))


def _powers_size(powers: Sequence[float]) -> int:
    """A simple exponent that several variables share is written once, and each fitted one on its own."""
    sizes = [abs(power) for power in powers if power]
    return 2 * len(sizes) + sum(map(_exponent_size, set(sizes))) + 3 * max(sizes.count(math.inf) - 1, 0)


def _exponent_size(exponent: float) -> int:
    return {1: 0, 0.5: 1, 2: 1, 1.5: 2, 3: 2, 4: 2}.get(abs(exponent), 3)


# A formula's numbers as one flat list, so that they can be fitted, rounded and set to zero


class Slot(NamedTuple):
    """One coefficient or exponent in a formula.

    Attributes:
        base: For an exponent, the variable's position or the factor. None for a coefficient.
        fitted: False for a simple exponent, and for the coefficient of a bracket's `anchor`.
        inside: Whether its term is inside a factor.
    """

    value: float
    base: int | Factor | None
    fitted: bool
    inside: bool
    term: Term

    @property
    def is_exponent(self) -> bool:
        """Whether it is an exponent, and not a coefficient."""
        return self.base is not None


def anchor(bracket: Formula) -> int:
    """The position of the term in a bracket whose coefficient stays at ±1, since the one outside sets the scale."""
    return min(range(len(bracket)), key=lambda index: abs(bracket[index].coefficient) != 1)


def slots(formula: Formula, within: str | None = None) -> list[Slot]:
    """For each term: its coefficient, each variable's exponent, then each factor's exponent and contents."""
    found = []
    inside = within is not None
    fixed = anchor(formula) if within == BRACKET else None
    for index, term in enumerate(formula):
        found.append(Slot(term.coefficient, None, index != fixed, inside, term))
        found += [Slot(power, axis, not is_simple(power), inside, term) for axis, power in enumerate(term.powers)]
        for factor in term.factors:
            found.append(Slot(factor.power, factor, not is_simple(factor.power), inside, term))
            found += slots(factor.inner, factor.kind)
    return found


def numbers_of(formula: Formula) -> list[float]:
    """The value in each slot."""
    return [slot.value for slot in slots(formula)]


def with_numbers(formula: Formula, numbers: Iterable[float]) -> Formula:
    """The formula with other numbers in its slots. It may no longer be in normal form."""
    numbers = iter(numbers)
    terms = []
    for term in formula:
        coefficient = next(numbers)
        powers = tuple([next(numbers) for _ in term.powers])
        factors = []
        for factor in term.factors:
            power = next(numbers)
            factors.append(Factor(factor.kind, with_numbers(factor.inner, numbers), power))
        terms.append(Term(coefficient, powers, tuple(factors)))
    return tuple(terms)


def rebuilt(formula: Formula, numbers: Iterable[float]) -> Formula:
    """The normal form with other numbers in the slots, or zero if it has no value."""
    return normal_or_zero(with_numbers(formula, map(float, numbers)))
