"""For each scan, a law that the search misses without it."""

import pytest
import sympy

from phyip.benchmarks.feynman.equations import Equation, by_name, is_recovered
from phyip.symbolic import discover

pytest.importorskip("pyoperon", reason="Operon has no wheel for this platform.")

a, b, c, d = sympy.symbols("x:4", positive=True)
NEEDED_FOR = {
    "sum of products": (by_name()["I.37.4"], 0),
    "exponential of a sum": (by_name()["I.6.2b"], 0.01),
    "product of factors": (by_name()["I.16.6"], 0),
    "power law times a function": (by_name()["I.30.5"], 0),
    "reciprocal of a sum": (Equation("three in parallel", 1 / (1 / a + 1 / b + 1 / c), ((1, 5),) * 3), 0),
    "root of a sum": (Equation("quadrature", sympy.sqrt(a**2 + b * c + d**2), ((1, 5),) * 4), 0),
    "sum of pieces": (Equation("beats", sympy.sin(3 * a) + sympy.sin(7 * a) / 2, ((0, 6),)), 0),
    "growth": (Equation("saturation plus drift", a / (1 + b) + c**2 / 10, ((1, 5), (0.2, 5), (1, 3))), 0),
}


@pytest.mark.parametrize(("equation", "noise"), NEEDED_FOR.values(), ids=NEEDED_FOR)
@pytest.mark.usefixtures("without_status")
def test_a_scan_recovers_its_law(equation, noise):
    points, target = equation.observe(noise)
    law = discover({symbol.name: column for symbol, column in zip(equation.symbols, points, strict=True)}, target)
    assert is_recovered(law.expression, equation), law.text
