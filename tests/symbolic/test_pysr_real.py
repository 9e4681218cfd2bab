"""Real fits. They share one PySR process, whose first search takes minutes."""

import os

import numpy as np
import pytest
import sympy

from phyip.symbolic import discover, engines
from phyip.symbolic.engines import Task

pytestmark = [
    pytest.mark.pysr,
    pytest.mark.skipif(
        not os.environ.get("PHYIP_PYSR_PYTHON"),
        reason="PHYIP_PYSR_PYTHON names no interpreter with PySR. Run `make test-pysr`.",
    ),
]
GRAVITY_UNITS = {"m1": "kg", "m2": "kg", "r": "m"}


def coefficients(law):
    return {term: float(number) for term, number in law.expression.as_coefficients_dict().items()}


def masses_and_distances(rng):
    return {"m1": rng.uniform(1e24, 5e24, 500), "m2": rng.uniform(1e30, 5e30, 500), "r": rng.uniform(1e11, 5e11, 500)}


def test_energy_density_with_units_and_awkward_names():
    rng = np.random.default_rng(0)
    data = {"E": rng.uniform(5e4, 2e5, 500), "lambda": rng.uniform(0.5, 2, 500), "I": rng.uniform(-500, 500, 500)}
    target = (1.5 * data["E"] + 0.5 * data["lambda"] * data["I"] ** 2) * rng.normal(1, 0.01, 500)
    units = {"E": "Pa", "lambda": "kg/m^3", "I": "m/s"}
    law = discover(data, target, units=units, target_unit="J/m^3", engine="pysr")
    pressure, density, speed = map(sympy.Symbol, data)
    assert coefficients(law) == pytest.approx({pressure: 1.5, density * speed**2: 0.5}, rel=0.01)
    assert (law.engine, law.found, law.factor_unit) == ("pysr", True, "1")


def test_gravity_twice_in_one_process_gives_one_answer():
    rng = np.random.default_rng(1)
    data = masses_and_distances(rng)
    target = 6.674e-11 * data["m1"] * data["m2"] / data["r"] ** 2 * rng.normal(1, 0.01, 500)
    first, second = (discover(data, target, units=GRAVITY_UNITS, target_unit="N", engine="pysr") for _ in range(2))
    m1, m2, r = map(sympy.Symbol, data)
    assert coefficients(first) == pytest.approx({m1 * m2 / r**2: 6.674e-11}, rel=0.01, abs=0)
    assert list(first.front.formula) == list(second.front.formula)
    assert len(engines._workers) == 1


def test_powers_and_functions_reach_the_engine_and_come_back():
    rng = np.random.default_rng(4)
    points = rng.uniform(0.5, 3, (1, 200))
    task = Task(points, points[0] ** 1.37, ("exp", "log", "sqrt"), None, None, 1, 0)
    formulas = engines.pysr_search(task, python=os.environ["PHYIP_PYSR_PYTHON"])
    assert any(term.powers[0] == pytest.approx(1.37, abs=1e-3) for formula in formulas for term in formula)


def test_noise_gives_nothing_when_the_target_has_no_unit():
    rng = np.random.default_rng(2)
    law = discover(masses_and_distances(rng), rng.normal(size=500), units=GRAVITY_UNITS, engine="pysr")
    assert not law.found


def test_a_sine_is_found_without_units():
    rng = np.random.default_rng(3)
    a, angle = rng.uniform(1, 3, 500), rng.uniform(0, 4, 500)
    target = 2 * a * np.sin(angle) + rng.normal(0, 0.02, 500)
    law = discover({"a": a, "angle": angle}, target, functions=["sin", "cos"], engine="pysr")
    assert law.score({"a": a + 3, "angle": angle + 4}, 2 * (a + 3) * np.sin(angle + 4)).value > 0.99
