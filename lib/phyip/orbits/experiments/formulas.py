"""Formulas for the size of the force: their variables, and whether they hold Newton's law."""

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.orbits.experiments.task import radius
from phyip.orbits.system.populations import Orbits


def variables(orbits: Orbits) -> dict[str, Array]:
    """The distance and the star's mass at each of `force`'s samples."""
    return {"r": radius(orbits), "M": np.broadcast_to(orbits.mass[:, None], radius(orbits).shape)}


def has_inverse_square(expression: sympy.Expr) -> bool:
    """Whether, multiplied out, some term is a positive multiple of r⁻² with no other dependence on r."""
    r, mass = sympy.symbols("r M")
    factors = [term * r**2 for term in sympy.Add.make_args(sympy.expand(expression))]
    return any(not factor.has(r) and factor.subs(mass, 1).is_positive for factor in factors)


def is_newton(expression: sympy.Expr) -> bool:
    """Whether the formula is c M / r² and nothing else."""
    r, mass = sympy.symbols("r M")
    return bool(expression != 0 and (expression * r**2 / mass).is_number)
