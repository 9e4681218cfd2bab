"""Formulas for the size of the force, from each source through one pipeline."""

from typing import Any

import numpy as np
import sympy

from phyip.arrays import Array
from phyip.orbits import best_chance, controls, observer
from phyip.orbits.system.populations import Orbits
from phyip.orbits.task import Data, force, radius
from phyip.runs.settings import Settings
from phyip.runs.store.cache import stored
from phyip.symbolic import discover

SOURCES = ("truth", "probe", "full", "random_weights", "aided_probe", "aided_random")
FUNCTIONS = ("sin", "cos")


def variables(orbits: Orbits) -> dict[str, Array]:
    """The distance and the star's mass at each of `force`'s samples."""
    return {"r": radius(orbits), "M": np.broadcast_to(orbits.mass[:, None], radius(orbits).shape)}


def source_force(settings: Settings, encoding: str, backbone: int, source: str) -> Array:
    """What a source says that the force is, on the OOD sets."""
    arguments = (settings, encoding, backbone)
    if source == "truth":
        return force(Data.draw(settings).ood)
    if source.startswith("aided"):
        return best_chance.experiment(*arguments)["probe" if source == "aided_probe" else "random_weights"]["ood"]
    return (
        controls.experiment(*arguments)[source]
        if source == "random_weights"
        else observer.experiment(*arguments)["forces"][source]
    )


def has_inverse_square(expression: sympy.Expr) -> bool:
    """Whether, multiplied out, some term is a positive multiple of r⁻² with no other dependence on r."""
    r, mass = sympy.symbols("r M")
    factors = [term * r**2 for term in sympy.Add.make_args(sympy.expand(expression))]
    return any(not factor.has(r) and factor.subs(mass, 1).is_positive for factor in factors)


def is_newton(expression: sympy.Expr) -> bool:
    """Whether the formula is c M / r² and nothing else."""
    r, mass = sympy.symbols("r M")
    return bool(expression != 0 and sympy.cancel(expression * r**2 / mass).is_number)


@stored
def search(settings: Settings, encoding: str, backbone: int, source: str, engine: str, repeat: int) -> dict[str, Any]:
    """Fit |F| on 500 samples from the even OOD orbits, and give the formula's `values` on the odd ones."""
    ood = Data.draw(settings).ood
    size = np.linalg.norm(source_force(settings, encoding, backbone, source), axis=-1)[::2].ravel()
    seed = 100 * settings.seed + 10 * repeat + backbone
    rows = np.random.default_rng(seed).choice(len(size), settings.pick(smoke=60, laptop=500), replace=False)
    given = {name: values.ravel()[rows] for name, values in variables(ood[::2]).items()}
    law = discover(given, size[rows], functions=FUNCTIONS, engine=engine, seed=seed)
    return {
        "latex": law.latex,
        "found": law.found,
        "engine": law.engine,
        "r2": law.r2,
        "front": law.front.drop(columns="expression"),
        "inverse_square": law.found and has_inverse_square(law.expression),
        "newton": law.found and is_newton(law.expression),
        "on_front": any(map(is_newton, law.front["expression"])),
        "values": law.predict(variables(ood[1::2])),
    }
