"""Formulas in a normal form, in which two spellings of one law coincide and every constant can be fitted.

A formula is a sum of terms. A term is a number, times whole powers of the variables, times factors that hold a
formula of their own. Products of plain sums are multiplied out and like terms are collected.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["times", "over", "sin", "cos"]


class Factor(NamedTuple):
    """A bracket, its reciprocal, its sine or its cosine."""

    kind: Kind
    inner: "Formula"


class Term(NamedTuple):
    """`coefficient`, times each variable to its entry of `powers`, times `factors`."""

    coefficient: float
    powers: tuple[int, ...]
    factors: tuple[Factor, ...] = ()


Formula: TypeAlias = tuple[Term, ...]
"""The empty formula is zero."""

Shape: TypeAlias = tuple[tuple[tuple[int, ...], tuple[tuple[str, "Shape"], ...]], ...]


def shape(formula: Formula) -> Shape:
    """The formula without its constants."""
    return tuple((term.powers, tuple((kind, shape(inner)) for kind, inner in term.factors)) for term in formula)


def complexity(formula: Formula) -> int:
    """How many numbers, variables and operators it takes to write the formula with no powers."""
    size = len(formula) - 1
    for term in formula:
        size += 1 + 2 * sum(map(abs, term.powers))
        size += sum(complexity(inner) + (2 if kind in ("sin", "cos") else 1) for kind, inner in term.factors)
    return max(size, 1)


def is_constant(formula: Formula) -> bool:
    """Whether the formula holds no variable."""
    return not any(term.factors or any(term.powers) for term in formula)


def all_terms(formula: Formula) -> Iterator[Term]:
    """Every term at any depth, each before the terms inside it. Constants are always listed in this order."""
    for term in formula:
        yield term
        for factor in term.factors:
            yield from all_terms(factor.inner)


def constant(value: float, width: int) -> Formula:
    """A number, as a formula in `width` variables."""
    return add((Term(value, (0,) * width),))


def add(*formulas: Formula) -> Formula:
    """The sum, with like terms collected."""
    collected: dict[tuple[tuple[int, ...], tuple[Factor, ...]], float] = {}
    for formula in formulas:
        for coefficient, powers, factors in formula:
            collected[powers, factors] = collected.get((powers, factors), 0.0) + coefficient
    terms = (Term(coefficient, *rest) for rest, coefficient in collected.items() if coefficient != 0)
    return tuple(sorted(terms, key=lambda term: shape((term,))))


def multiply(left: Formula, right: Formula) -> Formula:
    """The product. It is multiplied out, unless that would copy a factor into several terms."""
    if len(left) > 1 and any(term.factors for term in right):
        left = (_bracket("times", left),)
    if len(right) > 1 and any(term.factors for term in left):
        right = (_bracket("times", right),)
    return add(tuple(_product(one, other) for one in left for other in right))


def reciprocal(formula: Formula) -> Formula:
    """One over the formula. Raises `ZeroDivisionError` for zero."""
    if not formula:
        raise ZeroDivisionError
    if len(formula) > 1:
        return (_bracket("over", formula),)
    coefficient, powers, factors = formula[0]
    result: Formula = (Term(1 / coefficient, tuple(-power for power in powers)),)
    for factor in factors:
        if factor.kind == "over":
            result = multiply(result, factor.inner)
        elif factor.kind == "times":
            result = multiply(result, reciprocal(factor.inner))
        else:
            unit = (0,) * len(powers)
            result = multiply(result, (Term(1.0, unit, (Factor("over", (Term(1.0, unit, (factor,)),)),)),))
    return result


def wave(kind: str, argument: Formula, width: int) -> Formula:
    """The sine or cosine, with whole quarter turns taken out of its phase so that a needless phase is near zero."""
    phase = sum(term.coefficient for term in argument if is_constant((term,)))
    if is_constant(argument):
        return constant(math.sin(phase) if kind == "sin" else math.cos(phase), width)
    turns = round(phase / (math.pi / 2))
    argument = add(argument, constant(-turns * math.pi / 2, width))
    turns += kind == "cos"
    return (Term(-1.0 if turns % 4 > 1 else 1.0, (0,) * width, (Factor("cos" if turns % 2 else "sin", argument),)),)


def with_constants(formula: Formula, constants: Iterator[float]) -> Formula:
    """The same formula with other constants, in normal form again. A constant of zero removes its term."""
    parts = []
    for term in formula:
        part = add((Term(next(constants), term.powers),))
        inners = [(kind, with_constants(inner, constants)) for kind, inner in term.factors]
        # Brackets come last, so that they are multiplied out only when no other factor is left.
        for kind, inner in sorted(inners, key=lambda factor: (factor[0] == "times", len(factor[1]))):
            if kind == "over":
                inner = reciprocal(inner)
            elif kind != "times":
                inner = wave(kind, inner, len(term.powers))
            part = multiply(part, inner)
        parts.append(part)
    return add(*parts)


def leading(formula: Formula) -> int:
    """The position of the term with the largest coefficient. In a bracket that coefficient is 1."""
    return max(range(len(formula)), key=lambda index: abs(formula[index].coefficient))


def _product(one: Term, other: Term) -> Term:
    powers = tuple(a + b for a, b in zip(one.powers, other.powers, strict=True))
    factors = sorted(one.factors + other.factors, key=lambda factor: (factor.kind, shape(factor.inner)))
    return Term(one.coefficient * other.coefficient, powers, tuple(factors))


def _bracket(kind: Kind, formula: Formula) -> Term:
    """A sum or its reciprocal as one term, with its common powers and its largest coefficient taken outside."""
    size = formula[leading(formula)].coefficient
    common = tuple(map(min, zip(*(term.powers for term in formula), strict=True)))
    inverse = Term(1 / size, tuple(-power for power in common))
    inner = add(tuple(_product(term, inverse)._replace(coefficient=term.coefficient / size) for term in formula))
    return (inverse if kind == "over" else Term(size, common))._replace(factors=(Factor(kind, inner),))
