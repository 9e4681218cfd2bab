"""Read unit strings into dimensions, and find the dimension of a formula."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import TypeAlias

from phyip.errors import InputError
from phyip.symbolic.formula import Formula, Term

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


def parse_unit(text: str) -> Dimension:
    """The dimension of a unit such as `"kg/m^3"`, `"J/(kg K)"` or `"V/Hz^(1/2)"`. `"1"` and `""` are pure numbers."""
    if not isinstance(text, str):
        raise InputError(f"A unit is a string such as 'kg/m^3', not {text!r}.")
    tokens = _TOKEN.findall(text)[::-1] or ["1"]
    dimension = _read_product(tokens, text)
    if tokens:
        raise _unreadable(text, f"{tokens[-1]!r} is out of place")
    return dimension


def format_unit(dimension: Dimension) -> str:
    """The dimension in SI base units, such as `"kg^-1*m^3*s^-2"`."""
    parts = [name + _format_power(power) for name, power in zip(BASE, dimension, strict=True) if power]
    return "*".join(parts) or "1"


def combine(one: Dimension, other: Dimension, power: float) -> Dimension:
    """The dimension of one × other^power."""
    return tuple(_exact(a + power * b) for a, b in zip(one, other, strict=True))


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


def _exact(power: float) -> float:
    """Without the rounding error that thirds and fifths gather."""
    near = round(3600 * power) / 3600
    return near if abs(near - power) < 1e-9 else power


def _format_power(power: float) -> str:
    fraction = Fraction(power).limit_denominator(60)
    if power % 1 and float(fraction) == power:
        return f"^({fraction})"
    return "" if power == 1 else f"^{power:.4f}".rstrip("0").rstrip(".")


def _term_dimension(term: Term, variables: Sequence[Dimension]) -> Dimension | None:
    total = PURE
    for variable, power in zip(variables, term.powers, strict=True):
        total = combine(total, variable, power) if power else total
    for kind, inner, power in term.factors:
        dimension = dimension_of(inner, variables)
        if dimension is None or (kind != "times" and dimension != PURE):
            return None
        total = combine(total, dimension, power)
    return total


def _read_product(tokens: list[str], text: str) -> Dimension:
    total, sign = _read_power(tokens, text), 1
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
    dimension = _read_product(tokens, text) if token == "(" else _read_name(token, text)
    if token == "(":
        if not tokens:
            raise _unreadable(text, "a bracket is not closed")
        tokens.pop()
    if tokens and re.fullmatch(_POWER, tokens[-1]):
        return combine(PURE, dimension, float(Fraction(tokens.pop().lstrip("^*").strip().strip("()"))))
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
