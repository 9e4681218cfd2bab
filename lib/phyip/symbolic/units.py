"""Dimensional analysis: read units, find the dimension of a formula, and form dimensionless groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, islice
from typing import Self, TypeAlias

import numpy as np

from phyip.arrays import Array
from phyip.errors import InputError
from phyip.symbolic.fitting import Rows
from phyip.symbolic.formula import BRACKET, Formula, Powers, Term, add, apply, constant, multiply, raised, tidy

Dimension: TypeAlias = tuple[float, ...]
"""The powers of `BASE`."""

BASE = ("kg", "m", "s", "A", "K", "mol", "cd")
PURE: Dimension = (0,) * len(BASE)

_PREFIXES = "TGMkhcdmuµμnpf"
_METRIC = {
    "g": "kg",
    "Hz": "1/s",
    "N": "kg m/s^2",
    "Pa": "N/m^2",
    "bar": "Pa",
    "J": "N m",
    "eV": "J",
    "W": "J/s",
    "C": "A s",
    "V": "W/A",
    "F": "C/V",
    "ohm": "V/A",
    "Wb": "V s",
    "T": "Wb/m^2",
    "H": "Wb/A",
    "L": "m^3",
    "rad": "1",
    "pc": "m",
    "yr": "s",
}
_OTHER = {"min": "s", "h": "s", "day": "s", "au": "m", "AU": "m", "Msun": "kg", "erg": "J", "dyn": "N", "deg": "1"}
_DECIMAL = r"[+-]?[0-9]+(?:\.[0-9]+)?"
_POWER = rf"(?:\^|\*\*)\s*(?:{_DECIMAL}|\((?:{_DECIMAL}|[+-]?[0-9]+/[1-9][0-9]*)\))"
_TOKEN = re.compile(rf"[^\W\d_]+|{_POWER}|[0-9.]+|\S")
MAX_BASES = 200


def parse_unit(text: str) -> Dimension:
    """The dimension of a unit such as `"kg/m^3"`, `"J/(kg K)"` or `"V/Hz^(1/2)"`. `"1"` and `""` are pure numbers."""
    if not isinstance(text, str):
        raise InputError(f"A unit is a string such as 'kg/m^3', not {text!r}.")
    # A recursive descent takes the tokens from the end of the list.
    tokens = _TOKEN.findall(text)[::-1] or ["1"]
    dimension = _read_product(tokens, text)
    if tokens:
        raise _unreadable(text, f"{tokens[-1]!r} is out of place")
    return dimension


def _read_product(tokens: list[str], text: str) -> Dimension:
    total = _read_power(tokens, text)
    sign = 1
    while tokens and tokens[-1] != ")":
        if tokens[-1] in ("*", "·", "/"):
            sign = -1 if tokens.pop() == "/" else 1
        elif sign < 0 and tokens[-1].isalpha():
            raise _unreadable(text, "it is unclear where the denominator ends, so bracket it")
        total = combine(total, _read_power(tokens, text), sign)
    return total


def _read_power(tokens: list[str], text: str) -> Dimension:
    if not tokens:
        raise _unreadable(text, "it ends too soon")
    token = tokens.pop()
    if token == "(":
        dimension = _read_product(tokens, text)
        if not tokens:
            raise _unreadable(text, "a bracket is not closed")
        tokens.pop()
    else:
        dimension = _read_name(token, text)
    if tokens and re.fullmatch(_POWER, tokens[-1]):
        power = Fraction(tokens.pop().lstrip("^*").strip().strip("()"))
        return combine(PURE, dimension, float(power))
    return dimension


def _read_name(name: str, text: str) -> Dimension:
    if name == "1":
        return PURE
    if name in _OTHER:
        return parse_unit(_OTHER[name])
    for stem in (name, name[1:]) if name[0] in _PREFIXES else (name,):
        if stem in BASE:
            return tuple(int(stem == base) for base in BASE)
        if stem in _METRIC:
            return parse_unit(_METRIC[stem])
    known = ", ".join([*BASE, *_METRIC, *_OTHER])
    raise _unreadable(text, f"{name!r} is not one of {known}, with or without a metric prefix")


def _unreadable(text: str, cause: str) -> InputError:
    return InputError(f"Cannot read the unit {text!r}: {cause}. Write it as in 'kg/m^3', 'J/(kg K)' or 'm^(1/2)'.")


def format_unit(dimension: Dimension) -> str:
    """The dimension in SI base units, such as `"kg^-1*m^3*s^-2"`."""
    parts = [name + _format_power(power) for name, power in zip(BASE, dimension, strict=True) if power]
    return "*".join(parts) or "1"


def _format_power(power: float) -> str:
    fraction = Fraction(power).limit_denominator(60)
    if power % 1 and float(fraction) == power:
        return f"^({fraction})"
    return "" if power == 1 else f"^{power:.4f}".rstrip("0").rstrip(".")


def combine(one: Dimension, other: Dimension, power: float) -> Dimension:
    """The dimension of one × other^power, without the rounding error that thirds and fifths gather."""
    powers = []
    for first, second in zip(one, other, strict=True):
        total = first + power * second
        near = round(3600 * total) / 3600
        powers.append(near if abs(near - total) < 1e-9 else total)
    return tuple(powers)


def dimension_of(formula: Formula, variables: Sequence[Dimension]) -> Dimension | None:
    """The formula's dimension if all its constants are pure numbers.

    None if it adds unlike dimensions, or takes a function of something that has one.
    """
    dimensions = {_term_dimension(term, variables) for term in formula} or {PURE}
    return dimensions.pop() if len(dimensions) == 1 else None


def like_parts(formula: Formula, variables: Sequence[Dimension]) -> list[Formula]:
    """The formula's terms, gathered into one sum for each dimension."""
    parts: dict[Dimension, Formula] = {}
    for term in formula:
        if (dimension := _term_dimension(term, variables)) is not None:
            parts[dimension] = (*parts.get(dimension, ()), term)
    return list(parts.values())


def _term_dimension(term: Term, variables: Sequence[Dimension]) -> Dimension | None:
    total = PURE
    for variable, power in zip(variables, term.powers, strict=True):
        if power:
            total = combine(total, variable, power)
    for kind, inner, power in term.factors:
        dimension = dimension_of(inner, variables)
        if dimension is None or (kind != BRACKET and dimension != PURE):
            return None
        total = combine(total, dimension, power)
    return total


@dataclass(frozen=True)
class Groups:
    """Buckingham's π theorem: target = prefactor × f(groups), where each is a product of powers of the variables.

    Attributes:
        prefactor: The exponents of a product with the target's dimension.
        groups: The exponents of each dimensionless group.
    """

    prefactor: Powers
    groups: tuple[Powers, ...]

    @classmethod
    def of(cls, dimensions: list[Dimension], target: Dimension, rows: Rows) -> Self | None:
        """The simplest groups that are finite on the rows. None if no such product has the target's dimension."""
        matrix = np.array(dimensions, dtype=float)
        width = len(matrix)
        bases = combinations(np.flatnonzero(matrix.any(axis=1)), np.linalg.matrix_rank(matrix))
        found = []
        for basis in map(list, islice(bases, MAX_BASES)):
            # Make the dimensions of the target, and of each other variable, from the variables of this basis.
            others = [axis for axis in range(width) if axis not in basis]
            wanted = np.vstack([target, matrix[others]])
            powers = np.zeros((len(wanted), width))
            if basis:
                powers[:, basis] = np.linalg.lstsq(matrix[basis].T, wanted.T, rcond=None)[0].T
            if not np.allclose(powers @ matrix, wanted):
                continue
            powers[1:] = np.eye(width)[others] - powers[1:]
            prefactor, *groups = (tuple(map(tidy, row)) for row in powers.tolist())
            with np.errstate(all="ignore"):
                values = [1 / rows.product(prefactor), *map(rows.product, [prefactor, *groups])]
            if np.isfinite(values).all():
                size = np.abs(powers).sum() + (np.abs(powers) > 1e-9).sum()
                found.append((round(size, 6), prefactor, tuple(groups)))
        return cls(*min(found)[1:]) if found else None

    def reduce(self, rows: Rows, target: Array) -> tuple[Array, Array]:
        """The groups' values, of shape (groups, rows), and the target over the prefactor."""
        return np.array([rows.product(group) for group in self.groups]), target / rows.product(self.prefactor)

    def restore(self, formula: Formula) -> Formula:
        """A formula for the reduced target in the groups, as one for the target in the variables."""
        try:
            return multiply((Term(1.0, self.prefactor),), self._substitute(formula))
        except ArithmeticError:
            return ()

    def _substitute(self, formula: Formula) -> Formula:
        width = len(self.prefactor)
        parts = []
        for term in formula:
            part = constant(term.coefficient, width)
            for group, power in zip(self.groups, term.powers, strict=True):
                part = multiply(part, raised((Term(1.0, group),), power))
            pieces = [raised(apply(kind, self._substitute(inner), width), power) for kind, inner, power in term.factors]
            for piece in sorted(pieces, key=len):
                part = multiply(part, piece)
            parts.append(part)
        return add(*parts)
