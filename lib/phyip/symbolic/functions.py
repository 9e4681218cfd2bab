"""The functions that a formula may hold."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy

from phyip.arrays import Array


class Function(NamedTuple):
    """A function, its derivative from the argument and the value, its sympy form, and its share of a complexity."""

    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array | float]
    symbolic: Callable[[sympy.Expr], sympy.Expr]
    size: int = 3


NAMED = {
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

KINDS = NAMED | {
    "times": Function(lambda x: x, lambda x, y: 1.0, lambda x: x),
    # Only in a law that release 0.1.0 pickled.
    "over": Function(np.reciprocal, lambda _, y: -y * y, lambda x: 1 / x),
}
